import { render } from "preact";
import { isPublic, needsPairing } from "./device/credential";
import { renewPush } from "./device/push";
import { App } from "./frame/App";
import { followHost } from "./state/mirror";
import "./styles/index.css";

if (!needsPairing.value) {
  followHost();
  if (isPublic) void renewPush();
}
render(<App />, document.body);
