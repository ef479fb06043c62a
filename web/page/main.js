// The frame around the views, and which one the address names.

import { call, dismiss, toasts } from "./api.js";
import { isAmidTyping, isLetter, trackCards } from "./attention.js";
import { draw, h, paintWith, redraw } from "./dom.js";
import { mirror, openAsks } from "./mirror.js";
import { button, trouble } from "./parts.js";
import { access } from "./views/access.js";
import { board } from "./views/board.js";
import { focusComposer, takesText } from "./views/composer.js";
import { inbox } from "./views/inbox.js";
import { machines } from "./views/machines.js";
import { sessionView } from "./views/session.js";
import { start } from "./views/start.js";
import { usage } from "./views/usage.js";
import { workflows } from "./views/workflows.js";

/** @type {{ path: string, label: string, icon: string, open(id: string): View }[]} */
const PLACES = [
  { path: "sessions", label: "Sessions", icon: "M4 5h6v14H4zM14 5h6v8h-6z", open: (id) => (id === "new" ? start() : id ? sessionView(id) : board()) },
  { path: "inbox", label: "Inbox", icon: "M4 13l3-8h10l3 8v6H4zM4 13h5l1 2h4l1-2h5", open: inbox },
  { path: "workflows", label: "Workflows", icon: "M3 9h5v6H3zM16 4h5v6h-5zM16 14h5v6h-5zM8 12h4M16 7h-4v10h4", open: workflows },
  { path: "machines", label: "Machines", icon: "M4 5h16v6H4zM4 13h16v6H4zM8 8h.01M8 16h.01", open: machines },
  { path: "usage", label: "Usage", icon: "M5 19v-7M12 19V5M19 19V9", open: usage },
  { path: "access", label: "Access", icon: "M6 11h12v9H6zM9 11V8a3 3 0 0 1 6 0v3", open: access },
];

/** @type {View | undefined} */
let view;
let place = PLACES[0];

function route() {
  const [, path, id = ""] = location.hash.split("/");
  view?.leave?.();
  place = PLACES.find((known) => known.path === path) ?? PLACES[0];
  view = place?.open(id);
  redraw();
}

/** @param {number} asks */
function navigation(asks) {
  const entry = (/** @type {typeof PLACES[number]} */ it) =>
    h("a", { key: it.path, href: `#/${it.path}`, "aria-current": it === place && "page" },
      h("svg", { viewBox: "0 0 24 24", "aria-hidden": "true" }, h("path", { d: it.icon })),
      h("span", null, it.label),
      it.path === "inbox" && asks > 0 && h("span.count", null, asks));
  return h("nav", { "aria-label": "Main" }, h("span.brand", null, h("img", { src: "icon.svg", alt: "" }), "drover"), PLACES.map(entry));
}

paintWith(() => {
  const asks = openAsks().length;
  const shown = toasts.map(({ key, text, hint, isError }) =>
    h("div.toast", { key, class: isError && "is-failed" }, h("p", null, text, hint && h("small", null, hint)), button("Close", () => dismiss(key))));
  const offline = !mirror.isConnected && h("p.trouble", { role: "alert" }, "drover web doesn't answer, so this may be out of date.");
  const warnings = mirror.warnings.length > 0 && h("div.warnings", { role: "alert" }, mirror.warnings.map(trouble));
  draw(document.body, [navigation(asks), h("main", null, offline, warnings, mirror.rev >= 0 && view?.render(), h("div.toasts", { role: "status" }, shown))]);
  document.title = `${asks > 0 ? `(${asks}) ` : ""}${view?.title} · drover`;
  view?.drawn?.();
  trackCards();
});

addEventListener("hashchange", route);
addEventListener("keydown", (event) => {
  if (focusComposer(event) || takesText(event.target)) return;
  if (event.key === "i" && isLetter(event) && !isAmidTyping(event)) location.hash = "#/inbox";
});
addEventListener("paste", focusComposer, true);
// Times are shown as ages.
setInterval(redraw, 30_000);
// A conflict may be settled by hand, and a listing has the host look again.
setInterval(() => {
  if (!document.hidden && [...mirror.sessions.values()].some(({ lane }) => lane?.conflicts)) call("list").catch(() => {});
}, 5000);
route();
