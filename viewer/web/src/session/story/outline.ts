// Every event of a session, without its text. It is fetched whole once, and then only as it changes.

import { useRef } from "preact/hooks";
import { get } from "../../api/client";
import type { EventKind, EventStatus, Outline as Answer } from "../../api/rows";
import { useLive } from "../../api/live";
import { earlyOutline } from "./early";
import { tell, type Story } from "./story";

/** Times on this page are Unix milliseconds. */
export interface Item {
  id: string;
  firstId: string | null;
  number: number;
  ts: number;
  seq: number;
  kind: EventKind;
  status: EventStatus;
  route: string;
  tool: string | null;
  took: number | null;
  turnId: string | null;
  callId: string | null;
  cost: number | null;
  sender: unknown;
  waited: number | null;
  child: unknown;
}

interface Outline {
  last: number;
  items: Item[];
  story: Story;
}

const milliseconds = (seconds: unknown) => (typeof seconds === "number" ? seconds * 1000 : null);

function itemsOf({ columns }: Answer): Item[] {
  return columns.id.map((id, at) => ({
    id,
    firstId: columns.first_id[at]!,
    number: columns.number[at]!,
    ts: columns.ts_us[at]! / 1000,
    seq: columns.seq[at]!,
    kind: columns.kind[at]!,
    status: columns.status[at]!,
    route: columns.route[at]!,
    tool: columns.tool[at]!,
    took: milliseconds(columns.duration_s[at]!),
    turnId: columns.turn_id[at]!,
    callId: columns.call_id[at]!,
    cost: columns.cost_usd[at]!,
    sender: columns.sender[at]!,
    waited: milliseconds(columns.waited_s[at]!),
    child: columns.child_session_id[at]!,
  }));
}

async function refreshed(session: string, known: Outline | undefined, signal: AbortSignal): Promise<Outline> {
  const early = known ? undefined : await earlyOutline(session);
  const base = early ? { ...early, items: itemsOf(early) } : known && { ...known, key: known.story.session };
  const answer = await get("outline", { session, after: base?.last ?? 0 }, signal);
  const changed = itemsOf(answer);
  let items = changed;
  if (base) {
    const outdated = new Set(changed.flatMap((item) => [item.id, item.firstId]));
    items = changed.length ? base.items.filter((item) => !outdated.has(item.id)).concat(changed) : base.items;
    // An event has gone, or this is another session or another store.
    if (items.length !== answer.count || answer.key !== base.key || answer.last < base.last)
      return refreshed(session, undefined, signal);
    if (known && !changed.length) return { ...known, last: answer.last };
  }
  items.sort((a, b) => a.ts - b.ts || a.seq - b.seq || (a.id < b.id ? -1 : 1));
  return { last: answer.last, items, story: tell(answer.key, items) };
}

export type Stories = ReadonlyMap<string, Story>;

/** The stories of these sessions by key, kept up to date. The map is a new one only when a story is. */
export function useStories(references: string[]): { stories: Stories; error?: string } {
  const held = useRef({ outlines: new Map<string, Outline>(), stories: new Map<string, Story>() }).current;
  const { error } = useLive(references.join("\n"), (signal) =>
    Promise.all(
      references.map(async (reference) => {
        const outline = await refreshed(reference, held.outlines.get(reference), signal);
        const { story } = outline;
        held.outlines.set(reference, outline);
        if (held.stories.get(story.session) !== story) held.stories = new Map(held.stories).set(story.session, story);
      }),
    ),
  );
  return { stories: held.stories, error };
}
