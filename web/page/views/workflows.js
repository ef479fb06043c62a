// Workflow runs, and one run as a graph.

import { act } from "../api.js";
import { askCard } from "../ask.js";
import { h, redraw } from "../dom.js";
import { asksOf, gatesOf, mirror } from "../mirror.js";
import { ago, button, empty, page, pill, span, table, trouble } from "../parts.js";

const [WIDTH, HEIGHT, ACROSS, DOWN] = [196, 60, 236, 74];

/** @param {Step} step */
const label = ({ name, item }) => (item === null ? name : `${name}[${item}]`);

/** @param {Step[]} steps Each comes after those that it needs, and stands one column to their right. */
function layOut(steps) {
  /** @type {{ step: Step, column: number, x: number, y: number }[]} */
  const placed = [];
  for (const step of steps) {
    const column = Math.max(0, ...placed.filter((it) => step.needs.includes(it.step.name)).map((it) => it.column + 1));
    placed.push({ step, column, x: column * ACROSS + 2, y: placed.filter((it) => it.column === column).length * DOWN + 2 });
  }
  return placed;
}

/**
 * @param {Step[]} steps
 * @param {Step | undefined} chosen
 * @param {(step: Step) => void} choose
 */
function graph(steps, chosen, choose) {
  const placed = layOut(steps);
  const [width, height] = [Math.max(0, ...placed.map(({ x }) => x)) + WIDTH + 2, Math.max(0, ...placed.map(({ y }) => y)) + HEIGHT + 2];
  const edges = placed.flatMap((to) =>
    placed.filter((from) => to.step.needs.includes(from.step.name)).map((from) => {
      const [start, end, bend] = [from.y + HEIGHT / 2, to.y + HEIGHT / 2, to.x - (ACROSS - WIDTH) / 2];
      return h("path", { d: `M${from.x + WIDTH} ${start}H${to.x - ACROSS + WIDTH}C${bend} ${start} ${bend} ${end} ${to.x} ${end}` });
    }));
  const nodes = placed.map(({ step, x, y }) =>
    h("button.step", { key: label(step), "aria-pressed": String(step === chosen), onclick: () => choose(step), style: `left: ${x}px; top: ${y}px; width: ${WIDTH}px; height: ${HEIGHT}px` },
      h("strong", null, label(step)),
      h("span", null, pill(step.state), h("span.quiet", null, ` · ${step.kind}`))));
  return h("div.scroller", null, h("div.graph", { style: `width: ${width}px; height: ${height}px` }, h("svg", { width, height, "aria-hidden": "true" }, edges), nodes));
}

/** @param {Step} step */
function details(step) {
  const { needs, tries, machine, session, session_id: id, output, error, note } = step;
  const about = [machine && `on ${machine}`, needs.length > 0 && `after ${needs.join(", ")}`, tries > 1 && `${tries} tries`, note];
  return h("section.card.stack", null,
    h("header.row", null, h("h2", null, label(step)), h("span.quiet.gap", null, about.filter(Boolean).join(" · ")), id && h("a", { href: `#/sessions/${id}` }, session)),
    error && trouble(error),
    output && h("pre.output", { tabindex: 0 }, output));
}

/** @param {Run} run */
const took = (run) => span((run.ended_at ?? Date.now()) - run.started_at);

function list() {
  const runs = [...mirror.runs.values()].toReversed();
  const row = (/** @type {Run} */ run) => {
    const done = run.steps.filter((step) => ["succeeded", "skipped"].includes(step.state)).length;
    return [h("a", { href: `#/workflows/${run.id}` }, run.name), pill(run.state), `${done} of ${run.steps.length}`, ago(run.started_at), took(run)];
  };
  if (runs.length === 0) return empty("No workflow has run", "Start one with ", h("code", null, "drover workflow run FILE"), ".");
  return h("div.stack", null, h("section.card", null, table("Runs", ["Run", "State", "Steps", "Started", "Took"], runs.map(row))));
}

/**
 * @param {string} id
 * @returns {View}
 */
export function workflows(id) {
  let chosenLabel = "";
  const choose = (/** @type {Step} */ step) => {
    chosenLabel = label(step);
    redraw();
  };
  const render = () => {
    const run = mirror.runs.get(id);
    if (!run) return page("Workflows", list());
    const chosen = run.steps.find((step) => label(step) === chosenLabel) ?? run.steps.findLast((step) => !["pending", "skipped"].includes(step.state));
    const sessions = [...mirror.sessions.values()].filter((session) => run.steps.some((step) => step.session_id === session.id));
    return h("div.page", { key: id },
      h("header.row", null,
        h("h1", null, run.name),
        pill(run.state),
        h("span.quiet.gap", null, took(run)),
        run.ended_at === null ? button("Cancel", () => act("cancel_workflow", { run: id })) : run.state !== "succeeded" && button("Resume", () => act("resume_workflow", { run: id }))),
      run.error && trouble(run.error),
      graph(run.steps, chosen, choose),
      h("div.stack", null, [...gatesOf(run), ...sessions.flatMap(asksOf)].map((open) => askCard(open, true)), chosen && details(chosen)));
  };
  return { title: "Workflows", render };
}
