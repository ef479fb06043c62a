// The host's commands.

import { ulid } from "ulid";
import { authorization } from "../device/credential";
import type { Command, Failure, Input, Output } from "./types";

/** The command may or may not have taken effect. */
export const NO_REPLY = "no_reply";

/** Longer than the host waits for a silent machine. */
const TIMEOUT_MS = 90_000;

/** Rejects with a `Failure`. Requests with the same `key` take effect once. */
export const post = <T>(path: string, body: unknown, key?: string): Promise<T> => postTo(`api/${path}`, body, key);

export async function postTo<T>(address: string, body: unknown, key = ulid()): Promise<T> {
  const headers = { "Idempotency-Key": key, ...authorization() };
  let response: Response;
  let output: unknown;
  try {
    const signal = AbortSignal.timeout(TIMEOUT_MS);
    response = await fetch(address, { method: "POST", headers, body: JSON.stringify(body), signal });
    output = await response.json();
  } catch {
    throw { code: NO_REPLY, message: "drover web doesn't answer" } satisfies Failure;
  }
  if (!response.ok) throw (output as { error: Failure }).error;
  return output as T;
}

export function call<C extends Command>(command: C, input: Input<C>, key?: string): Promise<Output<C>> {
  return post(command, input, key);
}

/** For what a `catch` has got. */
export function failureOf(thrown: unknown): Failure {
  return thrown instanceof Error ? { code: "io", message: thrown.message } : (thrown as Failure);
}
