import type { ComponentChildren } from "preact";
import { Trouble } from "../parts/Trouble";
import type { useTerminal } from "./use-terminal";

const KEYS = [
  ["Esc", "\x1b"],
  ["Tab", "\t"],
] as const;
const ARROWS = [
  ["←", "Left", "D"],
  ["↓", "Down", "B"],
  ["↑", "Up", "A"],
  ["→", "Right", "C"],
] as const;

interface Props {
  terminal: ReturnType<typeof useTerminal>;
  isHidden?: boolean;
  /** What stands below it once it has ended. */
  children: ComponentChildren;
}

/** A terminal, with the keys that a phone lacks. */
export function TerminalPane({ terminal, isHidden, children }: Props) {
  const { room, emulator, ending, holdsControl, holdControl } = terminal;
  const arrow = (last: string) => {
    const start = holdsControl ? "[1;5" : emulator?.modes.applicationCursorKeysMode ? "O" : "[";
    emulator?.input(`\x1b${start}${last}`);
  };
  return (
    <div class="terminal-pane" hidden={isHidden}>
      <div class="terminal-frame">
        <div class="terminal-room" ref={room} />
      </div>
      {ending?.type === "failed" && <Trouble failure={ending.error} />}
      <div class="terminal-foot row" tabIndex={-1}>
        {ending ? (
          children
        ) : (
          <>
            <span class="quiet terminal-help">
              Shift+Esc leaves the terminal. Ctrl+C copies a selection, and Ctrl+V pastes.
            </span>
            {/* They don't take the focus, since a phone would then hide its keyboard. */}
            <div class="terminal-keys" onMouseDown={(event) => event.preventDefault()}>
              <button
                type="button"
                aria-pressed={holdsControl}
                onClick={() => {
                  holdControl(!holdsControl);
                  emulator?.focus();
                }}
              >
                Ctrl
              </button>
              {KEYS.map(([label, keys]) => (
                <button key={label} type="button" onClick={() => emulator?.input(keys)}>
                  {label}
                </button>
              ))}
              {ARROWS.map(([sign, label, last]) => (
                <button key={label} type="button" aria-label={label} onClick={() => arrow(last)}>
                  {sign}
                </button>
              ))}
            </div>
          </>
        )}
      </div>
    </div>
  );
}
