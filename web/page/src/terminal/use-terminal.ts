import type { Terminal } from "@xterm/xterm";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { NO_REPLY } from "../api/call";
import { openSocket } from "../api/socket";
import type { TerminalNote, TerminalRequest, TerminalSource } from "../api/types";
import { openEmulator } from "./emulator";

export type Ending = Exclude<TerminalNote, { type: "output" }>;

const CUT: Ending = { type: "failed", error: { code: NO_REPLY, message: "drover web doesn't answer" } };

/** Each letter of `binary` stands for one byte. */
const bytesOf = (binary: string) => Uint8Array.from(binary, (letter) => letter.charCodeAt(0));
const asUtf8 = (text: string) =>
  Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");
const withControl = (keys: string) => (/^[ @-_a-z]$/.test(keys) ? String.fromCharCode(keys.charCodeAt(0) & 31) : keys);

/** A terminal in the element that gets `room`, joined to `source`. It is joined anew whenever `attempt` changes. */
export function useTerminal(source: TerminalSource, attempt: unknown) {
  const room = useRef<HTMLDivElement>(null);
  const [emulator, setEmulator] = useState<Terminal>();
  const [ending, setEnding] = useState<Ending>();
  // A phone's Ctrl key holds for the next letter.
  const [holdsControl, setHoldsControl] = useState(false);
  const isControlHeld = useRef(false);
  const holdControl = (isHeld: boolean) => setHoldsControl((isControlHeld.current = isHeld));

  useLayoutEffect(() => {
    const opened = room.current ? openEmulator(room.current) : undefined;
    setEmulator(opened);
    return () => opened?.dispose();
  }, []);

  useEffect(() => {
    if (!emulator) return undefined;
    const leaving = new AbortController();
    const { signal } = leaving;
    const socket = openSocket("terminal");
    // Keys are dropped while it is cut off, since they would later reach a screen that has changed.
    const send = (request: TerminalRequest) =>
      socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(request));
    const size = () => ({ columns: emulator.cols, rows: emulator.rows });
    let hasOutput = false;
    let last = CUT;
    const take = (note: TerminalNote) => {
      if (note.type !== "output") return void (last = note);
      // Until then it keeps the screen of the attempt before.
      if (!hasOutput) {
        emulator.write("\x1bc");
        setEnding(undefined);
      }
      hasOutput = true;
      emulator.write(bytesOf(atob(note.output)));
    };
    socket.addEventListener("open", () => send({ type: "open", source, size: size() }), { signal });
    socket.addEventListener("message", ({ data }) => take(JSON.parse(data)), { signal });
    socket.addEventListener("close", () => setEnding({ ...last }), { signal });
    const listeners = [
      emulator.onData((keys) => {
        send({ type: "keys", keys: btoa(asUtf8(isControlHeld.current ? withControl(keys) : keys)) });
        holdControl(false);
      }),
      emulator.onBinary((keys) => send({ type: "keys", keys: btoa(keys) })),
      emulator.onResize(() => send({ type: "resize", size: size() })),
    ];
    return () => {
      leaving.abort();
      socket.close();
      listeners.forEach((listener) => listener.dispose());
    };
  }, [emulator, JSON.stringify([source, attempt])]);

  return { room, emulator, ending, holdsControl, holdControl };
}
