import type { Ask } from "../api/types";
import { Field } from "../parts/Field";
import { termsOf } from "./decisions";

/** Lets the user allow less than was asked for. */
export function GrantFields({ ask }: { ask: Ask }) {
  const { scopes, minutes } = termsOf(ask);
  return (
    <div class="row">
      {scopes.map((scope) => (
        <label key={scope} class="choice">
          <input type="checkbox" name="scope" value={scope} defaultChecked />
          {scope}
        </label>
      ))}
      <Field label="Minutes">
        <input type="number" name="minutes" min={1} max={minutes} defaultValue={String(minutes)} required />
      </Field>
    </div>
  );
}
