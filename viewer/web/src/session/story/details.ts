// The text of the events that are on show. What many rows ask for at once goes out as one request.

import { useLayoutEffect, useState } from "preact/hooks";
import { getAll } from "../../api/client";
import type { TimelineEvent } from "../../api/rows";
import type { Item } from "./outline";

const BODY_LIMIT = 20_000;
const IDS_A_REQUEST = 100;
const MOST_KEPT = 5000;
const RETRY_MS = 2000;

interface Want {
  session: string;
  items: Item[];
  done: () => void;
}

const kept = new Map<string, TimelineEvent>();
const wants = new Set<Want>();
let fetching = false;

const known = (session: string, item: Item) => kept.get(`${session}/${item.id}`);
const stale = (session: string, item: Item) => (known(session, item)?.number ?? 0) < item.number;
const pause = (ms: number) => new Promise((done) => setTimeout(done, ms));

async function load(session: string, items: Item[]): Promise<void> {
  const ids = items.filter((item) => stale(session, item)).map((item) => item.id);
  while (ids.length) {
    const parameters = { session, id: ids.splice(0, IDS_A_REQUEST), body_limit: BODY_LIMIT };
    for (const event of await getAll("events", parameters)) kept.set(`${session}/${event.id}`, event);
  }
}

async function serve(): Promise<void> {
  if (fetching) return;
  fetching = true;
  await Promise.resolve(); // The other rows of this render have yet to ask.
  if (kept.size > MOST_KEPT) for (const key of [...kept.keys()].slice(0, MOST_KEPT / 2)) kept.delete(key);
  for (const { session } of wants) {
    const batch = [...wants].filter((want) => want.session === session);
    try {
      await load(
        session,
        batch.flatMap((want) => want.items),
      );
      for (const want of batch) if (wants.delete(want)) want.done();
    } catch {
      await pause(RETRY_MS); // The header tells of an outage.
      for (const want of batch) if (wants.delete(want)) wants.add(want);
    }
  }
  fetching = false;
}

export type Details = (item: Item | undefined) => TimelineEvent | undefined;

/** Look up these events' full rows. One is undefined until it has come, and may be an older version meanwhile. */
export function useDetails(session: string, items: Item[]): Details {
  const [, update] = useState(0);
  const lacking = items.filter((item) => stale(session, item));
  useLayoutEffect(() => {
    if (!lacking.length) return;
    const want = { session, items: lacking, done: () => update((count) => count + 1) };
    wants.add(want);
    serve();
    return () => void wants.delete(want);
  }, [lacking.map((item) => item.number).join()]);
  return (item) => item && known(session, item);
}

/** The first characters of a text, on one line. */
export function opening(text: string, length: number): string {
  const start = text.slice(0, length * 20);
  return [...start.replace(/\s+/g, " ").trim()].slice(0, length).join("");
}

/** What an event says. For a call that is its main argument, where the body would list them all by name. */
export const gist = (event: TimelineEvent) =>
  (event.kind === "tool_call" ? event.detail || event.body : event.body || event.detail) || event.tool || "";
