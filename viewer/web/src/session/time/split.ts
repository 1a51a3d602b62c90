// Split a session's time between the model, tools and people. Calls that ran side by side count once.

import type { Session } from "../../api/rows";
import type { Span } from "../../common/span";
import { AWAY_MS, isCallOrPermission, leadItem, type Entry, type Story, type Turn } from "../story/story";
import { isUnderWay, timingOf } from "../story/timing";
import { asksAPerson } from "../story/tools";

export const PHASES = { model: "Model", tools: "Tools", person: "Waiting for a person" };
export type Phase = keyof typeof PHASES;
/** Milliseconds by phase. `away` is idle time, which is not shown as a share. */
export type Split = Record<Phase | "away", number>;

export interface Segment extends Span {
  phase: keyof Split;
}

/** A call's run, or its wait for a person. */
export interface Activity extends Span {
  phase: Phase;
  entry: Entry;
}

export interface TimedTurn extends Span {
  turn: Turn;
  activities: Activity[];
  /** They cover the turn from its start to its end, and do not overlap. */
  segments: Segment[];
  totals: Split;
}

/** The calls of a turn, and their waits. What is still going on lasts until `end`. */
function activitiesOf(turn: Turn, end: number, story: Story, session: Session): Activity[] {
  const activities: Activity[] = [];
  const endOf = (span: Span) => (span.end === Infinity ? end : span.end);
  for (const entry of turn.entries) {
    if (!isCallOrPermission(entry)) continue;
    const { wait, run } = timingOf(entry, story, session);
    if (wait && endOf(wait) > wait.start)
      activities.push({ start: wait.start, end: endOf(wait), phase: "person", entry });
    const phase = asksAPerson(leadItem(entry).tool) ? "person" : "tools";
    if (run) activities.push({ start: run.start, end: endOf(run), phase, entry });
  }
  return activities;
}

/** A wait takes precedence over a call. Time that neither covers is the model's, unless it is a long silence. */
function segmentsOf(turn: Turn, end: number, activities: Activity[]): Segment[] {
  // Each entry ends a silence. Only a long turn can hold a long silence, so a short one needs no edges for them.
  const entries = end - turn.start > AWAY_MS ? turn.entries : [];
  const edges = entries.map((entry) => ({ time: entry.start, phase: "model", change: 0 }));
  for (const { start, end, phase } of activities)
    edges.push({ time: start, phase, change: 1 }, { time: end, phase, change: -1 });
  edges.push({ time: end, phase: "model", change: 0 });
  const segments: Segment[] = [];
  let reached = turn.start;
  let openWaits = 0;
  let openRuns = 0;
  for (const edge of edges.sort((a, b) => a.time - b.time)) {
    const time = Math.min(edge.time, end);
    if (time > reached) {
      const phase = openWaits ? "person" : openRuns ? "tools" : time - reached > AWAY_MS ? "away" : "model";
      if (segments.at(-1)?.phase === phase) segments.at(-1)!.end = time;
      else segments.push({ phase, start: reached, end: time });
      reached = time;
    }
    if (edge.phase === "person") openWaits += edge.change;
    if (edge.phase === "tools") openRuns += edge.change;
  }
  return segments;
}

export function timeTurn(turn: Turn, story: Story, session: Session, now: number): TimedTurn {
  const end = isUnderWay(turn, story, session) ? Math.max(now, turn.end) : turn.end;
  const activities = activitiesOf(turn, end, story, session);
  const segments = segmentsOf(turn, end, activities);
  return { turn, start: turn.start, end, activities, segments, totals: totalsOf(segments, null) };
}

/** The pause before each turn. It counts as waiting for a person if a prompt ends it within `AWAY_MS`. */
function pauses(turns: Turn[]): Segment[] {
  return turns.slice(1).map((turn, index) => {
    const start = turns[index]!.end;
    const end = turn.start;
    const first = turn.entries[0];
    return {
      start,
      end,
      phase: first && leadItem(first).kind === "prompt" && end - start <= AWAY_MS ? "person" : "away",
    };
  });
}

function totalsOf(segments: Segment[], range: Span | null): Split {
  const totals = { model: 0, tools: 0, person: 0, away: 0 };
  for (const { phase, start, end } of segments)
    totals[phase] += Math.max(0, Math.min(end, range?.end ?? end) - Math.max(start, range?.start ?? start));
  return totals;
}

/** The split of these turns, and of the pauses between all of the story's, within a range. */
export function split(story: Story, turns: TimedTurn[], range: Span | null): Split {
  const totals = totalsOf(pauses(story.turns), range);
  for (const turn of turns) {
    const inRange =
      range && (turn.start < range.start || turn.end > range.end) ? totalsOf(turn.segments, range) : turn.totals;
    for (const phase of Object.keys(inRange) as (keyof Split)[]) totals[phase] += inRange[phase];
  }
  return totals;
}
