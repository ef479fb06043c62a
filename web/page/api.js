// The host's commands and streams.

import { redraw } from "./dom.js";

/** @type {{ key: number, text: string, hint?: string, isError: boolean }[]} */
export const toasts = [];
let lastToast = 0;

/**
 * @param {string} text
 * @param {Failure} [failure]
 */
export function toast(text, failure) {
  const key = ++lastToast;
  toasts.splice(0, toasts.length - 2);
  toasts.push({ key, text, hint: failure?.hint, isError: Boolean(failure) });
  if (!failure) setTimeout(() => dismiss(key), 6000);
  redraw();
}

/** @param {number} key */
export function dismiss(key) {
  toasts.splice(0, toasts.length, ...toasts.filter((shown) => shown.key !== key));
  redraw();
}

/**
 * Rejects with a {@link Failure}.
 * @param {string} command
 * @param {Json} [input]
 * @returns {Promise<Json>}
 */
export async function call(command, input = {}) {
  const response = await fetch(`api/${command}`, { method: "POST", body: JSON.stringify(input) }).catch(() => {
    throw { code: "unreachable", message: "drover web doesn't answer", hint: "start it again, and open its new address" };
  });
  const output = await response.json();
  if (!response.ok) throw output.error;
  return output;
}

/**
 * For what the user does: a failure is shown, and gives undefined.
 * @param {string} command
 * @param {Json} [input]
 * @returns {Promise<Json>}
 */
export function act(command, input) {
  return call(command, input).catch((failure) => toast(failure.message, failure)).finally(redraw);
}

/**
 * A command's output, which is fetched once and can be fetched again.
 * @template T
 * @param {string} command
 * @param {Json} [input]
 */
export function query(command, input) {
  const answer = {
    /** @type {T | undefined} */ value: undefined,
    /** @type {Failure | undefined} */ failure: undefined,
    async refresh() {
      try {
        [answer.value, answer.failure] = [await call(command, input), undefined];
      } catch (failure) {
        answer.failure = /** @type {Failure} */ (failure);
      }
      redraw();
    },
  };
  void answer.refresh();
  return answer;
}

/**
 * Reads a stream, and opens it again whenever it ends for good. A browser gives one address only six
 * connections, so a hidden tab lets go of those that it can do without.
 * @param {() => string} address
 * @param {(data: Json) => void} take
 * @param {{ whileHidden?: boolean, onStatus?: (isOpen: boolean) => void }} [options]
 */
export function listen(address, take, { whileHidden = false, onStatus } = {}) {
  /** @type {EventSource | undefined} */
  let source;
  let retry = 0;
  const close = () => {
    source?.close();
    clearTimeout(retry);
  };
  const open = () => {
    close();
    if (document.hidden && !whileHidden) return;
    source = new EventSource(address());
    source.addEventListener("message", (message) => take(JSON.parse(message.data)));
    source.addEventListener("open", () => onStatus?.(true));
    source.addEventListener("error", () => {
      onStatus?.(false);
      if (source?.readyState === EventSource.CLOSED) retry = setTimeout(open, 2000);
    });
  };
  if (!whileHidden) document.addEventListener("visibilitychange", open);
  open();
  return {
    reopen: open,
    stop() {
      close();
      document.removeEventListener("visibilitychange", open);
    },
  };
}
