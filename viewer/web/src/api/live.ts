// Keep data fresh. The socket says only that the store moved; each view then fetches what it lacks.

import { useEffect, useLayoutEffect, useState } from "preact/hooks";
import { ApiError, get, getAll } from "./client";
import type { Bookmark, EventKind, LiveMessage, Session, Status, TimelineEvent } from "./rows";
import { isSignedIn, keepSocket, onKeyChange } from "../signIn/key";

const REFRESH_MS = 10_000; // States change, and sessions expire, with time alone.
const PAUSE_MS = 60;
export const UNHURRIED_MS = 500; // For what seldom changes when the store does.

const store = { revision: 0, replaced: 0, connections: 0, connected: null as boolean | null };
const listeners = new Set<() => void>();

export function connect(): void {
  const update = (change: Partial<typeof store>) => {
    Object.assign(store, change);
    listeners.forEach((listener) => listener());
  };
  keepSocket("/api/live", (socket) => {
    socket.onopen = () => store.connections++;
    socket.onmessage = (message) => update({ ...(JSON.parse(message.data) as LiveMessage), connected: true });
    socket.onclose = () => update({ connected: isSignedIn() ? false : null });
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

/** `since` is the revision that `previous` is known to cover, or 0 when everything should be fetched. */
type Loader<T> = (signal: AbortSignal, previous: T | undefined, since: number) => Promise<T>;

/** Run `load` now and after each change, one run at a time and `pauseMs` apart. A new `key` starts afresh. */
export function useLive<T>(key: string, load: Loader<T>, pauseMs = PAUSE_MS): Live<T> {
  const [result, setResult] = useState<Live<T> & { key: string }>({ key });
  // A plain effect would hold the request back until the empty view had been painted.
  useLayoutEffect(() => {
    const abort = new AbortController();
    let data: T | undefined;
    let replaced = store.replaced;
    let [since, connections, running, stale] = [0, store.connections, false, false];
    const run = async () => {
      stale = true;
      if (running) return;
      for (running = true; stale && !abort.signal.aborted;) {
        stale = false;
        // After a reconnection this may be another store altogether.
        if (connections !== store.connections) [data, since, connections] = [undefined, 0, store.connections];
        if (replaced !== store.replaced) [since, replaced] = [0, store.replaced]; // A row has gone.
        const [from, started] = [since, performance.now()];
        since = store.revision;
        try {
          data = await load(abort.signal, data, from);
          if (!abort.signal.aborted) setResult({ key, data });
        } catch (error) {
          since = 0;
          if (error instanceof ApiError) setResult({ key, data, error: error.message });
        }
        await new Promise((done) =>
          setTimeout(done, Math.max(pauseMs, Math.min(300, 2 * (performance.now() - started)))),
        );
      }
      running = false;
    };
    const timer = setInterval(() => ((since = 0), run()), REFRESH_MS);
    const unlisten = listen(run);
    run();
    return () => (abort.abort(), clearInterval(timer), unlisten());
  }, [key]);
  return result.key === key ? result : {};
}

export function useSessions(parameters: { session?: string; q?: string } | null): Live<Map<string, Session>> {
  return useLive(JSON.stringify(parameters), async (signal, previous, since) => {
    const rows = parameters ? await getAll("sessions", { ...parameters, changed_after: since }, signal) : [];
    return new Map([...((since && previous) || []), ...rows.map((row) => [row.key, row] as const)]);
  });
}

export function useEvents(sessionKey: string): Live<TimelineEvent[]> {
  return useLive(sessionKey, async (signal, previous) => {
    const after = (previous ?? []).reduce((most, event) => Math.max(most, event.number), 0);
    const parameters = { session: sessionKey, after, body_limit: 0 };
    const changed = await getAll("changes", parameters, signal);
    if (previous && !changed.length) return previous;
    const byId = new Map([...(previous ?? []), ...changed].map((event) => [event.id, event]));
    // A copy from a lesser route comes again under the log's id, and names the one that it had.
    for (const event of changed)
      for (const earlier of Object.values(event.data.copies ?? {})) if (earlier !== event.id) byId.delete(earlier);
    return [...byId.values()].sort((a, b) => (a.ts < b.ts ? -1 : a.ts > b.ts ? 1 : a.seq - b.seq));
  });
}

const NEWSWORTHY: EventKind[] = [
  "prompt",
  "message",
  "tool_call",
  "tool_result",
  "turn_end",
  "error",
  "compaction",
  "session_end",
];

const SAME_FAILURE_MS = 5000;

const isFailure = (event: TimelineEvent) =>
  event.status === "error" && ["error", "turn_end", "session_end"].includes(event.kind) && !event.data.retried;

/** An error also ends its turn, and may end its session. Only the first of these says what went wrong. */
function repeatsFailure(event: TimelineEvent, older: TimelineEvent[]): boolean {
  if (event.kind === "error" || !isFailure(event)) return false;
  const before = older.find((each) => each.session_key === event.session_key);
  return !!before && isFailure(before) && Date.parse(event.ts) - Date.parse(before.ts) < SAME_FAILURE_MS;
}

export async function recentEvents(limit: number, signal: AbortSignal, session?: string): Promise<TimelineEvent[]> {
  const parameters = { session, kind: NEWSWORTHY, newest_first: true, limit, body_limit: 0 };
  const { items } = await get("events", parameters, signal);
  return items.filter((event, index) => !repeatsFailure(event, items.slice(index + 1)));
}

/** The bookmarks of a session and its subagents, or of all sessions, in time order. */
export function useBookmarks(session = ""): Live<Bookmark[]> {
  return useLive(session, async (signal) => (await get("bookmarks", { session }, signal)).items);
}

let grafana: Promise<{ url: string | null }> | undefined;

/** Grafana's address, if there is one. */
export function useGrafana(): string | null {
  const [url, setUrl] = useState<string | null>(null);
  useEffect(() => {
    (grafana ??= get("grafana", {})).then(
      (answer) => setUrl(answer.url),
      () => (grafana = undefined), // The header tells of an outage.
    );
  }, []);
  return url;
}

export function useStatus(): Live<Status> {
  return useLive("status", (signal) => get("status", {}, signal), UNHURRIED_MS);
}

export function useNow(): number {
  const [, tick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => tick((count) => count + 1), 1000);
    return () => clearInterval(timer);
  }, []);
  return Date.now();
}
