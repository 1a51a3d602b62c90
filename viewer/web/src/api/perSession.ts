// The rows that the pages which span many sessions need for each one, beyond the session's own row.

import { useEffect, useState } from "preact/hooks";
import { Backoff } from "./backoff";
import { ApiError, get, type RowOf } from "./client";
import type { Session } from "./rows";

const SESSIONS_PER_REQUEST = 50;

type Route = "states" | "models";

/** Fetch the rows that `route` has for each session, a batch at a time, and again whenever the session changes. */
export function usePerSession<R extends Route>(route: R, sessions: Session[]) {
  const [cache] = useState(() => ({
    /** `sessionJson` is the session's row as it was when `rows` were requested. */
    bySession: new Map<string, { sessionJson: string; rows: RowOf<Route>[] }>(),
    backoff: new Backoff(),
    busy: false,
    error: "",
  }));
  const [version, setVersion] = useState(0);
  const { bySession, backoff } = cache;

  /** Return how long to wait before the next batch. */
  const fetchBatch = async (batch: Session[]): Promise<number> => {
    const started = performance.now();
    const isRefresh = batch.every(({ key }) => bySession.has(key));
    try {
      const { items } = await get<Route>(route, { session: batch.map(({ key }) => key) });
      for (const session of batch) bySession.set(session.key, { sessionJson: JSON.stringify(session), rows: [] });
      for (const row of items) bySession.get(row.session_key)?.rows.push(row);
    } catch (error) {
      cache.error = error instanceof ApiError ? error.message : ""; // The header already reports an outage.
      return backoff.next();
    }
    cache.error = "";
    backoff.reset();
    return isRefresh ? 2 * (performance.now() - started) : 0; // A busy agent must not tie up the collector.
  };
  const resume = () => {
    cache.busy = false;
    setVersion((count) => count + 1);
  };
  useEffect(() => {
    if (cache.busy) return;
    const stale = sessions.filter((session) => bySession.get(session.key)?.sessionJson !== JSON.stringify(session));
    if (!stale.length) return;
    cache.busy = true;
    fetchBatch(stale.slice(0, SESSIONS_PER_REQUEST)).then((pause) => setTimeout(resume, pause));
  });
  return {
    rowsOf: (session: Session) => (bySession.get(session.key)?.rows ?? []) as RowOf<R>[],
    complete: sessions.every(({ key }) => bySession.has(key)),
    error: cache.error,
    /** It rises whenever rows may have changed. */
    version,
  };
}
