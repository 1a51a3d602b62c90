import { useEffect, useState } from "preact/hooks";
import { ApiError, get, type RowOf } from "./client";
import type { Session } from "./rows";

const BATCH = 50;
const RETRY_MS = 2000;

/** Fetch the rows that `path` has for each session, a batch at a time, and again whenever the session changes. */
export function usePerSession<R extends "states" | "models">(path: R, sessions: Session[]) {
  type Row = RowOf<R>;
  const [cache] = useState({ known: new Map<string, { of: string; rows: Row[] }>(), busy: false, error: "" });
  const [version, update] = useState(0);
  useEffect(() => {
    if (cache.busy) return;
    const stale = sessions.filter((each) => cache.known.get(each.key)?.of !== JSON.stringify(each)).slice(0, BATCH);
    if (!stale.length) return;
    const [started, isRefresh] = [performance.now(), stale.every(({ key }) => cache.known.has(key))];
    const resumeAfter = (pause: number) => setTimeout(() => ((cache.busy = false), update((n) => n + 1)), pause);
    cache.busy = true;
    get<"states" | "models">(path, { session: stale.map(({ key }) => key) }).then(
      ({ items }) => {
        for (const each of stale) cache.known.set(each.key, { of: JSON.stringify(each), rows: [] });
        for (const row of items) cache.known.get(row.session_key)?.rows.push(row as Row);
        cache.error = "";
        resumeAfter(isRefresh ? 2 * (performance.now() - started) : 0); // A busy agent must not tie up the collector.
      },
      (error) => {
        cache.error = error instanceof ApiError ? error.message : ""; // The header tells of an outage.
        resumeAfter(RETRY_MS);
      },
    );
  });
  return {
    rowsOf: (session: Session) => cache.known.get(session.key)?.rows ?? [],
    complete: sessions.every(({ key }) => cache.known.has(key)),
    error: cache.error,
    version,
  };
}
