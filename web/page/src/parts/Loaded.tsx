import type { ComponentChildren } from "preact";
import type { Failure } from "../api/types";
import { Trouble } from "./Trouble";

interface Props<T> {
  query: { value?: T; failure?: Failure };
  children(value: T): ComponentChildren;
}

export function Loaded<T>({ query: { value, failure }, children }: Props<T>) {
  if (failure) return <Trouble failure={failure} />;
  return value === undefined ? <p class="quiet">Loading…</p> : <>{children(value)}</>;
}
