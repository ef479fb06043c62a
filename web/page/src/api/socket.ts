// The page's streams.

import { socketProtocols } from "../device/credential";

const RETRY_MS = 1000;

export function openSocket(path: string): WebSocket {
  const address = new URL(`api/page/${path}`, location.href);
  address.protocol = address.protocol.replace("http", "ws");
  return new WebSocket(address, socketProtocols());
}

interface Listener<T> {
  /** It is asked again for each connection. */
  path(): string;
  take(message: T): void;
  onClose?(): void;
}

const reopeners = new Set<() => void>();

/** After a sleep or a change of network, a socket may be dead without having closed. */
export function reopenStreams(): void {
  reopeners.forEach((reopen) => reopen());
}

/** Reads a stream, and opens it again whenever it ends. Returns what stops that. */
export function listen<T>({ path, take, onClose }: Listener<T>): () => void {
  let close = () => {};
  const open = () => {
    close();
    const closing = new AbortController();
    const { signal } = closing;
    const socket = openSocket(path());
    let timer = 0;
    const retry = () => {
      onClose?.();
      timer = window.setTimeout(open, RETRY_MS);
    };
    socket.addEventListener("message", (message) => take(JSON.parse(message.data)), { signal });
    socket.addEventListener("close", retry, { signal });
    close = () => {
      closing.abort();
      clearTimeout(timer);
      socket.close();
    };
  };
  open();
  reopeners.add(open);
  return () => {
    reopeners.delete(open);
    close();
  };
}
