import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import "./adopted-style";

const THEME = {
  background: "#101312",
  foreground: "#e2e6e3",
  selectionBackground: "#3d5a4f",
  black: "#1b1e1c",
  red: "#f07870",
  green: "#6fcf8f",
  yellow: "#e8c060",
  blue: "#78a9f5",
  magenta: "#cf92e8",
  cyan: "#62cdd0",
  white: "#d5d9d6",
  brightBlack: "#8a928c",
  brightRed: "#ff9990",
  brightGreen: "#8ee6aa",
  brightYellow: "#f7d680",
  brightBlue: "#9cc4ff",
  brightMagenta: "#e3b0f7",
  brightCyan: "#88e5e8",
  brightWhite: "#ffffff",
};

/** Returns false for the keys that the browser gets. */
function takesKey(emulator: Terminal, event: KeyboardEvent): boolean {
  const isDown = event.type === "keydown";
  if (event.key === "Escape" && event.shiftKey) {
    if (isDown) emulator.element?.closest(".terminal-pane")?.querySelector<HTMLElement>(".terminal-foot")?.focus();
    return false;
  }
  const letter = event.ctrlKey && !event.altKey ? event.key.toLowerCase() : "";
  if (letter !== "c" || !emulator.hasSelection()) return letter !== "v";
  event.preventDefault();
  if (isDown) void navigator.clipboard.writeText(emulator.getSelection());
  emulator.clearSelection();
  return false;
}

/** A terminal that keeps the size of `room`, until it is disposed of. */
export function openEmulator(room: HTMLElement): Terminal {
  const fontFamily = getComputedStyle(room).getPropertyValue("--mono");
  const emulator = new Terminal({
    theme: THEME,
    fontFamily,
    fontSize: 13,
    scrollback: 10_000,
    macOptionClickForcesSelection: true,
  });
  const fit = new FitAddon();
  const fitIfShown = () => room.clientHeight > 0 && fit.fit();
  const observer = new ResizeObserver(fitIfShown);
  emulator.loadAddon(fit);
  emulator.loadAddon({ activate: () => observer.observe(room), dispose: () => observer.disconnect() });
  emulator.attachCustomKeyEventHandler((event) => takesKey(emulator, event));
  emulator.open(room);
  fitIfShown();
  scrollByTouch(emulator, room);
  return emulator;
}

/** xterm.js scrolls only with a wheel, so a swipe becomes one. A full-screen program then gets it too. */
function scrollByTouch(emulator: Terminal, room: HTMLElement): void {
  let lastY = 0;
  room.addEventListener("touchstart", ({ touches }) => (lastY = touches[0]?.clientY ?? 0), { passive: true });
  room.addEventListener(
    "touchmove",
    ({ touches: [touch] }) => {
      if (!touch) return;
      const rowHeight = room.clientHeight / emulator.rows;
      const rows = Math.trunc((lastY - touch.clientY) / rowHeight);
      lastY -= rows * rowHeight;
      const { clientX, clientY } = touch;
      const wheel = { deltaY: rows, deltaMode: WheelEvent.DOM_DELTA_LINE, clientX, clientY, bubbles: true };
      if (emulator.buffer.active.type === "normal") emulator.scrollLines(rows);
      else if (rows) emulator.element?.dispatchEvent(new WheelEvent("wheel", wheel));
    },
    { passive: true },
  );
}
