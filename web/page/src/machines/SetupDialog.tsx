import { useEffect, useState } from "preact/hooks";
import { useQuery } from "../api/use-query";
import { Button } from "../parts/Button";
import { Dialog } from "../parts/Dialog";
import { Loaded } from "../parts/Loaded";
import { Output } from "../parts/Output";
import { closeDialog } from "../state/dialog";
import { ProgramTerminal } from "../terminal/ProgramTerminal";
import { finishedSetups, type Setup } from "./setup";

/** Runs an agent's own installer or login in a terminal. An install first shows its steps. */
export function SetupDialog({ task, agent, machine, account }: Setup) {
  const [isRunning, setIsRunning] = useState(task === "login");
  const recipe = useQuery("recipe", isRunning ? undefined : { agent, machine });
  useEffect(() => () => void finishedSetups.value++, []);
  const chore = task === "login" && machine !== "local" ? "remote_login" : task;
  return (
    <Dialog class="is-wide" title={`${task === "install" ? "Install" : "Sign in to"} ${agent} on ${machine}`}>
      {isRunning ? (
        <ProgramTerminal source={{ kind: "setup", task: chore, agent, machine, account }} />
      ) : (
        <Loaded query={recipe}>{(steps) => <Output label="Steps" text={steps.join("\n")} />}</Loaded>
      )}
      <footer class="row">
        <span class="gap" />
        <Button onPress={closeDialog}>Close</Button>
        {!isRunning && (
          <Button class="primary" disabled={!recipe.value} onPress={() => setIsRunning(true)}>
            Install
          </Button>
        )}
      </footer>
    </Dialog>
  );
}
