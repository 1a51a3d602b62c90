// The rows of one turn in the waterfall: its model calls, waits, tools and subagents, in the order of their start.

import type { Session } from "../../api/rows";
import { lifetime } from "../story/rows";
import { began, type Entry, type Span } from "../story/story";
import type { Phase, TimedTurn } from "./split";

const SHORTEST_MODEL_CALL_MS = 20;

export interface Step extends Span {
  key: string;
  of: TimedTurn;
  phase: Phase;
  entry?: Entry;
  subagent?: Session;
}

/** Where the harness timed every request those are the calls. Otherwise they are the model's stretches. */
function modelCalls({ turn, stretches }: TimedTurn): (Span & { entry?: Entry })[] {
  const usage = turn.entries.flatMap((entry) =>
    entry.items.filter((item) => item.kind === "usage").map((item) => ({ item, entry })),
  );
  if (usage.length && usage.every(({ item }) => item.took !== null))
    return usage.map(({ item, entry }) => ({ start: began(item), end: item.ts, entry }));
  return stretches
    .filter(({ phase, start, end }) => phase === "model" && end - start >= SHORTEST_MODEL_CALL_MS)
    .map(({ start, end }) => ({ start, end, entry: turn.entries.find((entry) => entry.start > start) }));
}

export function stepsOf(of: TimedTurn, subagents: Session[]): Step[] {
  const steps = [
    ...modelCalls(of).map((call) => ({ ...call, phase: "model" as const })),
    ...of.activities.map((activity) => ({ ...activity, phase: activity.phase as Phase })),
    ...subagents.map((subagent) => ({ ...lifetime(subagent), phase: "tools" as const, subagent })),
  ];
  return steps
    .sort((a, b) => a.start - b.start)
    .map((step, index) => ({ ...step, of, key: `${of.turn.number}.${index}` }));
}
