import type { MachineView } from "../api/types";
import { useAgents } from "../choices/use-agents";
import { Button } from "../parts/Button";
import { LivePill } from "../parts/LivePill";
import { Loaded } from "../parts/Loaded";
import { joined } from "../text/figures";
import { AgentTables } from "./AgentTables";
import { LinkTrouble } from "./LinkTrouble";

export function MachineCard({ machine }: { machine: MachineView }) {
  const { name, link, status, sidecar, allocation } = machine;
  const agents = useAgents(name, { everyMs: 10_000 });
  const way =
    "dest" in machine ? machine.dest : "via" in machine ? machine.via.join(" ") : "recipe" in machine && machine.recipe;
  return (
    <section class="card stack" aria-label={name}>
      <header class="row">
        <h2>{name}</h2>
        {link === "up" && agents.failure?.code === "unreachable" ? (
          <LivePill state="needs_you">not answering</LivePill>
        ) : allocation && allocation.state !== "running" ? (
          <LivePill state={allocation.state === "pending" ? "working" : "idle"}>{allocation.state}</LivePill>
        ) : (
          <LivePill state={link === "up" ? "succeeded" : status === "connecting" ? "working" : "failed"}>
            {status.replaceAll("_", " ")}
          </LivePill>
        )}
        <span class="quiet gap">
          {joined(
            way,
            allocation?.state === "pending" && allocation.reason,
            sidecar && `${sidecar.machine.os} ${sidecar.machine.arch}`,
            sidecar && `sidecar ${sidecar.version}`,
          )}
        </span>
        {link === "up" && <Button onPress={agents.refresh}>Look again</Button>}
      </header>
      <LinkTrouble name={name} />
      {link === "up" && <Loaded query={agents}>{(found) => <AgentTables machine={name} agents={found} />}</Loaded>}
    </section>
  );
}
