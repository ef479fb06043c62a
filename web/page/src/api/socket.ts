// The page's streams.

const RETRY_MS = 1000;

export function openSocket(path: string): WebSocket {
  const address = new URL(`api/page/${path}`, location.href);
  address.protocol = address.protocol.replace("http", "ws");
  return new WebSocket(address);
}

interface Listener<T> {
  /** It is asked again for each connection. */
  path(): string;
  take(message: T): void;
  onClose?(): void;
}

/** Reads a stream, and opens it again whenever it ends. Returns what stops that. */
export function listen<T>({ path, take, onClose }: Listener<T>): () => void {
  const stopping = new AbortController();
  const { signal } = stopping;
  let socket: WebSocket;
  const open = () => {
    if (signal.aborted) return;
    socket = openSocket(path());
    socket.addEventListener("message", (message) => take(JSON.parse(message.data)), { signal });
    socket.addEventListener("close", () => {
      if (signal.aborted) return;
      onClose?.();
      setTimeout(open, RETRY_MS);
    });
  };
  open();
  return () => {
    stopping.abort();
    socket.close();
  };
}
