// Split a session's time between the model, tools and people. Calls that ran side by side count once.

import type { Session } from "../../api/rows";
import { covering, type Span } from "../../common/span";
import { isAutomatic } from "../story/decisions";
import {
  AWAY_MS,
  CLOCK_SLACK_MS,
  consistsOf,
  isCallOrPermission,
  isOwnCommand,
  leadItem,
  startOf,
} from "../story/story";
import type { Entry, Story, Turn } from "../story/story";
import { isUnderWay, timingOf } from "../story/timing";
import { asksAPerson } from "../story/tools";
import { cover, totalsOf, type Segment, type Split, type Work } from "./segments";

/** A call's run, its wait for a person, or the run of a person's own command. */
export interface Activity extends Work {
  entry: Entry;
}

export interface TimedTurn extends Span {
  turn: Turn;
  activities: Activity[];
  /** They cover the turn from its start to its end, and do not overlap. */
  segments: Segment[];
  totals: Split;
}

/** A call that a person refused never ran, so the silence before the refusal was theirs, though nothing timed it. */
function untimedRefusal(entry: Entry, turn: Turn): Span | undefined {
  const { call, decision } = entry;
  if (!call || decision?.status !== "denied" || decision.duration !== null || isAutomatic(entry)) return undefined;
  const start = turn.entries
    .flatMap((each) => (each === entry ? [] : each.items))
    .reduce((latest, { ts }) => (ts < decision.ts ? Math.max(latest, ts) : latest), call.ts);
  return decision.ts - start > CLOCK_SLACK_MS ? { start, end: decision.ts } : undefined;
}

/** The calls of a turn, and their waits. What is still going on lasts until `end`. */
function activitiesOf(turn: Turn, end: number, story: Story, session: Session): Activity[] {
  const activities: Activity[] = [];
  const endOf = (span: Span) => (span.end === Infinity ? end : span.end);
  for (const entry of turn.entries) {
    const item = leadItem(entry);
    if (isOwnCommand(item) && item.duration && item.ts <= end)
      activities.push({ start: startOf(item), end: item.ts, phase: "tools", entry });
    if (!isCallOrPermission(entry)) continue;
    const timing = timingOf(entry, story, session);
    const wait = timing.wait && timing.wait.end > timing.wait.start ? timing.wait : untimedRefusal(entry, turn);
    const parts: Activity[] = [];
    if (wait) parts.push({ start: wait.start, end: endOf(wait), phase: "person", entry });
    if (timing.run) parts.push({ start: timing.run.start, end: endOf(timing.run), phase: "tools", entry });
    // A question's run and its wait for permission are the same wait for an answer.
    if (parts.length && asksAPerson(item.tool)) activities.push({ ...covering(parts), phase: "person", entry });
    else activities.push(...parts);
  }
  return activities;
}

/** Time that no wait or call covers is the model's, unless it is a long silence or the turn only ran a command. */
function segmentsOf(turn: Turn, end: number, activities: Activity[]): Segment[] {
  // Each entry ends a silence. Only a long turn can hold a long silence, so a short one needs no cuts.
  const cuts = end - turn.start > AWAY_MS ? turn.entries.map((entry) => entry.start) : [];
  const rest = consistsOf(turn, "command") ? "tools" : "model";
  return cover({ start: turn.start, end }, activities, cuts, ({ start, end }) =>
    end - start > AWAY_MS ? "away" : rest,
  );
}

export function timeTurn(turn: Turn, story: Story, session: Session, now: number): TimedTurn {
  const end = isUnderWay(turn, story, session) ? Math.max(now, turn.end) : turn.end;
  const activities = activitiesOf(turn, end, story, session);
  const segments = segmentsOf(turn, end, activities);
  return { turn, start: turn.start, end, activities, segments, totals: totalsOf(segments, null) };
}

/** The split of all of a story's turns and pauses, within a range. Where recorded turns overlap, the first counts. */
export function split(turns: TimedTurn[], pauses: Segment[], range: Span | null): Split {
  const totals = totalsOf(pauses, range);
  turns.forEach((turn, index) => {
    const start = Math.max(range?.start ?? -Infinity, turns[index - 1]?.end ?? -Infinity);
    const end = range?.end ?? Infinity;
    if (turn.end < start || turn.start > end) return;
    const counted = turn.start < start || turn.end > end ? totalsOf(turn.segments, { start, end }) : turn.totals;
    for (const phase of Object.keys(counted) as (keyof Split)[]) totals[phase] += counted[phase];
  });
  return totals;
}
