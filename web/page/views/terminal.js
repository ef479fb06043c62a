// A terminal agent's screen, and the keys for it.

import { act, listen } from "../api.js";
import { h, redraw } from "../dom.js";
import { button } from "../parts.js";

const [INK, PAPER] = ["#e2e6e3", "#101312"];
const BASIC = "1b1e1c f07870 6fcf8f e8c060 78a9f5 cf92e8 62cdd0 d5d9d6 8a928c ff9990 8ee6aa f7d680 9cc4ff e3b0f7 88e5e8 ffffff".split(" ");

/** @type {Record<string, string>} */
const KEYS = {
  Enter: "\r", Backspace: "\x7f", Tab: "\t", Escape: "\x1b", Delete: "\x1b[3~", PageUp: "\x1b[5~", PageDown: "\x1b[6~",
  ArrowUp: "\x1b[A", ArrowDown: "\x1b[B", ArrowRight: "\x1b[C", ArrowLeft: "\x1b[D", Home: "\x1b[H", End: "\x1b[F",
};

/** @param {number | string | undefined} named One of xterm's 256, or CSS. */
function colour(named) {
  if (typeof named !== "number") return named;
  if (named < 16) return `#${BASIC[named]}`;
  const cube = [36, 6, 1].map((place) => Math.floor((named - 16) / place) % 6).map((level) => level && 55 + level * 40);
  return `rgb(${named < 232 ? cube.join(" ") : `${named * 10 - 2312} `.repeat(3)})`;
}

/** @param {Span} span */
function styled({ text, fore, back, looks }) {
  const pair = [colour(fore) ?? INK, colour(back) ?? PAPER];
  const [ink, paper] = looks.includes("r") ? pair.toReversed() : pair;
  return h("span", { key: "", class: looks, style: `color: ${ink}; background: ${paper}` }, text);
}

/** @param {string} id */
export function terminal(id) {
  /** @type {Screenful | undefined} */
  let screen;
  let isFresh = false;
  const stream = listen(() => `api/sessions/${id}/screen`, (/** @type {Screenful} */ latest) => {
    [screen, isFresh] = [latest, true];
    redraw();
  });

  // One request at a time keeps the keys in order.
  let [unsent, typing] = ["", Promise.resolve()];
  const type = (/** @type {string} */ keys) => {
    unsent += keys;
    typing = typing.then(() => {
      const bytes = new TextEncoder().encode(unsent);
      unsent = "";
      return bytes.length > 0 && act("screen", { session_id: id, step: "type", keys: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")) });
    });
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const { key, ctrlKey, altKey, shiftKey, metaKey } = event;
    if (key === "Escape" && shiftKey) return /** @type {HTMLElement} */ (event.target).blur();
    let keys = key === "Tab" && shiftKey ? "\x1b[Z" : KEYS[key];
    if (ctrlKey && !altKey && /^[a-uw-z[\]\\]$/.test(key)) keys = String.fromCharCode(key.toUpperCase().charCodeAt(0) & 31);
    if (screen?.application_cursor && /^(Arrow|Home|End)/.test(key)) keys = keys?.replace("[", "O");
    if (keys === undefined || metaKey || event.isComposing) return;
    event.preventDefault();
    type((altKey ? "\x1b" : "") + keys);
  };
  const oninput = (/** @type {InputEvent} */ event) => {
    const box = /** @type {HTMLTextAreaElement} */ (event.target);
    if (event.isComposing || !box.value) return;
    const text = box.value.replaceAll("\n", "\r").replaceAll("\x1b", "");
    box.value = "";
    type(event.inputType === "insertFromPaste" && screen?.bracketed_paste ? `\x1b[200~${text}\x1b[201~` : text);
  };
  const onclick = (/** @type {{ currentTarget: HTMLElement }} */ { currentTarget }) => getSelection()?.isCollapsed && currentTarget.querySelector("textarea")?.focus();

  /** Gives the terminal the size that this window has room for. */
  function fit() {
    const [room, rows] = [document.querySelector(".transcript"), document.querySelector(".terminal pre")];
    const [first, height] = [screen?.rows[0], screen?.rows.length];
    if (!room || !rows || !first || !height) return;
    const width = first.reduce((sum, { text }) => sum + text.length, 0);
    const size = { columns: Math.floor(((room.clientWidth - 64) * width) / rows.scrollWidth), rows: Math.floor(((room.clientHeight - 130) * height) / rows.scrollHeight) };
    void act("screen", { session_id: id, step: "type", size });
  }

  /** Where the window has no room for every row, the last one in use comes into view. */
  function drawn() {
    const box = document.querySelector(".terminal");
    if (!isFresh || !box || !screen) return;
    const used = screen.rows.findLastIndex((row) => row.some(({ text, looks }) => looks.includes("r") || text.trim())) + 1;
    box.scrollTop = (box.scrollHeight * (used + 1)) / screen.rows.length - box.clientHeight;
    isFresh = false;
  }

  return {
    stop: stream.stop,
    drawn,
    render: () => [
      h("div.terminal", { onclick },
        h("textarea.unseen", { "aria-label": "The terminal's keyboard. Shift and Escape leave it.", autocapitalize: "off", onkeydown, oninput, oncompositionend: oninput }),
        h("pre", null, screen?.rows.map((row) => h("div", null, row.map(styled))))),
      h("div.row", null,
        screen?.is_live === false
          ? [h("span.quiet.gap", null, "Its program has ended."), button("Start it again", () => act("resume", { session: id }))]
          : [h("span.quiet.gap", null, "Click it to type. Shift and Escape leave it."), button("Esc", () => type("\x1b")), button("Fit to window", fit)]),
    ],
  };
}
