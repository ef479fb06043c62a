// The Markdown that agents write. markdown-it only parses: its tokens become elements here, so no text becomes HTML.

import MarkdownIt, { type Token } from "markdown-it";
import { type ComponentChildren, h } from "preact";
import { useMemo } from "preact/hooks";
import { AgentLink } from "../ports/AgentLink";
import { highlight } from "./highlight";

const parser = new MarkdownIt({ html: false, linkify: true, breaks: true });
// Otherwise a file such as `main.rs` or `setup.py` would be taken for a site.
parser.linkify.set({ fuzzyLink: false, fuzzyEmail: false });

/** In `tests/**\/*.ts`, stars beside a slash are a pattern, though Markdown may read them as emphasis. */
parser.inline.ruler.before("emphasis", "pattern", (state, isSilent) => {
  const stars = state.src[state.pos] === "*" && /^\*+/.exec(state.src.slice(state.pos, state.pos + 3))?.[0];
  if (!stars) return false;
  const before = state.src.slice(Math.max(0, state.pos - 1), state.pos);
  const after = state.src.slice(state.pos + stars.length, state.pos + stars.length + 2);
  const isPattern =
    (before === "/" && /^[/.]\S/.test(after)) || after === "/*" || (stars === "*" && /^\.\w/.test(after));
  if (!isPattern) return false;
  if (!isSilent) state.pending += stars;
  state.pos += stars.length;
  return true;
});

const attribute = (token: Token, name: string) => String(token.attrGet(name) ?? "");

function container(token: Token, children: ComponentChildren[]): ComponentChildren {
  if (token.hidden) return children;
  switch (token.type) {
    case "link_open":
      return <AgentLink address={attribute(token, "href")}>{children}</AgentLink>;
    case "heading_open":
      return <p class={`heading ${token.tag}`}>{children}</p>;
    case "ordered_list_open":
      return <ol start={Number(attribute(token, "start") || 1)}>{children}</ol>;
    case "table_open":
      return (
        <div class="scroller" tabIndex={0}>
          <table>{children}</table>
        </div>
      );
    default:
      // Only a table's cell has a style, which is its alignment.
      return h(token.tag, { style: attribute(token, "style") || undefined }, children);
  }
}

function leaf(token: Token): ComponentChildren {
  switch (token.type) {
    case "inline":
      return elements(token.children ?? []);
    case "code_inline":
      return <code>{token.content}</code>;
    case "fence":
    case "code_block": {
      const lines = highlight(token.content.replace(/\n$/, "").split("\n"), token.info.trim().split(/\W/)[0] ?? "");
      return (
        <pre tabIndex={0}>
          <code>{lines.map((line) => [line, "\n"])}</code>
        </pre>
      );
    }
    case "softbreak":
    case "hardbreak":
      return <br />;
    case "hr":
      return <hr />;
    case "image":
      // To fetch it would tell its server that the user is reading.
      return <AgentLink address={attribute(token, "src")}>image: {token.content}</AgentLink>;
    default:
      return token.content;
  }
}

function elements(tokens: Token[]): ComponentChildren[] {
  const open: { token: Token; siblings: ComponentChildren[] }[] = [];
  let children: ComponentChildren[] = [];
  for (const token of tokens) {
    const ended = token.nesting < 0 && open.pop();
    if (ended) {
      ended.siblings.push(container(ended.token, children));
      children = ended.siblings;
    } else if (token.nesting > 0) {
      open.push({ token, siblings: children });
      children = [];
    } else {
      children.push(leaf(token));
    }
  }
  return children;
}

export function Markdown({ text }: { text: string }) {
  return <div class="prose">{useMemo(() => elements(parser.parse(text, {})), [text])}</div>;
}
