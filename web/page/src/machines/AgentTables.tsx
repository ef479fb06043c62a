import type { AgentView } from "../api/types";
import { Fold } from "../parts/Fold";
import { Pill } from "../parts/Pill";
import { Table } from "../parts/Table";
import { SetupButton } from "./SetupButton";

export function AgentTables({ machine, agents }: { machine: string; agents: AgentView[] }) {
  const installed = agents.filter((agent) => agent.installed);
  const missing = agents.filter((agent) => !agent.installed).map(({ agent }) => agent);
  const rows = installed.map(({ agent, version, unverified, signed_in: isSignedIn }) => ({
    key: agent,
    cells: [
      <>
        <strong>{agent}</strong>
        {unverified && <span class="quiet"> unverified</span>}
      </>,
      version,
      typeof isSignedIn === "boolean" ? (
        <Pill state={isSignedIn ? "succeeded" : "needs_you"}>{isSignedIn ? "signed in" : "signed out"}</Pill>
      ) : (
        <span class="quiet">can't tell</span>
      ),
      isSignedIn === false && <SetupButton task="login" agent={agent} machine={machine} />,
    ],
  }));
  const flags = Object.keys(agents[0]?.capabilities ?? {}).map((flag) => ({
    key: flag,
    cells: [
      <code>{flag}</code>,
      ...installed.map(({ capabilities }) =>
        capabilities[flag] ? <span class="is-added">yes</span> : <span class="quiet">no</span>,
      ),
    ],
  }));
  return (
    <>
      <Table label={`Agents on ${machine}`} heads={["Agent", "Version", "Sign-in", ""]} rows={rows} />
      <Fold summary="What they can do">
        <Table
          label={`Flags on ${machine}`}
          heads={["Flag", ...installed.map(({ agent }) => agent)]}
          rows={flags}
          isGrid
        />
      </Fold>
      {missing.length > 0 && (
        <Fold summary={<span class="line gap">Not installed: {missing.join(", ")}</span>}>
          <div class="row">
            {missing.map((agent) => (
              <SetupButton key={agent} task="install" agent={agent} machine={machine} />
            ))}
          </div>
        </Fold>
      )}
    </>
  );
}
