// The rows of one turn in the waterfall: its model calls, waits, tools and subagents, in the order of their start.

import type { Session } from "../../api/rows";
import type { Item } from "../story/outline";
import { lifetime } from "../story/rows";
import type { Span } from "../../common/span";
import { startOf, type Entry } from "../story/story";
import type { Phase } from "./segments";
import type { TimedTurn } from "./split";

const SHORTEST_MODEL_CALL_MS = 20;

export interface Step extends Span {
  key: string;
  timed: TimedTurn;
  phase: Phase;
  entry?: Entry;
  subagent?: Session;
}

/** These are the harness's requests if it timed every one. Otherwise they are the model's segments of the turn. */
function modelCalls({ turn, segments, end }: TimedTurn): (Span & { entry?: Entry })[] {
  const isOwnRequest = (item: Item) => item.kind === "usage" && startOf(item) <= end; // A later one is a compaction's.
  const usage = turn.entries.flatMap((entry) => entry.items.filter(isOwnRequest).map((item) => ({ item, entry })));
  if (usage.length && usage.every(({ item }) => item.duration !== null))
    return usage.map(({ item, entry }) => ({ start: startOf(item), end: item.ts, entry }));
  return segments
    .filter(({ phase, start, end }) => phase === "model" && end - start >= SHORTEST_MODEL_CALL_MS)
    .map(({ start, end }) => ({ start, end, entry: turn.entries.find((entry) => entry.start > start) }));
}

export function stepsOf(timed: TimedTurn, subagents: Session[]): Step[] {
  const steps = [
    ...modelCalls(timed).map((call) => ({ ...call, phase: "model" as const })),
    ...timed.activities,
    ...subagents.map((subagent) => ({ ...lifetime(subagent), phase: "tools" as const, subagent })),
  ];
  return steps
    .sort((a, b) => a.start - b.start)
    .map((step, index) => ({ ...step, timed, key: `${timed.turn.number}.${index}` }));
}
