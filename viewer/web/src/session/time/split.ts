// Who had each moment of a session. Calls that ran side by side count once.

import type { Session } from "../../api/rows";
import {
  AWAY_MS,
  hasParts,
  isBusy,
  lead,
  progress,
  ran,
  waited,
  type Entry,
  type Span,
  type Story,
  type Turn,
} from "../story/story";
import { asksAPerson } from "../story/tools";

export const PHASES = { model: "Model", tools: "Tools", person: "Waiting for a person" };
export type Phase = keyof typeof PHASES;
export type Split = Record<Phase | "away", number>;

export interface Stretch extends Span {
  phase: keyof Split;
}

export interface Activity extends Stretch {
  entry: Entry;
}

export interface TimedTurn extends Span {
  turn: Turn;
  activities: Activity[];
  stretches: Stretch[];
  totals: Split;
}

/** The calls of a turn, and their waits. What is still going on lasts until `end`. */
function activitiesOf(turn: Turn, end: number, story: Story, session: Session): Activity[] {
  const activities: Activity[] = [];
  for (const entry of turn.entries) {
    if (!hasParts(entry)) continue;
    const doing = progress(entry, story, session);
    const wait = doing === "asking" ? { start: entry.request!.ts, end } : waited(entry);
    const run = doing === "running" ? { start: (entry.decision ?? entry.call!).ts, end } : ran(entry);
    if (wait && wait.end > wait.start) activities.push({ start: wait.start, end: wait.end, phase: "person", entry });
    if (run)
      activities.push({
        start: run.start,
        end: run.end,
        phase: asksAPerson(lead(entry).tool) ? "person" : "tools",
        entry,
      });
  }
  return activities;
}

/** A wait outranks a call, and what neither covers is the model's, unless it is a long silence. */
function stretchesOf(turn: Turn, end: number, activities: Activity[]): Stretch[] {
  const silences = end - turn.start > AWAY_MS ? turn.entries : []; // Only a long turn can hold a long one.
  const edges = silences.map((entry) => ({ time: entry.start, phase: "model", change: 0 }));
  for (const { start, end, phase } of activities)
    edges.push({ time: start, phase, change: 1 }, { time: end, phase, change: -1 });
  edges.push({ time: end, phase: "model", change: 0 });
  const stretches: Stretch[] = [];
  let [reached, people, tools] = [turn.start, 0, 0];
  for (const edge of edges.sort((a, b) => a.time - b.time)) {
    const time = Math.min(edge.time, end);
    if (time > reached) {
      const phase = people ? "person" : tools ? "tools" : time - reached > AWAY_MS ? "away" : "model";
      if (stretches.at(-1)?.phase === phase) stretches.at(-1)!.end = time;
      else stretches.push({ phase, start: reached, end: time });
      reached = time;
    }
    if (edge.phase === "person") people += edge.change;
    if (edge.phase === "tools") tools += edge.change;
  }
  return stretches;
}

export function timed(turn: Turn, story: Story, session: Session, now: number): TimedTurn {
  const going = isBusy(session) && !turn.closing && turn === story.turns.at(-1);
  const end = going ? Math.max(now, turn.end) : turn.end;
  const activities = activitiesOf(turn, end, story, session);
  const stretches = stretchesOf(turn, end, activities);
  return { turn, start: turn.start, end, activities, stretches, totals: added(stretches, null) };
}

/** The pause before each turn. It is a person's if a prompt ends it in good time. */
function pauses(turns: Turn[]): Stretch[] {
  return turns.slice(1).map((turn, index) => {
    const [start, end, first] = [turns[index]!.end, turn.start, turn.entries[0]];
    return { start, end, phase: first && lead(first).kind === "prompt" && end - start <= AWAY_MS ? "person" : "away" };
  });
}

function added(stretches: Stretch[], range: Span | null): Split {
  const totals = { model: 0, tools: 0, person: 0, away: 0 };
  for (const { phase, start, end } of stretches)
    totals[phase] += Math.max(0, Math.min(end, range?.end ?? end) - Math.max(start, range?.start ?? start));
  return totals;
}

/** The split of these turns, and of the pauses between all of the story's, within a range. */
export function split(story: Story, turns: TimedTurn[], range: Span | null): Split {
  const totals = added(pauses(story.turns), range);
  for (const turn of turns) {
    const own =
      range && (turn.start < range.start || turn.end > range.end) ? added(turn.stretches, range) : turn.totals;
    for (const phase of Object.keys(own) as (keyof Split)[]) totals[phase] += own[phase];
  }
  return totals;
}
