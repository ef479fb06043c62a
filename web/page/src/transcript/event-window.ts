// The part of a session's events that the page holds. It follows the session, unless it was opened at an earlier place.

import { signal } from "@preact/signals";
import { listen } from "../api/socket";
import { authorization } from "../device/credential";
import type { AgentEvent } from "../api/types";
import { confirmPrompt } from "../composer/sending";
import { sessions } from "../state/mirror";
import { Fold } from "./fold";

const FIRST_EVENTS = 500;
const PAGE_EVENTS = 1000;
/** Past this many, half of them go from the end that the reader is not at. So a long session costs no more. */
const MOST_ITEMS = 1500;

export class EventWindow {
  /** Read it to be drawn again when the events change, which is once a frame at most. */
  readonly version = signal(0);
  fold = new Fold();
  hasFailedToLoad = false;

  #events: AgentEvent[] = [];
  #stopFollowing: (() => void) | undefined;
  #loading: AbortController | undefined;
  #isDue = false;
  readonly #id: string;

  constructor(sessionId: string) {
    this.#id = sessionId;
  }

  get all(): readonly AgentEvent[] {
    return this.#events;
  }

  get firstSeq(): number {
    return this.#events[0]?.seq ?? 1;
  }

  get lastSeq(): number {
    return this.#events.at(-1)?.seq ?? 0;
  }

  get isFollowing(): boolean {
    return Boolean(this.#stopFollowing);
  }

  /** At the session's end, or around the event `seq`. */
  open(seq?: number): void {
    this.close();
    this.#replace([]);
    if (seq) void this.#load(Math.max(0, seq - FIRST_EVENTS), seq + FIRST_EVENTS);
    else this.#follow();
  }

  close(): void {
    this.#stopFollowing?.();
    this.#stopFollowing = undefined;
    this.#loading?.abort();
    this.#loading = undefined;
  }

  loadEarlier = (): Promise<void> => this.#load(Math.max(0, this.firstSeq - 1 - PAGE_EVENTS), this.firstSeq - 1);

  loadLater = (): Promise<void> => this.#load(this.lastSeq, this.lastSeq + PAGE_EVENTS);

  dropOldest(): void {
    const firstKept = this.fold.items.length > MOST_ITEMS && this.fold.items.at(-MOST_ITEMS / 2);
    if (firstKept && !this.#loading) this.#replace(this.#events.filter(({ seq }) => seq >= firstKept.seq));
  }

  #dropNewest(): void {
    const firstDropped = this.fold.items.length > MOST_ITEMS && this.fold.items[MOST_ITEMS / 2];
    if (!firstDropped) return;
    this.close();
    this.#events = this.#events.filter(({ seq }) => seq < firstDropped.seq);
  }

  #follow(): void {
    this.#stopFollowing = listen<AgentEvent>({
      path: () => `events/${this.#id}?${this.lastSeq > 0 ? `after=${this.lastSeq}` : `tail=${FIRST_EVENTS}`}`,
      take: (event) => {
        // A power cut on the box can take the last events, whose numbers then come again.
        if (event.seq <= this.lastSeq) this.#replace(this.#events.filter(({ seq }) => seq < event.seq));
        if ("prompt_id" in event && event.prompt_id) confirmPrompt(this.#id, event.prompt_id);
        this.#events.push(event);
        this.fold.take(event);
        this.#announce();
      },
    });
  }

  async #load(after: number, until: number): Promise<void> {
    if (this.#loading) return;
    this.#loading = new AbortController();
    const { signal: stop } = this.#loading;
    const address = `api/sessions/${this.#id}/events?after=${after}&until=${until}&follow=false`;
    const text = await fetch(address, { signal: stop, headers: authorization() })
      .then((response) => response.text())
      .catch(() => "");
    if (stop.aborted) return;
    this.#loading = undefined;
    const lines = text.split("\n").filter((line) => line.startsWith("data: "));
    const loaded: AgentEvent[] = lines.map((line) => JSON.parse(line.slice("data: ".length)));
    const isEarlier = until < this.lastSeq;
    // A range that was cut short would leave a gap.
    this.hasFailedToLoad = loaded.length === 0 || (isEarlier && loaded.at(-1)?.seq !== until);
    if (!this.hasFailedToLoad) {
      if (isEarlier) this.#dropNewest();
      else this.dropOldest();
      this.#replace(isEarlier ? [...loaded, ...this.#events] : [...this.#events, ...loaded]);
    }
    if (!this.isFollowing && this.lastSeq >= (sessions.value.get(this.#id)?.last_seq ?? 0)) this.#follow();
    this.#announce();
  }

  #replace(events: AgentEvent[]): void {
    this.#events = events;
    this.fold = new Fold();
    events.forEach((event) => this.fold.take(event));
    this.#announce();
  }

  #announce(): void {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      this.version.value++;
    });
  }
}
