import type { ComponentChildren } from "preact";
import { WebLink } from "../parts/WebLink";
import { sessions } from "../state/mirror";
import { route } from "../state/route";
import { loopbackPortOf } from "./addresses";
import { openPort } from "./open-port";

/** A link in an agent's text. To an agent on a box, `localhost` means that box. */
export function AgentLink({ address, children }: { address: string; children: ComponentChildren }) {
  const onClick = (event: MouseEvent) => {
    const session = sessions.value.get(route.value.id);
    const port = loopbackPortOf(address);
    if (!session || !port) return;
    event.preventDefault();
    if (event.detail < 2) void openPort(session, port, address);
  };
  return (
    <WebLink address={address} onClick={onClick}>
      {children}
    </WebLink>
  );
}
