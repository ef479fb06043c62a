import { signal } from "@preact/signals";

/** Counts the installs and logins, after each of which a machine's agents are looked at again. */
export const finishedSetups = signal(0);

export interface Setup {
  task: "install" | "login";
  agent: string;
  machine: string;
  account?: string | null;
}
