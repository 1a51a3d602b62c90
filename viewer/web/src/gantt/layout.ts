// Where things go on the Gantt chart. Times are in milliseconds.

import type { Session, StateChange } from "../api/rows";
import { clock, day, dayAndClock, duration, minute } from "../common/format";
import { covering, overlaps, type Span } from "../common/span";
import { endOf, isOver } from "../timeline/filtering";

export interface Bar extends Span {
  id: string;
  session: Session;
  change: StateChange;
  ongoing: boolean;
}

export const HOUR_MS = 3600e3;
const SHORTEST_VIEW_MS = 10e3;
const LONGEST_FIT_MS = 24 * HOUR_MS;
const SHORTEST_REACH_MS = 5 * 60e3;
const OPEN_SHARE = 1 / 20; // A typical open session then has at least half of this share of the width.
const TICK_STEPS_S = [1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];
const DAY_S = 86_400;

export const extent = (session: Session, now: number): Span => ({
  start: Date.parse(session.started_at),
  end: endOf(session, now),
});

export const iso = (time: number) => new Date(time).toISOString();

export function percent(time: number, view: Span): number {
  return Math.min(100, Math.max(0, (100 * (time - view.start)) / (view.end - view.start)));
}

export function place({ start, end }: Span, view: Span) {
  return { left: `${percent(start, view)}%`, width: `${percent(end, view) - percent(start, view)}%` };
}

export function describe({ session, change, start, end, ongoing }: Bar): string {
  const length = end > start ? ` for ${duration((end - start) / 1000)}${ongoing ? " so far" : ""}` : "";
  const title = session.title ?? session.session_id;
  const about = [change.reason, title, session.harness, session.repository, session.branch].filter(Boolean);
  return `${session.agent}: ${change.state} at ${dayAndClock(start)}${length} · ${about.join(" · ")}`;
}

export function padded({ start, end }: Span): Span {
  const margin = Math.max((end - start) / 50, (SHORTEST_VIEW_MS - (end - start)) / 2);
  return { start: start - margin, end: end + margin };
}

/** The latest activity, as far back as leaves the open sessions wide enough to read. There must be a session. */
export function fitted(sessions: Session[], now: number): Span {
  const spans = sessions.map((each) => extent(each, now));
  const openLengths = spans.filter((_, index) => !isOver(sessions[index]!.state)).map(({ start, end }) => end - start);
  const typical = openLengths.sort((a, b) => a - b)[(openLengths.length - 1) >> 1] ?? Infinity;
  // The reach grows in steps, or the scale would change with every second that the sessions run.
  const doublings = Math.ceil(Math.log2(Math.max(1, typical / OPEN_SHARE / SHORTEST_REACH_MS)));
  const reach = Math.min(LONGEST_FIT_MS, SHORTEST_REACH_MS * 2 ** doublings);
  const { end } = covering(spans);
  const reached = covering(spans.filter((span) => span.end >= end - reach));
  return { start: Math.max(reached.start, end - reach), end };
}

/** Group by agent or by `nameOf`, the most recently active first. Sessions that overlap get lanes of their own. */
export function agentRows(
  sessions: Session[],
  now: number,
  nameOf = (session: Session) => session.agent,
): { agent: string; lanes: Session[][] }[] {
  const rows = new Map<string, { agent: string; lanes: Session[][]; end: number }>();
  for (const session of sessions.toSorted((a, b) => a.started_at.localeCompare(b.started_at))) {
    const { start, end } = extent(session, now);
    const agent = nameOf(session);
    const row = rows.get(agent) ?? { agent, lanes: [], end: 0 };
    const lane = row.lanes.find((each) => endOf(each.at(-1)!, now) <= start);
    if (lane) lane.push(session);
    else row.lanes.push([session]);
    rows.set(agent, { ...row, end: Math.max(row.end, Math.min(end, now)) });
  }
  return [...rows.values()].sort((a, b) => b.end - a.end || a.agent.localeCompare(b.agent));
}

/** A pause shorter than `finest` could not be seen, so the work on both sides of it becomes one bar. */
export function barsOf(session: Session, history: StateChange[], view: Span, finest: number, now: number): Bar[] {
  // A session that is known only from another tool's record has a length, but no events before its end.
  const isOnlyARecord = history[0] && isOver(history[0].state) && history[0].since > session.started_at;
  const run: StateChange = {
    session_key: session.key,
    state: "working",
    reason: "By its record",
    since: session.started_at,
  };
  const changes = isOnlyARecord ? [run, ...history] : history;
  const bars: Bar[] = [];
  const closedAt = session.open_until ? Date.parse(session.open_until) : Infinity;
  const startOf = (change: StateChange) => Math.min(Date.parse(change.since), closedAt);
  changes.forEach((change, index) => {
    const start = startOf(change);
    const next = changes[index + 1];
    const ongoing = !next && !isOver(change.state);
    const end = next ? startOf(next) : ongoing ? Math.max(start, now) : start;
    const last = bars.at(-1);
    if (!overlaps({ start, end }, view) || (next && change.state === "idle" && end - start < finest)) return;
    if (last?.change.state === change.state && start - last.end < finest) Object.assign(last, { end, ongoing, change });
    else bars.push({ id: `bar-${session.key}-${index}`, session, change, start, end, ongoing });
  });
  return bars;
}

/** Return round times in the reader's own zone. Their number is at most about `most`. */
export function ticks(view: Span, most: number): { at: number; label: string }[] {
  const least = (view.end - view.start) / 1000 / most;
  const step = TICK_STEPS_S.find((each) => each >= least) ?? Math.ceil(least / DAY_S) * DAY_S;
  const date = new Date(view.start);
  const found = new Map<number, string>(); // When daylight saving skips an hour, two ticks fall on the same time.
  let second = Math.floor((date.getHours() * 3600 + date.getMinutes() * 60 + date.getSeconds()) / step) * step;
  for (; ; second += step) {
    const at = new Date(date.getFullYear(), date.getMonth(), date.getDate(), 0, 0, second).getTime();
    if (!(at <= view.end)) return [...found].map(([at, label]) => ({ at, label }));
    if (at >= view.start) found.set(at, (second % DAY_S === 0 ? day : step < 60 ? clock : minute)(at));
  }
}
