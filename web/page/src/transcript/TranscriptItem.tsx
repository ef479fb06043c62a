import { useMemo } from "preact/hooks";
import { fieldsOf, textOf } from "../api/json";
import type { SessionView } from "../api/types";
import { Markdown } from "../markdown/Markdown";
import { classes } from "../parts/classes";
import { Picture } from "../tools/Picture";
import { ToolCard } from "../tools/ToolCard";
import type { Item } from "./items";
import { TurnEnd } from "./TurnEnd";

interface Props {
  item: Item;
  session: SessionView;
  isFound: boolean;
  /** The transcript holds all that came after it. */
  isCurrent: boolean;
}

function contentOf({ item, session, isFound, isCurrent }: Props) {
  switch (item.kind) {
    case "tool":
      return <ToolCard item={item} dir={session.dir} isCutOff={session.link === "down"} isFound={isFound} />;
    case "end":
      return <TurnEnd item={item} sessionId={session.id} isCurrent={isCurrent} />;
    case "text":
      return item.text.trim() && <Markdown text={item.text} />;
    case "thinking":
    case "note":
      return item.text.trim() && <p class={item.kind}>{item.text}</p>;
    default:
      return (
        <div class={item.kind}>
          {item.blocks.map((block, at) =>
            block?.type === "image" ? (
              <Picture key={at} source={block.source} />
            ) : (
              <p key={at}>{textOf(fieldsOf(block).text)}</p>
            ),
          )}
        </div>
      );
  }
}

export function TranscriptItem(props: Props) {
  const { item, session, isFound, isCurrent } = props;
  const content = useMemo(() => contentOf(props), [item, session.dir, session.link, isFound, isCurrent]);
  return content ? (
    <div class={classes("item", item.isNested && "is-nested", isFound && "is-found")}>{content}</div>
  ) : null;
}
