import { signal } from "@preact/signals";
import type { Review } from "../api/types";

export interface ShownReview extends Review {
  /** The ids of the files that have changed since the review was opened. */
  fresh?: string[];
}

/** What the open review shows, if that is all of the session's changes. */
export const shownReview = signal<ShownReview>();
