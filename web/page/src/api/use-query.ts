import { useEffect, useRef, useState } from "preact/hooks";
import { connectionCount } from "../state/connection";
import { call, failureOf } from "./call";
import type { Command, Failure, Input, Output } from "./types";

export interface Query<T> {
  value?: T;
  failure?: Failure;
  refresh(): void;
}

interface Options {
  /** For an output that changes with no delta: how often to ask while the page is visible. */
  everyMs?: number;
  /** It is asked again when this changes. */
  renewWith?: unknown;
}

const RETRY_MS = 4000;
/** A slow command is asked less often, so that it takes at most about a fifth of its machine's time. */
const REST_FACTOR = 4;

/** A command's output, kept current. With no `input`, nothing is asked. */
export function useQuery<C extends Command>(
  command: C,
  input: Input<C> | undefined,
  options: Options = {},
): Query<Output<C>> {
  const key = JSON.stringify([command, input]);
  const [answer, setAnswer] = useState<{ key: string; value?: Output<C>; failure?: Failure }>();
  const refresh = useRef(() => {});
  const { everyMs, renewWith } = options;

  useEffect(() => {
    if (input === undefined) return void setAnswer(undefined);
    let timer = 0;
    let state: "resting" | "asking" | "overtaken" | "stopped" = "resting";
    const ask = async () => {
      if (state === "asking") state = "overtaken";
      if (state !== "resting") return;
      clearTimeout(timer);
      state = "asking";
      const began = performance.now();
      const outcome = await call(command, input).then(
        (value) => ({ value, failure: undefined }),
        (thrown) => ({ failure: failureOf(thrown) }),
      );
      finish(outcome, performance.now() - began);
    };
    const finish = (outcome: { value?: Output<C>; failure?: Failure }, tookMs: number) => {
      if (state === "stopped") return;
      // After a failure the earlier output stays, for a view that shows it as out of date.
      setAnswer((earlier) => ({ ...(earlier?.key === key && earlier), key, ...outcome }));
      const wait = outcome.failure ? RETRY_MS : everyMs && Math.max(everyMs, tookMs * REST_FACTOR);
      const isOvertaken = state === "overtaken";
      state = "resting";
      if (isOvertaken) void ask();
      else if (wait) timer = window.setTimeout(askIfVisible, wait);
    };
    const askIfVisible = () => document.hidden || ask();
    refresh.current = () => void ask();
    document.addEventListener("visibilitychange", askIfVisible);
    void ask();
    return () => {
      state = "stopped";
      clearTimeout(timer);
      document.removeEventListener("visibilitychange", askIfVisible);
    };
  }, [key, everyMs]);

  const occasion = JSON.stringify([renewWith, connectionCount.value]);
  const handled = useRef(occasion);
  useEffect(() => {
    if (handled.current !== occasion) refresh.current();
    handled.current = occasion;
  }, [occasion]);

  return { ...(answer?.key === key && answer), refresh: () => refresh.current() };
}
