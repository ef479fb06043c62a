import type { ComponentChildren } from "preact";
import type { Failure } from "../api/types";
import { withoutCommands } from "../text/hints";
import { Output } from "./Output";

/** A longer one may have to be scrolled. */
const LONG_CAUSE = 150;

/** A failure. Its children are the buttons that help with it. */
export function Trouble({ failure, children }: { failure: Omit<Failure, "code">; children?: ComponentChildren }) {
  const [cause, ...detail] = failure.message.split("\n");
  const hint = withoutCommands(failure.hint ?? "");
  return (
    <div class="trouble">
      <p tabIndex={cause && cause.length > LONG_CAUSE ? 0 : undefined}>{cause}</p>
      <Output text={detail.join("\n")} label="Details" startsAtEnd />
      {hint && <small>{hint}</small>}
      <div class="row">{children}</div>
    </div>
  );
}
