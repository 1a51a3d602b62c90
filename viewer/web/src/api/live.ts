// Keep data fresh. The socket says only that the store has changed, and each view then fetches what it lacks.

import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { isSignedIn, keepSocket, onKeyChange } from "../signIn/key";
import { sleep } from "./backoff";
import { ApiError, get } from "./client";
import type { LiveMessage } from "./rows";

const REFRESH_MS = 10_000; // States change, and sessions expire, with time alone.
const QUIET_MS = 3000; // After this long without a word, the page asks whether the collector is still there.
const ANSWER_WITHIN_MS = 4000;
const PAUSE_AFTER_SILENCE_MS = 1000;
const PAUSE_MS = 60;
const LONGEST_PAUSE_AFTER_SLOW_LOAD_MS = 300;
export const LONG_PAUSE_MS = 500; // For data that seldom changes when the store does.

/** `connected` is null until the socket has either worked or failed. */
const store = { revision: 0, replaced: 0, connections: 0, connected: null as boolean | null };
const listeners = new Set<() => void>();

function update(change: Partial<typeof store>): void {
  Object.assign(store, change);
  listeners.forEach((listener) => listener());
}

/** A collector that hangs, or a network that drops everything, leaves the socket open and silent. */
function watchForSilence(socket: WebSocket): void {
  let timer = 0;
  const wait = (milliseconds: number) => {
    clearTimeout(timer);
    timer = window.setTimeout(ask, milliseconds);
  };
  const ask = async () => {
    const asking = timer;
    const isAnswered = await get("grafana", {}, AbortSignal.timeout(ANSWER_WITHIN_MS)).then(Boolean, () => false);
    if (asking !== timer || socket.readyState >= WebSocket.CLOSING) return; // The socket has had its say meanwhile.
    const connected = isAnswered && (socket.readyState === WebSocket.OPEN || store.connected);
    if (connected !== store.connected) update({ connected });
    wait(isAnswered ? QUIET_MS : PAUSE_AFTER_SILENCE_MS);
  };
  socket.addEventListener("message", () => wait(QUIET_MS));
  socket.addEventListener("close", () => clearTimeout(timer));
  wait(QUIET_MS);
}

export function connect(): void {
  keepSocket("/api/live", (socket) => {
    socket.onopen = () => store.connections++;
    socket.onmessage = (message) => update({ ...(JSON.parse(message.data) as LiveMessage), connected: true });
    socket.onclose = () => update({ connected: isSignedIn() ? false : null });
    watchForSilence(socket);
  });
  onKeyChange(() => isSignedIn() || update({ connected: null }));
}

function listen(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useConnected(): boolean | null {
  const [connected, setConnected] = useState(store.connected);
  useEffect(() => {
    setConnected(store.connected);
    return listen(() => setConnected(store.connected));
  }, []);
  return connected;
}

export interface Live<T> {
  data?: T;
  error?: string;
}

/**
 * `since` is the revision that `previous` is known to cover, or 0 when everything should be fetched. `isInDoubt` says
 * that the changes since then may not tell all, because time has passed or a session was replaced.
 */
export type Loader<T> = (signal: AbortSignal, previous: T | undefined, since: number, isInDoubt: boolean) => Promise<T>;

/** Run `load` now and after each change, one run at a time and `pauseMs` apart. Return a function that stops it. */
function keepLoading<T>(load: Loader<T>, pauseMs: number, report: (result: Live<T>) => void): () => void {
  const abort = new AbortController();
  let data: T | undefined;
  let covered = 0;
  let { connections, replaced } = store;
  let running = false;
  let stale = false;
  let hasAged = false;

  const loadOnce = async () => {
    const reconnected = connections !== store.connections;
    if (reconnected) data = undefined; // This may be another store altogether.
    const since = reconnected ? 0 : covered;
    const isInDoubt = hasAged || replaced !== store.replaced;
    hasAged = false;
    ({ connections, replaced, revision: covered } = store);
    try {
      data = await load(abort.signal, data, since, isInDoubt);
      if (!abort.signal.aborted) report({ data });
    } catch (error) {
      covered = 0;
      if (error instanceof ApiError) report({ data, error: error.message });
    }
  };
  const run = async () => {
    stale = true;
    if (running) return;
    running = true;
    while (stale && !abort.signal.aborted) {
      stale = false;
      const started = performance.now();
      await loadOnce();
      await sleep(Math.max(pauseMs, Math.min(LONGEST_PAUSE_AFTER_SLOW_LOAD_MS, 2 * (performance.now() - started))));
    }
    running = false;
  };

  const timer = setInterval(() => {
    hasAged = true;
    run();
  }, REFRESH_MS);
  const stopListening = listen(run);
  run();
  return () => {
    abort.abort();
    clearInterval(timer);
    stopListening();
  };
}

/**
 * The latest result of `load`, which runs again after each change to the store. A new `key` starts afresh.
 * With null for `load`, it neither fetches nor causes a render.
 */
export function useLive<T>(key: string, load: Loader<T> | null, pauseMs = PAUSE_MS): Live<T> {
  const [result, setResult] = useState<Live<T> & { key: string }>({ key });
  // A plain effect would hold the request back until the empty view had been painted.
  useLayoutEffect(
    () => (load ? keepLoading(load, pauseMs, (latest) => setResult({ key, ...latest })) : undefined),
    [key],
  );
  return result.key === key ? result : {};
}
