// One session: what it has done, and all that can be done with it.

import { act, call, query, toast } from "../api.js";
import { askCard } from "../ask.js";
import { patchView } from "../diff.js";
import { h, redraw } from "../dom.js";
import { link } from "../markdown.js";
import { agentsOn, asksOf, mirror } from "../mirror.js";
import { button, empty, page, pill, plural, whenLoaded } from "../parts.js";
import { todoList } from "../tools.js";
import { takeBack } from "./access.js";
import { facts, warnings } from "./board.js";
import { choices } from "./choices.js";
import { composer } from "./composer.js";
import { conversation } from "./conversation.js";
import { terminal } from "./terminal.js";

const hasTurn = (/** @type {Session} */ { state }) => state === "working" || state === "needs_you";

/**
 * @param {string} id
 * @returns {View}
 */
export function sessionView(id) {
  const talk = conversation(id);
  /** @type {ReturnType<typeof query<Patch>> | undefined} */
  let changes;
  /** @type {ReturnType<typeof terminal> | undefined} */
  let screen;
  let [isAtEnd, busyWith] = [true, ""];

  /**
   * @param {string} command
   * @param {string} question
   * @param {(output: Json) => void} then
   * @param {() => Promise<Json>} [send]
   */
  const slow = (command, question, then, send = () => act(command, { session: id })) => async () => {
    if (!confirm(question)) return;
    busyWith = command;
    redraw();
    const output = await send();
    busyWith = "";
    if (output) then(output);
    void changes?.refresh();
  };

  /** Asks again if the pull request would hold more than the lane's work. */
  const publishKnowingly = () =>
    call("publish", { session: id, if_unpushed: "refuse" }).catch((/** @type {Failure} */ failure) => {
      if (failure.code !== "denied") return toast(failure.message, failure);
      return confirm(`${failure.message}\nPublish them too?`) ? act("publish", { session: id }) : undefined;
    }).finally(redraw);

  /** @param {Session} session */
  function actions(session) {
    const [{ name, state, lane }, isAtWork] = [session, hasTurn(session)];
    const whenFree = { disabled: isAtWork || Boolean(busyWith), title: isAtWork ? "Its turn has to end first" : undefined };
    const toggleChanges = () => {
      [changes, isAtEnd] = changes ? [undefined, true] : [query("diff", { session: id }), false];
      redraw();
    };
    const land = slow("land", `Check ${name}, and merge it into ${lane?.base}?`, ({ base, commit }) => toast(commit ? `Landed in ${base}.` : `${base} has all of it already.`));
    const publish = slow("publish", `Push ${lane?.branch}, and open a pull request?`, ({ url }) => toast(`Published: ${url}`), publishKnowingly);
    return h("div.row", null,
      session.pull_request && link(session.pull_request.url, "Pull request"),
      button("Changes", toggleChanges, { "aria-pressed": String(Boolean(changes)) }),
      lane && [button(busyWith === "land" ? "Landing…" : "Land", land, whenFree), button(busyWith === "publish" ? "Publishing…" : "Publish", publish, whenFree)],
      isAtWork && button("Interrupt", () => act("interrupt", { session: id })),
      state === "paused" && button("Resume", () => act("resume", { session: id })),
      state === "done"
        ? button("Remove", slow("remove", `Remove ${name} and its log?${lane ? " Its lane can be restored for a week." : ""}`, () => (location.hash = "#/sessions")))
        : button("Stop", () => act("stop", { session: id })));
  }

  /** @param {Session} session */
  function footer(session) {
    const agent = agentsOn(session.machine, session.agent).value?.[0];
    const { todos, queue } = talk.transcript();
    const [open, isAtWork] = [todos.filter((todo) => todo.status !== "completed").length, hasTurn(session)];
    const send = async (/** @type {Json} */ words, /** @type {boolean} */ now) => {
      isAtEnd = true;
      const receipt = await act("send", { session: id, ...words, now });
      if (receipt?.in_outbox) toast("It waits in the outbox until the machine is back.");
      return receipt;
    };
    const set = async (/** @type {Record<string, string>} */ choice) => {
      if ((await act("set", { session: id, ...choice })) && isAtWork) toast("It holds from the next turn on.");
    };
    const more = !session.terminal && choices(agent, session, set);
    const always = session.always ?? [];
    return h("div.dock", null,
      open > 0 && h("details.tool", { key: "todos" }, h("summary", null, h("strong", null, "To do"), `${todos.length - open} of ${todos.length} done`), todoList(todos)),
      always.length > 0 &&
        h("details.tool", { key: "always" },
          h("summary", null, h("strong", null, "Always allowed"), plural(always.length, "answer")),
          h("ol", null, always.map((it) => h("li", { key: it.ask_id }, it.covers, " ", takeBack(session, it))))),
      session.queued > 0 &&
        h("details.tool", { key: "queue", open: true },
          h("summary", null, h("strong", null, "Queue"), plural(session.queued, "prompt"), session.outbox > 0 && `, ${session.outbox} in the outbox`),
          h("ol", null, [...queue.values()].map((text) => h("li", null, text)))),
      composer(id, { label: isAtWork ? "Queue" : "Send", flags: session.terminal ? { structured: false } : (agent?.capabilities ?? {}), maySteer: isAtWork, more, send }));
  }

  return {
    get title() {
      return mirror.sessions.get(id)?.name ?? "Session";
    },
    render() {
      const session = mirror.sessions.get(id);
      if (!session) return page("Session", empty("There is no such session", "It may have been removed."));
      const onscroll = (/** @type {{ target: Element }} */ { target }) => (isAtEnd = !changes && target.scrollHeight - target.scrollTop - target.clientHeight < 40);
      const shown = session.terminal ? (screen ??= terminal(id)).render() : talk.render(session, isAtEnd);
      const body = changes ? whenLoaded(changes, patchView) : [shown, asksOf(session).map((open) => askCard(open, false))];
      return h("div.session", { key: id },
        h("header", null,
          h("div.gap", null, h("div.row", null, h("h1", null, session.name), pill(session.state), h("span.quiet", null, session.status)), facts(session), warnings(session)),
          actions(session)),
        h("div.transcript", { key: changes ? "changes" : "talk", onscroll, tabindex: 0, role: "region", "aria-label": "Transcript" }, h("div.stack", { class: session.terminal && !changes && "is-wide" }, body)),
        footer(session));
    },
    drawn() {
      const transcript = document.querySelector(".transcript");
      if (isAtEnd && transcript) transcript.scrollTop = transcript.scrollHeight;
      screen?.drawn();
    },
    leave() {
      talk.stop();
      screen?.stop();
    },
  };
}
