// Each machine with its agents, and what each agent can do.

import { act } from "../api.js";
import { h } from "../dom.js";
import { agentsOn, mirror } from "../mirror.js";
import { button, page, pill, table, trouble, whenLoaded } from "../parts.js";

/** @param {Agent} agent */
function signIn({ signed_in: isSignedIn }) {
  if (isSignedIn === null) return h("span.quiet", null, "can't tell");
  return isSignedIn ? pill("succeeded", "signed in") : pill("needs_you", "signed out");
}

/**
 * @param {string} machine
 * @param {Agent[]} found
 */
function agentTables(machine, found) {
  const installed = found.filter((agent) => agent.installed);
  const missing = found.filter((agent) => !agent.installed).map((agent) => agent.agent);
  const name = (/** @type {Agent} */ agent) => [h("strong", null, agent.agent), agent.unverified && h("span.quiet", null, " unverified")];
  const flags = Object.keys(found[0]?.capabilities ?? {}).map((flag) => [
    h("code", null, flag),
    ...installed.map((agent) => (agent.capabilities[flag] ? h("span.is-added", null, "yes") : h("span.quiet", null, "no"))),
  ]);
  return [
    table(`Agents on ${machine}`, ["Agent", "Version", "Sign-in"], installed.map((agent) => [name(agent), agent.version, signIn(agent)])),
    missing.length > 0 && h("p.quiet", null, `Not installed: ${missing.join(", ")}.`),
    h("details", null, h("summary", null, "What they can do"), table(`Flags on ${machine}`, ["Flag", ...installed.map((agent) => agent.agent)], flags)),
  ];
}

/** @param {Machine} machine */
function machineCard({ name, link, status, error, dest, transport, sidecar }) {
  const about = [dest ?? (transport !== "local" && transport), sidecar && `${sidecar.machine.os} ${sidecar.machine.arch}`, sidecar && `sidecar ${sidecar.version}`];
  const agents = link === "up" && agentsOn(name);
  return h("section.card.stack", { key: name },
    h("header.row", null,
      h("h2", null, name),
      pill(link === "up" ? "succeeded" : status === "connecting" ? "working" : "failed", status.replaceAll("_", " ")),
      h("span.quiet.gap", null, about.filter(Boolean).join(" · ")),
      agents ? button("Look again", agents.refresh) : button("Connect", () => act("connect_machine", { name }))),
    error && trouble(error),
    agents && whenLoaded(agents, (found) => agentTables(name, found)));
}

/** @returns {View} */
export function machines() {
  const hint = h("p.quiet", null, "Add one with ", h("code", null, "drover machine add NAME DEST"), ".");
  return { title: "Machines", render: () => page("Machines", h("div.stack", null, [...mirror.machines.values()].map(machineCard), hint)) };
}
