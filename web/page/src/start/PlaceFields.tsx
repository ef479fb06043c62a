import { Check } from "../parts/Check";
import { Field } from "../parts/Field";
import { TextInput } from "../parts/TextInput";
import { sessions } from "../state/mirror";
import { change, foldersOn, form, machineOfFolder } from "./form";

/** Where the session works, and what it is called. */
export function PlaceFields() {
  const chosen = form.value;
  const { machine, hasLane } = chosen;
  const folders = foldersOn(machineOfFolder(chosen), [...sessions.value.values()]);
  return (
    <>
      <Check
        label="In a lane: a git worktree of its own"
        checked={hasLane}
        onChange={(isOn) => change({ hasLane: isOn })}
      />
      {hasLane && machine !== "local" && (
        <Field label="The lane comes from, and lands in">
          <select
            value={String(chosen.isSent)}
            onChange={({ currentTarget }) => change({ isSent: currentTarget.value === "true" })}
          >
            <option value="true">a local checkout, which is sent to {machine}</option>
            <option value="false">a checkout on {machine}</option>
          </select>
        </Field>
      )}
      <Field label="Folder">
        <TextInput
          name="dir"
          value={chosen.dir}
          placeholder={hasLane ? "a git checkout" : "the home folder"}
          suggestions={folders}
          onText={(dir) => change({ dir })}
        />
      </Field>
      <div class="row">
        {hasLane && (
          <Field label="Base branch">
            <TextInput
              name="base"
              value={chosen.base}
              placeholder="the project's"
              onText={(base) => change({ base })}
            />
          </Field>
        )}
        <Field label="Name">
          <TextInput name="name" value={chosen.name} placeholder="automatic" onText={(name) => change({ name })} />
        </Field>
      </div>
      <div class="row">
        <Check label="In the sandbox" checked={chosen.isSandboxed} onChange={(isOn) => change({ isSandboxed: isOn })} />
        <Check
          label="Back up each turn"
          checked={chosen.isBackedUp}
          onChange={(isOn) => change({ isBackedUp: isOn })}
        />
      </div>
    </>
  );
}
