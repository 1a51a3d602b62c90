// The API's data that the pages show, each kept fresh by a hook.

import { useEffect, useState } from "preact/hooks";
import { get, getAll, LARGE_PAGE } from "./client";
import { catchUp, type Followed, type Source } from "./follower";
import { LONG_PAUSE_MS, useLive, type Live, type Loader } from "./live";
import type { Bookmark, Session, Status, TimelineEvent } from "./rows";
import { updateList, type SessionList, type SessionSource } from "./sessionList";

/** Sessions by key. With null for `parameters` it fetches nothing. */
export function useSessions(parameters: { session?: string; q?: string } | null): Live<Map<string, Session>> {
  const key = JSON.stringify(parameters);
  const load: Loader<SessionList<Session>> = (signal, previous, since, isInDoubt) => {
    const source: SessionSource<Session> = {
      fetch: (narrowed) => getAll("sessions", { ...parameters, ...narrowed }, signal),
      count: key === "{}" ? async () => (await get("status", {}, signal)).sessions : undefined,
    };
    return updateList(source, previous, since, isInDoubt, Date.now());
  };
  const { data, error } = useLive(key, parameters && load);
  return { data: data?.byKey, error };
}

const EVENT_ROWS: Source<TimelineEvent> = {
  async fetch(key, after, signal) {
    const { items, next } = await get("changes", { session: key, after, body_limit: 0, limit: LARGE_PAGE }, signal);
    return { key, events: items, last: items.at(-1)?.number ?? after, more: next !== null };
  },
  formerIds: (event) => Object.values(event.data.copies ?? {}),
  compare: (a, b) => (a.ts < b.ts ? -1 : a.ts > b.ts ? 1 : a.seq - b.seq),
};

/** A session's events, without their bodies. */
export function useEvents(sessionKey: string): Live<Followed<TimelineEvent>> {
  return useLive(sessionKey, (signal, previous) => catchUp(EVENT_ROWS, sessionKey, previous, signal));
}

/** The bookmarks of a session and its subagents, or of all sessions, in time order. */
export function useBookmarks(session = ""): Live<Bookmark[]> {
  return useLive(session, async (signal) => (await get("bookmarks", { session }, signal)).items);
}

export function useStatus(): Live<Status> {
  return useLive("status", (signal) => get("status", {}, signal), LONG_PAUSE_MS);
}

let grafanaUrl: Promise<string | null> | undefined;

/** Grafana's address, if there is one. */
export function useGrafana(): string | null {
  const [url, setUrl] = useState<string | null>(null);
  useEffect(() => {
    grafanaUrl ??= get("grafana", {}).then((reply) => reply.url);
    grafanaUrl.then(setUrl, () => (grafanaUrl = undefined)); // The header already reports an outage.
  }, []);
  return url;
}
