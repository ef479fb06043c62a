import { isCurrent } from "../state/connection";
import { Pill } from "./Pill";

interface Props {
  state: string;
  children?: string;
  /** Its machine can't be heard. */
  isCutOff?: boolean;
}

/** A state that can change at any time. Where the page can't know it now, it is shown as the last that was known. */
export function LivePill({ state, children = state.replaceAll("_", " "), isCutOff }: Props) {
  if (isCurrent.value && !isCutOff) return <Pill state={state}>{children}</Pill>;
  return <Pill state="unknown">{`last seen: ${children}`}</Pill>;
}
