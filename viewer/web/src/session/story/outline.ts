// Every event of a session, without its text. It is fetched whole once, and then only as it changes.

import { useRef } from "preact/hooks";
import { get } from "../../api/client";
import { catchUp, type Followed, type Source } from "../../api/follower";
import { loadHarnesses } from "../../api/harnesses";
import { useLive } from "../../api/live";
import type { EventKind, EventStatus, Outline } from "../../api/rows";
import { takeEarlyOutline } from "./early";
import { buildStory, type Story } from "./story";
import { learnTools } from "./tools";

/** An event without its text. Times are Unix milliseconds, and lengths of time are milliseconds. */
export interface Item {
  id: string;
  /** The id that it had before the store merged it with a copy from another route. */
  firstId: string | null;
  number: number;
  ts: number;
  seq: number;
  kind: EventKind;
  status: EventStatus;
  route: string;
  tool: string | null;
  duration: number | null;
  turnId: string | null;
  callId: string | null;
  cost: number | null;
  // These come from the event's `data`, where a sender can put a value of any type.
  sender: unknown;
  source: unknown;
  waited: number | null;
  childSessionId: unknown;
  summed: unknown;
}

const milliseconds = (seconds: unknown) => (typeof seconds === "number" ? seconds * 1000 : null);

/** The API sends an outline as one list for each field. This is the only place that reads that form. */
function itemsOf({ columns }: Outline): Item[] {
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
    duration: milliseconds(columns.duration_s[at]!),
    turnId: columns.turn_id[at]!,
    callId: columns.call_id[at]!,
    cost: columns.cost_usd[at]!,
    sender: columns.sender[at]!,
    source: columns.source[at]!,
    waited: milliseconds(columns.waited_s[at]!),
    childSessionId: columns.child_session_id[at]!,
    summed: columns.summed[at]!,
  }));
}

const OUTLINE: Source<Item> = {
  async fetch(session, after, signal) {
    learnTools(await loadHarnesses());
    const early = after ? undefined : await takeEarlyOutline(session);
    const outline = early ?? (await get("outline", { session, after }, signal));
    return { key: outline.key, last: outline.last, count: outline.count, events: itemsOf(outline), more: !!early };
  },
  formerIds: (item) => [item.firstId],
  compare: (a, b) => a.ts - b.ts || a.seq - b.seq || (a.id < b.id ? -1 : 1),
};

export type Stories = ReadonlyMap<string, Story>;

/** The stories of these sessions by key, kept up to date. The map is a new one only when a story has changed. */
export function useStories(references: string[]): { stories: Stories; error?: string } {
  const held = useRef({ outlines: new Map<string, Followed<Item>>(), stories: new Map<string, Story>() }).current;
  const update = async (reference: string, signal: AbortSignal) => {
    const outline = await catchUp(OUTLINE, reference, held.outlines.get(reference), signal);
    held.outlines.set(reference, outline);
    if (held.stories.get(outline.key)?.items !== outline.events)
      held.stories = new Map(held.stories).set(outline.key, buildStory(outline.key, outline.events));
  };
  const { error } = useLive(references.join("\n"), (signal) =>
    Promise.all(references.map((reference) => update(reference, signal))),
  );
  return { stories: held.stories, error };
}
