import { Section } from "../parts/Section";
import { device } from "./credential";
import { canPush } from "./push";
import { PushButton } from "./PushButton";

const RIGHTS = { watch: "may only watch", answer: "may watch and answer", act: "may do all that you can" };

export function ThisDevice() {
  if (!device.value) return null;
  return (
    <Section title="This device" actions={canPush && <PushButton />}>
      <p>
        It is paired as {device.value.name}, and {RIGHTS[device.value.may]}.
        {!canPush && " This browser takes no notifications; on an iPhone, add the page to the Home Screen."}
      </p>
    </Section>
  );
}
