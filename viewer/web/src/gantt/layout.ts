// Where things go on the Gantt chart. Times are in milliseconds.

import type { Session, StateChange } from "../api/rows";
import { clock, day, dayAndClock, duration, minute } from "../common/format";
import { endOf, isOver } from "../timeline/selection";

export interface Span {
  from: number;
  to: number;
}

export interface Bar extends Span {
  id: string;
  session: Session;
  phase: StateChange;
  ongoing: boolean;
}

export const HOUR = 3600e3;
const SHORTEST_VIEW = 10e3;
const TICK_STEPS_S = [1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];
const DAY_S = 86_400;

export const extent = (session: Session, now: number): Span => ({
  from: Date.parse(session.started_at),
  to: endOf(session, now),
});
export const overlap = (a: Span, b: Span) => a.from <= b.to && b.from <= a.to;

export const iso = (time: number) => new Date(time).toISOString();

export function percent(time: number, view: Span): number {
  return Math.min(100, Math.max(0, (100 * (time - view.from)) / (view.to - view.from)));
}

export function place({ from, to }: Span, view: Span) {
  return { left: `${percent(from, view)}%`, width: `${percent(to, view) - percent(from, view)}%` };
}

export function describe({ session, phase, from, to, ongoing }: Bar): string {
  const length = to > from ? ` for ${duration((to - from) / 1000)}${ongoing ? " so far" : ""}` : "";
  const title = session.title ?? session.session_id;
  return `${session.agent}: ${phase.state} at ${dayAndClock(from)}${length} · ${phase.reason} · ${title} · ${session.harness}`;
}

export function hull(spans: Span[]): Span {
  return spans.reduce((all, each) => ({ from: Math.min(all.from, each.from), to: Math.max(all.to, each.to) }));
}

export function padded({ from, to }: Span): Span {
  const margin = Math.max((to - from) / 50, (SHORTEST_VIEW - (to - from)) / 2);
  return { from: from - margin, to: to + margin };
}

/** Group by agent, the latest at work first. Sessions of one agent that overlap get lanes of their own. */
export function agentRows(sessions: Session[], now: number): { agent: string; lanes: Session[][] }[] {
  const rows = new Map<string, { agent: string; lanes: Session[][]; end: number }>();
  for (const session of sessions.toSorted((a, b) => a.started_at.localeCompare(b.started_at))) {
    const { from, to } = extent(session, now);
    const row = rows.get(session.agent) ?? { agent: session.agent, lanes: [], end: 0 };
    const lane = row.lanes.find((each) => endOf(each.at(-1)!, now) <= from);
    if (lane) lane.push(session);
    else row.lanes.push([session]);
    rows.set(session.agent, { ...row, end: Math.max(row.end, Math.min(to, now)) });
  }
  return [...rows.values()].sort((a, b) => b.end - a.end || a.agent.localeCompare(b.agent));
}

/** A pause shorter than `finest` could not be seen, so the work on both sides of it becomes one bar. */
export function barsOf(session: Session, history: StateChange[], view: Span, finest: number, now: number): Bar[] {
  // A session that is known only from another tool's record has a length, but no events before its end.
  const recorded = history[0] && isOver(history[0].state) && history[0].since > session.started_at;
  const run: StateChange = {
    session_key: session.key,
    state: "working",
    reason: "By its record",
    since: session.started_at,
  };
  const phases = recorded ? [run, ...history] : history;
  const bars: Bar[] = [];
  const end = session.open_until ? Date.parse(session.open_until) : Infinity;
  const startOf = (phase: StateChange) => Math.min(Date.parse(phase.since), end);
  phases.forEach((phase, index) => {
    const from = startOf(phase);
    const next = phases[index + 1];
    const ongoing = !next && !isOver(phase.state);
    const to = next ? startOf(next) : ongoing ? Math.max(from, now) : from;
    const last = bars.at(-1);
    if (!overlap({ from, to }, view) || (next && phase.state === "idle" && to - from < finest)) return;
    if (last?.phase.state === phase.state && from - last.to < finest) Object.assign(last, { to, ongoing, phase });
    else bars.push({ id: `bar-${session.key}-${index}`, session, phase, from, to, ongoing });
  });
  return bars;
}

/** Return at most about `most` round times of the reader's own zone. */
export function ticks(view: Span, most: number): { at: number; label: string }[] {
  const least = (view.to - view.from) / 1000 / most;
  const step = TICK_STEPS_S.find((each) => each >= least) ?? Math.ceil(least / DAY_S) * DAY_S;
  const start = new Date(view.from);
  const found = new Map<number, string>(); // By time, since the hour that a clock skips gives the next one again.
  let second = Math.floor((start.getHours() * 3600 + start.getMinutes() * 60 + start.getSeconds()) / step) * step;
  for (; ; second += step) {
    const at = new Date(start.getFullYear(), start.getMonth(), start.getDate(), 0, 0, second).getTime();
    if (!(at <= view.to)) return [...found].map(([at, label]) => ({ at, label }));
    if (at >= view.from) found.set(at, (second % DAY_S === 0 ? day : step < 60 ? clock : minute)(at));
  }
}
