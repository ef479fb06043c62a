// An ask as a card, which buttons or keys answer.

import { act, toast } from "./api.js";
import { h } from "./dom.js";
import { button, field, pill, submitted } from "./parts.js";
import { detailOf, list, subjectOf } from "./tools.js";

/**
 * @param {Ask} ask
 * @param {Json} decision
 */
async function answer(ask, decision) {
  const receipt = await act("answer", { ask: ask.ask_id, ...decision });
  if (receipt?.in_outbox) toast("Your answer waits in the outbox until the machine is back.");
}

/**
 * @param {Ask} ask
 * @returns {{ fields: Child, decide(form: Record<string, string>): Json }}
 */
function questions(ask) {
  const asked = list(ask.input?.questions);
  const fields = asked.map((question, at) =>
    h("fieldset", null, h("legend", null, String(question.question ?? "")),
      list(question.options).map(({ label }, nth) =>
        h("label.choice", null, h("input", { type: "radio", name: `choice${at}`, value: label }), nth < 9 && at === 0 && h("kbd", null, nth + 1), String(label))),
      h("input", { name: `own${at}`, placeholder: "Or in your own words", "aria-label": "Your own answer" })));
  return { fields, decide: (form) => ({ decision: "answer", text: asked.map((_, at) => form[`own${at}`] ?? form[`choice${at}`] ?? "").join("\n") }) };
}

/**
 * @param {Ask} ask
 * @returns {{ fields: Child, decide(form: Record<string, string>): Json }}
 */
function grantTerms({ input }) {
  /** @type {string[]} */
  const scopes = list(input?.scopes);
  const minutes = Math.ceil(input?.duration_ms / 60_000);
  const fields = h("div.row", null,
    scopes.map((scope) => h("label.choice", null, h("input", { type: "checkbox", name: scope, checked: true }), scope)),
    field("Minutes", h("input", { type: "number", name: "minutes", min: 1, max: minutes, value: minutes, required: true })));
  return {
    fields,
    decide(form) {
      const chosen = scopes.filter((scope) => form[scope]);
      return chosen.length > 0 ? { decision: "allow", scopes: chosen, for_ms: Number(form.minutes) * 60_000 } : { decision: "deny" };
    },
  };
}

/**
 * @param {{ ask: Ask, asker: { name: string, href: string, dir: string } }} open
 * @param {boolean} namesAsker
 */
export function askCard({ ask, asker }, namesAsker) {
  const isQuestion = ask.kind === "question";
  const terms = isQuestion ? questions(ask) : ask.kind === "grant" ? grantTerms(ask) : { fields: null, decide: () => ({ decision: "allow" }) };
  const [mayAnswer, mayRemember] = [isQuestion || ask.options.length > 0, !isQuestion && ask.options.includes("always")];
  const always = () => answer(ask, { decision: "allow", always: true });
  const deny = () => answer(ask, { decision: "deny" });
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    const decision = terms.decide(submitted(event));
    if (decision.text?.trim() !== "") void answer(ask, decision);
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const form = /** @type {HTMLFormElement} */ (event.currentTarget);
    // A key that is held down must not answer the ask that comes next.
    if (event.target !== form || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    const choice = /** @type {HTMLElement | undefined} */ (form.querySelectorAll("[name=choice0]")[Number(event.key) - 1]);
    choice?.click();
    if (mayAnswer && (event.key === "y" || (choice && form.querySelectorAll("fieldset").length === 1))) form.requestSubmit();
    if (event.key === "a" && mayRemember) void always();
    if (event.key === "n" && mayAnswer) void deny();
    if (event.key === "o") location.hash = asker.href;
  };
  const headline = isQuestion ? "A question" : ask.kind === "plan" ? "A plan" : ask.tool_name;
  return h("form.ask", { key: ask.ask_id, tabindex: 0, onsubmit, onkeydown, "aria-label": `${asker.name} asks: ${headline} ${ask.ask_id.slice(-4)}` },
    h("header", null,
      h("strong", null, headline),
      ask.tool_name !== "Bash" && h("code", null, subjectOf(ask.input, asker.dir)),
      ask.input?.prod && pill("failed", "production"),
      namesAsker && h("a", { href: asker.href }, asker.name)),
    !isQuestion && detailOf(ask.tool_name, ask.input),
    ask.input?.approval_warning && h("p.is-needs_you", null, String(ask.input.approval_warning)),
    terms.fields,
    mayAnswer
      ? h("footer.row", null,
          h("button.primary", { "aria-keyshortcuts": "y" }, isQuestion ? "Answer" : "Allow"),
          mayRemember && button("Always", always, { "aria-keyshortcuts": "a" }),
          button(isQuestion ? "Decline" : "Deny", deny, { "aria-keyshortcuts": "n" }))
      : h("p.quiet", null, "Answer this in the session's terminal."));
}
