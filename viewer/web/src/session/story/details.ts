// The text of the events that are on show. What many rows ask for at once goes out as one request.

import { useLayoutEffect } from "preact/hooks";
import { Backoff, sleep } from "../../api/backoff";
import { getAll } from "../../api/client";
import type { TimelineEvent } from "../../api/rows";
import { useRerender } from "../../common/rerender";
import type { Item } from "./outline";

const BODY_LIMIT = 20_000;
const IDS_PER_REQUEST = 100;
const MOST_CACHED = 5000;

/** The events that one component is waiting for. */
interface Wanted {
  session: string;
  items: Item[];
  onLoaded: () => void;
}

const cache = new Map<string, TimelineEvent>();
const queue = new Set<Wanted>();
const backoff = new Backoff();
let fetching = false;

const cached = (session: string, item: Item) => cache.get(`${session}/${item.id}`);
const isStale = (session: string, item: Item) => (cached(session, item)?.number ?? 0) < item.number;

async function load(session: string, items: Item[]): Promise<void> {
  const ids = items.filter((item) => isStale(session, item)).map((item) => item.id);
  while (ids.length) {
    const parameters = { session, id: ids.splice(0, IDS_PER_REQUEST), body_limit: BODY_LIMIT };
    for (const event of await getAll("events", parameters)) cache.set(`${session}/${event.id}`, event);
  }
}

async function drainQueue(): Promise<void> {
  if (fetching) return;
  fetching = true;
  await Promise.resolve(); // Let the other rows of this render join the queue.
  if (cache.size > MOST_CACHED) for (const key of [...cache.keys()].slice(0, MOST_CACHED / 2)) cache.delete(key);
  for (const { session } of queue) {
    const batch = [...queue].filter((wanted) => wanted.session === session);
    const items = batch.flatMap((wanted) => wanted.items);
    try {
      await load(session, items);
      backoff.reset();
      for (const wanted of batch) if (queue.delete(wanted)) wanted.onLoaded();
    } catch {
      await sleep(backoff.next()); // The header already reports an outage.
      for (const wanted of batch) if (queue.delete(wanted)) queue.add(wanted); // At the back, the loop meets it again.
    }
  }
  fetching = false;
}

export type Details = (item: Item | undefined) => TimelineEvent | undefined;

/** Look up these events' full rows. One is undefined until it has come, and may be an older version meanwhile. */
export function useDetails(session: string, items: Item[]): Details {
  const rerender = useRerender();
  const stale = items.filter((item) => isStale(session, item));
  useLayoutEffect(() => {
    if (!stale.length) return;
    const wanted = { session, items: stale, onLoaded: rerender };
    queue.add(wanted);
    drainQueue();
    return () => void queue.delete(wanted);
  }, [stale.map((item) => item.number).join()]);
  return (item) => item && cached(session, item);
}

/** The first characters of a text, on one line. */
export function opening(text: string, length: number): string {
  const start = text.slice(0, length * 20);
  return [...start.replace(/\s+/g, " ").trim()].slice(0, length).join("");
}

/** What an event says. For a call that is its main argument, where the body would list them all by name. */
export const gist = (event: TimelineEvent) =>
  (event.kind === "tool_call" ? event.detail || event.body : event.body || event.detail) || event.tool || "";
