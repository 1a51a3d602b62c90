// Give each moment of a period to one phase, however many things went on in it.

import type { Span } from "../../common/span";

export const PHASES = { model: "Model", tools: "Tools", person: "Waiting for a person" };
export type Phase = keyof typeof PHASES;
/** Milliseconds by phase. `away` is idle time, which is not shown as a share. */
export type Split = Record<Phase | "away", number>;

export interface Segment extends Span {
  phase: keyof Split;
}

/** A period in which something is known to have gone on. Several may overlap. */
export interface Work extends Span {
  phase: Phase;
}

const PRECEDENCE: Phase[] = ["person", "tools", "model"];

/** Cover a period with segments that do not overlap. A silence is what no work covers, and each of `cuts` ends one. */
export function cover(whole: Span, work: Work[], cuts: number[], phaseOf: (silence: Span) => keyof Split): Segment[] {
  const edges = [...cuts, whole.end].map((time) => ({ time, phase: "model" as Phase, change: 0 }));
  for (const { start, end, phase } of work)
    edges.push({ time: start, phase, change: 1 }, { time: end, phase, change: -1 });
  const segments: Segment[] = [];
  const open = { model: 0, tools: 0, person: 0 };
  let start = whole.start;
  for (const edge of edges.sort((a, b) => a.time - b.time)) {
    const end = Math.min(edge.time, whole.end);
    if (end > start) {
      const phase = PRECEDENCE.find((each) => open[each]) ?? phaseOf({ start, end });
      if (segments.at(-1)?.phase === phase) segments.at(-1)!.end = end;
      else segments.push({ phase, start, end });
      start = end;
    }
    open[edge.phase] += edge.change;
  }
  return segments;
}

export function totalsOf(segments: Segment[], range: Span | null): Split {
  const totals = { model: 0, tools: 0, person: 0, away: 0 };
  for (const { phase, start, end } of segments)
    totals[phase] += Math.max(0, Math.min(end, range?.end ?? end) - Math.max(start, range?.start ?? start));
  return totals;
}

/** Whole percentages that add up to 100, unless every amount is zero. The largest remainders are rounded up. */
export function percentages(amounts: number[]): number[] {
  const whole = amounts.reduce((sum, amount) => sum + amount, 0);
  if (!whole) return amounts;
  const exact = amounts.map((amount) => (100 * amount) / whole);
  const rounded = exact.map(Math.floor);
  const missing = rounded.reduce((rest, each) => rest - each, 100);
  const byRemainder = [...exact.keys()].sort((a, b) => (exact[b]! % 1) - (exact[a]! % 1));
  for (const index of byRemainder.slice(0, missing)) rounded[index]!++;
  return rounded;
}
