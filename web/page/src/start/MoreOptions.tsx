import { useState } from "preact/hooks";
import type { AgentView } from "../api/types";
import { useQuery } from "../api/use-query";
import { Check } from "../parts/Check";
import { Field } from "../parts/Field";
import { Fold } from "../parts/Fold";
import { LinesInput } from "../parts/LinesInput";
import { TextInput } from "../parts/TextInput";
import { changeOptions, form, options } from "./form";
import type { Options } from "./options";

type TextOption = { [Name in keyof Options]: Options[Name] extends string ? Name : never }[keyof Options];

const bound = (name: TextOption) => ({
  name,
  value: options.value[name],
  onText: (text: string) => changeOptions({ [name]: text }),
});

/** They hold for the next session too, so the fold says how many are set. */
export function MoreOptions({ agent: { agent, machine } }: { agent: AgentView }) {
  const [wantsAccounts, setWantsAccounts] = useState(false);
  const listed = useQuery("accounts", wantsAccounts ? { machine, only: agent } : undefined).value ?? [];
  const accounts = listed.map(({ account }) => account);
  const { isSandboxed } = form.value;
  const { sandboxRead, sandboxWrite, ...others } = options.value;
  const count = [...Object.values(others), ...(isSandboxed ? [sandboxRead, sandboxWrite] : [])].filter(Boolean).length;
  return (
    <Fold summary={count > 0 ? `More options: ${count} set` : "More options"}>
      <div class="stack form" onFocusIn={() => setWantsAccounts(true)}>
        <div class="row">
          <Field label="Account">
            <TextInput {...bound("account")} placeholder="its own login" suggestions={accounts} />
          </Field>
          <Field label="At a plan limit">
            <TextInput {...bound("onLimit")} placeholder="fail" suggestions={["wait", "fail", ...accounts]} />
          </Field>
          <Field label="Memory limit">
            <TextInput {...bound("memory")} placeholder="none, or like 4G" />
          </Field>
        </div>
        <Field label="Environment" help="NAME=VALUE, one to a line. This browser keeps them.">
          <LinesInput {...bound("env")} />
        </Field>
        <Field label="Arguments" help="They are added to its command line, one word to a line.">
          <LinesInput {...bound("args")} />
        </Field>
        <Field label="MCP servers" help="The text of a file like .mcp.json.">
          <LinesInput {...bound("mcpServers")} />
        </Field>
        {isSandboxed && (
          <div class="row">
            <Field label="It may also read" help="One path to a line.">
              <LinesInput {...bound("sandboxRead")} />
            </Field>
            <Field label="It may also write" help="One path to a line.">
              <LinesInput {...bound("sandboxWrite")} />
            </Field>
          </div>
        )}
        {/* An agent in a terminal has no wire. */}
        <div class="row">
          <Check
            label="In its own terminal UI"
            checked={others.isInTerminal}
            onChange={(isOn) => changeOptions({ isInTerminal: isOn, keepsWire: false })}
          />
          <Check
            label="Keep its wire"
            checked={others.keepsWire}
            onChange={(isOn) => changeOptions({ keepsWire: isOn, isInTerminal: false })}
          />
        </div>
      </div>
    </Fold>
  );
}
