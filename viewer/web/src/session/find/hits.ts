// What Find steps through. The collector searches, since the page holds only the text that is on show.

import { useEffect, useMemo, useState } from "preact/hooks";
import { sleep } from "../../api/backoff";
import { getAll } from "../../api/client";
import { LONG_PAUSE_MS, useLive } from "../../api/live";
import type { Session, TimelineEvent } from "../../api/rows";
import { overlaps, type Span } from "../../common/span";
import { useStories, type Stories } from "../story/outline";
import { lifetime, subagentPath, type Family } from "../story/rows";

const TYPING_MS = 200;
const REST_PER_SEARCH = 4; // A slow search is repeated less often, so that it cannot keep the collector busy.

/** The events of one entry that match, oldest first, or else one terminal line. */
export type Hit = [TimelineEvent, ...TimelineEvent[]];

interface Found {
  events: TimelineEvent[];
  tookMs: number;
  error?: string;
}

/** Oldest first. Terminal lines count only where no event matches, since they would repeat the events. */
async function search(session: string, q: string, signal: AbortSignal): Promise<TimelineEvent[]> {
  const rows = (await getAll("search", { session, q, subagents: true, body_limit: 0 }, signal)).reverse();
  const events = rows.filter((row) => row.kind !== "terminal_line");
  return events.length ? events : rows;
}

/** The result of a search, kept up to date. It is undefined until the typing has paused and the first has come. */
function useFound(session: Session, query: string): Found | undefined {
  const [typed, setTyped] = useState(query);
  useEffect(() => {
    const timer = setTimeout(setTyped, TYPING_MS, query);
    return () => clearTimeout(timer);
  }, [query]);
  const load = async (signal: AbortSignal, previous: Found | undefined): Promise<Found | undefined> => {
    if (!typed) return undefined;
    if (previous) await sleep(previous.tookMs * REST_PER_SEARCH);
    const started = performance.now();
    const result = await search(session.key, typed, signal).then(
      (events) => ({ events }),
      (error) => ({ events: previous?.events ?? [], error: String(error.message) }),
    );
    return { ...result, tookMs: performance.now() - started };
  };
  const { data } = useLive<Found | undefined>(typed, load, LONG_PAUSE_MS);
  return typed === query ? data : undefined;
}

/** Gather events by entry, and keep the entries that the range shows. Without a story, a call's id says the entry. */
export function hitsOf(events: TimelineEvent[], stories: Stories, range: Span | null): Hit[] {
  const entries = new Map(
    [...stories.values()]
      .flatMap((story) => story.entries)
      .flatMap((entry) => entry.items.map((item) => [`${entry.session}/${item.id}`, entry])),
  );
  const hits = new Map<unknown, Hit>();
  for (const event of events) {
    const entry = entries.get(`${event.session_key}/${event.id}`);
    const time = Date.parse(event.ts);
    if (range && !overlaps(entry ?? { start: time, end: time }, range)) continue;
    const key = entry ?? `${event.session_key}/${event.call_id ?? event.id}`;
    if (!hits.get(key)?.push(event)) hits.set(key, [event]);
  }
  return [...hits.values()];
}

/** `hits` is undefined while they are being looked for. `stories` must hold the session's own. */
export function useHits(session: Session, family: Family, stories: Stories, query: string, range: Span | null) {
  const found = useFound(session, query);
  const inRange = (key: string) =>
    !range || subagentPath(key, session.key, family).every((each) => overlaps(lifetime(family.get(each)!), range));
  const sessions = [...new Set(found?.events.map((event) => event.session_key))].filter(inRange);
  // Only its story tells whether a subagent's call reaches into the range, and the subagent may not be open.
  const needed = range ? sessions.filter((key) => key !== session.key) : [];
  const others = useStories(needed);
  const story = stories.get(session.key)!;
  const hits = useMemo(() => {
    if (!found || !(others.error || needed.every((key) => others.stories.has(key)))) return undefined;
    const known = new Map([...others.stories].filter(([key]) => needed.includes(key))).set(session.key, story);
    const events = found.events.filter((event) => sessions.includes(event.session_key));
    return hitsOf(events, known, range);
  }, [found, story, others.stories, others.error, range, sessions.join()]);
  return { hits, error: found?.error };
}
