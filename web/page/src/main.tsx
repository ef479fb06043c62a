import { render } from "preact";
import { App } from "./frame/App";
import { followHost } from "./state/mirror";
import "./styles/index.css";

followHost();
render(<App />, document.body);
