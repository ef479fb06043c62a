import { fieldsOf, textOf } from "../api/json";
import type { Block } from "../api/types";
import { Fold } from "../parts/Fold";
import { LivePill } from "../parts/LivePill";
import { Output } from "../parts/Output";
import { Pill } from "../parts/Pill";
import type { ToolItem } from "../transcript/items";
import { Picture } from "./Picture";
import { subjectOf } from "./subject";
import { ToolInput } from "./ToolInput";

const CHANGES = new Set(["Write", "Edit", "MultiEdit", "TodoWrite"]);

function statusOf({ status }: ToolItem, isCutOff: boolean) {
  if (status === "running")
    return (
      <LivePill state="working" isCutOff={isCutOff}>
        running
      </LivePill>
    );
  if (status === "waiting")
    return (
      <LivePill state="needs_you" isCutOff={isCutOff}>
        waits for you
      </LivePill>
    );
  return status !== "done" && <Pill state={status} />;
}

export function ToolCard({
  item,
  dir,
  isCutOff,
  isFound,
}: {
  item: ToolItem;
  dir: string;
  isCutOff: boolean;
  isFound: boolean;
}) {
  const { name, status, output = [] } = item;
  const input = fieldsOf(item.input);
  const blocks: Block[] = typeof output === "string" ? [{ type: "text", text: output }] : output;
  const isChange = CHANGES.has(name) && (status === "done" || status === "running");
  const summary = (
    <>
      <strong>{name.replace(/^mcp__/, "").replace("__", " · ")}</strong>
      <code>{subjectOf(input, dir)}</code>
      {statusOf(item, isCutOff)}
    </>
  );
  return (
    <Fold
      class="tool"
      summary={summary}
      isOpenAtFirst={isFound || isChange || status === "failed" || blocks.some((block) => block?.type === "image")}
    >
      <ToolInput name={name} input={input} />
      {!isChange &&
        blocks.map((block, at) =>
          block?.type === "image" ? (
            <Picture key={at} source={block.source} />
          ) : (
            <Output key={at} label="Output" text={textOf(fieldsOf(block).text)} startsAtEnd />
          ),
        )}
    </Fold>
  );
}
