// The page asks for what holds now, and asks again once it has the answer. So a fast stream costs it no more than a
// slow one, and it holds no connection open.
import { useEffect, useState } from "react";
import { describeError, type Notice } from "./notices";

export interface Polled<T> {
  value?: T;
  error?: Notice;
}

/** `load` must keep its identity for as long as it asks the same thing. It rests while the page is hidden. */
export function usePoll<T>(load: (signal: AbortSignal) => Promise<T>, pauseMs: number, isPaused = false): Polled<T> {
  const [state, setState] = useState<Polled<T>>({});
  useEffect(() => {
    if (isPaused) return;
    const controller = new AbortController();
    let timer: number | undefined;
    const step = async () => {
      const started = performance.now();
      if (!document.hidden) {
        const next = await load(controller.signal).then(
          (value) => ({ value }),
          (error: unknown) => ({ error: describeError(error) }),
        );
        if (controller.signal.aborted) return;
        setState(next);
      }
      // A slow answer earns a longer rest, so that watching never takes most of a busy server.
      timer = window.setTimeout(() => void step(), Math.max(pauseMs, 2 * (performance.now() - started)));
    };
    void step();
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [load, pauseMs, isPaused]);
  return state;
}
