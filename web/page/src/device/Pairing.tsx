import { useEffect, useState } from "preact/hooks";
import { failureOf, postTo } from "../api/call";
import type { Failure, Output } from "../api/types";
import { Field } from "../parts/Field";
import { Page } from "../parts/Page";
import { TextInput } from "../parts/TextInput";
import { Trouble } from "../parts/Trouble";
import { route } from "../state/route";
import { credential, wasRemoved } from "./credential";

/** It takes a tap, so that a camera's preview or the wrong browser doesn't use the code up. */
export function Pairing() {
  const scanned = route.value.place === "pair" ? route.value.id : "";
  const [code, setCode] = useState(scanned);
  const [failure, setFailure] = useState<Failure>();
  const [isBusy, setIsBusy] = useState(false);
  useEffect(() => setCode(scanned), [scanned]);
  useEffect(() => setFailure(undefined), [code]);

  const pair = async (event: Event) => {
    event.preventDefault();
    if (isBusy) return;
    setIsBusy(true);
    try {
      credential.value = (await postTo<Output<"pair_device">>("pair", { code })).credential;
      location.replace("#/sessions");
      location.reload();
    } catch (thrown) {
      setFailure(failureOf(thrown));
      setIsBusy(false);
    }
  };
  return (
    <div class="content">
      <main>
        <Page title="Pair this device">
          <form class="card stack pairing" onSubmit={pair}>
            {wasRemoved.value && <p role="alert">This device has been removed.</p>}
            <p>
              On your laptop, <code>drover device add NAME</code> shows a code. It is good once, for a few minutes.
            </p>
            <Field label="Code">
              <TextInput name="code" value={code} onText={setCode} required />
            </Field>
            {failure && <Trouble failure={failure} />}
            <button class="primary" aria-busy={isBusy || undefined}>
              Pair
            </button>
            <small>
              On an iPhone, only an installed page gets notifications. First add this one to the Home Screen, open it
              from there, and type the code.
            </small>
          </form>
        </Page>
      </main>
    </div>
  );
}
