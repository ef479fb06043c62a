// An ask as a card. It takes an answer only once it has been seen. A letter only selects a button, since
// prose has letters too, and Ctrl and Enter press it.

import { act, toast } from "./api.js";
import { forgetCards, hasTypedSinceFocus, isAmidTyping, isLetter, isSeen, trackCards } from "./attention.js";
import { h, redraw } from "./dom.js";
import { field, fieldsOf, pill } from "./parts.js";
import { detailOf, list, subjectOf } from "./tools.js";

/** @type {Set<string>} The cards whose answer is on its way, or has arrived. */
const answered = new Set();

/** The card that shows what its "Always" covers. */
let confirming = "";

/** @type {{ shows: string, key: string } | undefined} The button that a letter has selected. */
let selected;

/**
 * @param {string} card
 * @param {Ask} ask
 * @param {Json} decision
 */
async function answer(card, ask, decision) {
  answered.add(card);
  forgetCards();
  const receipt = await act("answer", { ask: ask.ask_id, ...decision });
  if (!receipt) answered.delete(card);
  if (receipt?.in_outbox) toast("Your answer waits in the outbox until the machine is back.");
}

/** @param {string} card */
function confirmAlways(card) {
  confirming = card;
  redraw();
}

/** @param {Ask} ask */
const covered = (ask) => ask.always_covers ?? `what the agent counts as like this ${ask.tool_name} call`;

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
 * @param {string} card
 * @param {Ask} ask
 * @param {(form: Record<string, string>) => Json} decide
 * @returns {Action[]}
 */
function actionsOf(card, ask, decide) {
  const isQuestion = ask.kind === "question";
  if (!isQuestion && ask.options.length === 0) return [];
  if (confirming === card) {
    return [
      { key: "n", label: "Back", run: () => confirmAlways("") },
      { key: "y", label: "Always allow", isPrimary: true, run: () => answer(card, ask, { decision: "allow", always: true }) },
    ];
  }
  const accept = (/** @type {HTMLFormElement} */ form) => {
    const decision = form.reportValidity() && decide(fieldsOf(form));
    if (decision && decision.text?.trim() !== "") void answer(card, ask, decision);
  };
  const mayRemember = !isQuestion && ask.options.includes("always");
  return [
    { key: "y", label: isQuestion ? "Answer" : "Allow", isPrimary: true, run: accept },
    ...(mayRemember ? [{ key: "a", label: "Always…", run: () => confirmAlways(card) }] : []),
    { key: "n", label: isQuestion ? "Decline" : "Deny", run: () => answer(card, ask, { decision: "deny" }) },
  ];
}

/**
 * @param {{ ask: Ask, asker: { name: string, href: string, dir: string } }} open
 * @param {boolean} namesAsker
 */
export function askCard({ ask, asker }, namesAsker) {
  const card = `${asker.href} ${ask.ask_id}`;
  const shows = confirming === card ? `${card} always` : card;
  const isQuestion = ask.kind === "question";
  const terms = isQuestion ? questions(ask) : ask.kind === "grant" ? grantTerms(ask) : { fields: null, decide: () => ({ decision: "allow" }) };
  const actions = actionsOf(card, ask, terms.decide);
  const isReady = () => isSeen(shows) && !answered.has(card);
  const chosen = () => actions.find(({ key }) => selected?.shows === shows && selected.key === key);

  /** @type {(action: Action | undefined, form: HTMLFormElement | null) => void} */
  const run = (action, form) => {
    trackCards();
    selected = undefined;
    if (form && isReady()) action?.run(form);
    redraw();
  };
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const form = /** @type {HTMLFormElement} */ (event.currentTarget);
    const isInWords = event.target instanceof HTMLInputElement && event.target.type === "text";
    if (event.key === "Enter" && !event.repeat && !event.isComposing && (isInWords || event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      return run(isInWords ? actions[0] : chosen(), form);
    }
    // Beside a prompt's box, letters are text for that.
    if (event.target !== form || !isLetter(event) || document.querySelector(".composer")) return;
    const isMeant = isReady() && !isAmidTyping(event);
    const option = /** @type {HTMLElement | undefined} */ (form.querySelectorAll("[name=choice0]")[Number(event.key) - 1]);
    if (isMeant) option?.click();
    selected = isMeant ? { shows, key: option ? "y" : event.key } : undefined;
    if (isMeant && event.key === "o") location.hash = asker.href;
    redraw();
  };
  const buttonFor = (/** @type {Action} */ action) =>
    h("button", {
      type: "button",
      key: action.label,
      class: [action.isPrimary && "primary", action === chosen() && "is-selected"].filter(Boolean).join(" "),
      "aria-disabled": String(!isReady()),
      // With the focus, it would be pressed by the next space that is typed.
      onmousedown: (/** @type {MouseEvent} */ event) => event.preventDefault(),
      onkeydown(/** @type {KeyboardEvent} */ event) {
        if (event.repeat && event.key !== "Tab") event.preventDefault();
      },
      onclick(/** @type {MouseEvent} */ event) {
        const isMeant = event.detail === 1 || (event.detail === 0 && !hasTypedSinceFocus());
        if (isMeant) run(action, /** @type {HTMLButtonElement} */ (event.currentTarget).form);
      },
    }, action.label);
  const onblur = () => {
    selected = undefined;
    redraw();
  };
  const onsubmit = (/** @type {SubmitEvent} */ event) => event.preventDefault();

  const headline = isQuestion ? "A question" : ask.kind === "plan" ? "A plan" : ask.tool_name;
  const label = `${asker.name} asks: ${headline} ${ask.ask_id.slice(-4)}`;
  return h("form.ask", { key: card, "data-shows": shows, tabindex: 0, onsubmit, onkeydown, onblur, "aria-label": label },
    h("header", null,
      h("strong", null, headline),
      ask.tool_name !== "Bash" && h("code", null, subjectOf(ask.input, asker.dir)),
      ask.input?.prod && pill("failed", "production"),
      namesAsker && h("a", { href: asker.href }, asker.name)),
    // Nobody is asked to allow what they can't see.
    !isQuestion && detailOf(ask.tool_name, ask.input, Infinity),
    ask.input?.approval_warning && h("p.is-needs_you", null, String(ask.input.approval_warning)),
    terms.fields,
    confirming === card && h("p.covers", { role: "alert" }, `Always allow ${covered(ask)}?`),
    actions.length > 0
      ? h("footer.row", null, actions.map(buttonFor), h("span.quiet.selection", { role: "status" }, chosen() && `Ctrl+Enter: ${chosen()?.label}`))
      : h("p.quiet", null, "Answer this in the session's terminal."));
}
