import { useState } from "preact/hooks";
import { itemsOf, textOf } from "../api/json";
import type { Task } from "../api/types";
import { Field } from "../parts/Field";
import { type Fields, FormDialog } from "../parts/FormDialog";
import { TextInput } from "../parts/TextInput";
import { startAndFollow } from "../session/follow-task";
import { dismissTask } from "../tasks/tasks";

/** Words in quotes stay together. */
const wordsOf = (line: string) =>
  Array.from(line.matchAll(/"([^"]*)"|'([^']*)'|(\S+)/g), ([, ...word]) => word.join(""));

/** It starts from the input of an earlier try that has `failed`. */
export function AddMachineDialog({ failed }: { failed?: Task }) {
  const earlier = failed?.input ?? {};
  const [transport, setTransport] = useState(textOf(earlier.transport) || "openssh");
  const add = async ({ name = "", dest = "", config, via = "" }: Fields) => {
    // People paste the whole command that they connect with.
    const ssh = { dest: dest.replace(/^ssh\s+/, ""), ssh_config: config };
    const route =
      transport === "via"
        ? ({ transport, via: wordsOf(via) } as const)
        : ({ transport: transport === "russh" ? "russh" : "openssh", ...ssh } as const);
    await startAndFollow("add_machine", { name, ...route, interactive: true });
    if (failed) void dismissTask(failed);
  };
  const via = itemsOf(earlier.via)
    .map(textOf)
    .map((word) => (/\s/.test(word) ? `'${word}'` : word));
  return (
    <FormDialog title="Add a machine" action="Add" submit={add}>
      <Field label="Name">
        <TextInput name="name" defaultValue={textOf(earlier.name)} placeholder="box" required isFirst />
      </Field>
      <Field label="Reached through">
        <select value={transport} onChange={({ currentTarget }) => setTransport(currentTarget.value)}>
          <option value="openssh">ssh</option>
          <option value="russh">drover's built-in ssh client</option>
          <option value="via">a command, such as a container's</option>
        </select>
      </Field>
      {transport === "via" ? (
        <Field key="via" label="Command" help="It has to run the program that follows it on that machine.">
          <TextInput name="via" defaultValue={via.join(" ")} placeholder="docker exec -i box" required />
        </Field>
      ) : (
        <>
          <Field label="Destination" help="As you name it to ssh. For another port: ssh://me@host:2222">
            <TextInput name="dest" defaultValue={textOf(earlier.dest)} placeholder="me@box.example.com" required />
          </Field>
          <Field label="ssh config file" help="An absolute path.">
            <TextInput name="config" defaultValue={textOf(earlier.ssh_config)} placeholder="your own" />
          </Field>
        </>
      )}
    </FormDialog>
  );
}
