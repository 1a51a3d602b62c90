// What the panel reads from the API. Nothing is fetched until it opens, and from then on mostly what is new.

import { get } from "../../api/client";
import { catchUp, type Followed, type Source } from "../../api/follower";
import { useLive, type Live } from "../../api/live";
import type { OutputRow, ResponseRow } from "../../api/rows";
import type { Span } from "../../common/span";

const MOST_OUTPUTS = 20;

/** `id` is unique among a session and its subagents, and `at` is in Unix milliseconds. */
export type Response = ResponseRow & { id: string; at: number };

const RESPONSES: Source<Response> = {
  async fetch(session, after, signal) {
    const { key, last, count, items } = await get("sessions/{session}/cost", { session, after }, signal);
    const events = items.map((row) => ({ ...row, id: `${row.session_key}/${row.event_id}`, at: Date.parse(row.ts) }));
    return { key, last, count, events, more: false };
  },
  formerIds: () => [],
  compare: (a, b) => a.at - b.at,
};

/** The responses of a session and its subagents, in time order. */
export function useResponses(session: string): Live<Followed<Response>> {
  return useLive(session, (signal, previous) => catchUp(RESPONSES, session, previous, signal));
}

/** The size of the context after an event. */
export interface Size {
  event: string;
  at: number;
  tokens: number;
}

interface Sizes {
  items: Size[];
  /** Whether sizes were added since all were fetched. An event may have come late meanwhile. */
  isPieced: boolean;
}

/** The sizes that the session's own context has had, oldest first. */
export function useSizes(session: string): Live<Sizes> {
  return useLive<Sizes>(session, async (signal, previous, _, isInDoubt) => {
    const held = isInDoubt && previous?.isPieced ? undefined : previous;
    const from = held?.items.at(-1)?.at;
    const since = from === undefined ? undefined : new Date(from).toISOString();
    const { items } = await get("sessions/{session}/context", { session, since }, signal);
    const fresh = items.flatMap(({ event_id, ts, tokens }) =>
      tokens === null ? [] : { event: event_id, at: Date.parse(ts), tokens },
    );
    if (!held || from === undefined) return { items: fresh, isPieced: false };
    const earlier = held.items.filter((each) => each.at < from);
    const isSame = JSON.stringify(held.items.slice(earlier.length)) === JSON.stringify(fresh);
    return isSame ? held : { items: [...earlier, ...fresh], isPieced: true };
  });
}

interface Outputs {
  items: OutputRow[];
  last: number;
  /** Whether results were added since all were fetched. One of them may have replaced another. */
  isPieced: boolean;
}

export const callKey = (row: OutputRow) => `${row.session_key}/${row.call_id ?? row.event_id}`;

/** The largest outputs of a session and its subagents, the largest first. */
export function useOutputs(session: string, range: Span | null): Live<Outputs> {
  const [since, until] = range ? [range.start, range.end].map((time) => new Date(time).toISOString()) : [];
  return useLive<Outputs>([session, since, until].join(), async (signal, previous, _, isInDoubt) => {
    const held = isInDoubt && previous?.isPieced ? undefined : previous;
    const parameters = { session, since, until, after: held?.last, limit: MOST_OUTPUTS };
    const { items, last } = await get("sessions/{session}/outputs", parameters, signal);
    if (!held) return { items, last, isPieced: false };
    if (!items.length) return { ...held, last };
    const byCall = new Map([...held.items, ...items].map((row) => [callKey(row), row]));
    const largest = [...byCall.values()].sort((a, b) => b.bytes - a.bytes).slice(0, MOST_OUTPUTS);
    return { items: largest, last, isPieced: true };
  });
}
