// A session's time as a length. Long idle gaps are folded, each to the same short length.

import { useMemo } from "preact/hooks";
import type { Session } from "../../api/rows";
import { clock, day } from "../../common/format";
import { useNow } from "../../common/rerender";
import type { Span } from "../../common/span";
import { startOf, isBusy, type Story } from "../story/story";
import { countWhile } from "../../common/sorting";

const SHORTEST_FOLDED_MS = 10 * 60_000;
const SHORTEST_SESSION_MS = 1000;
const SHARE_OF_A_FOLD = 0.045;
const SHARE_OF_ALL_FOLDS = 0.3;
// The duration of an event of these kinds is work, so it is never folded.
const WORK = new Set(["tool_result", "command", "compaction", "usage"]);
const STEPS_S = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];
const DAY_MS = 86_400_000;
const LABEL_PX = 70;

interface Extent extends Span {
  gaps: Span[];
}

const extents = new WeakMap<Story, Extent>();

function extentOf({ items }: Story): Extent {
  const gaps: Span[] = [];
  let start = items[0]!.ts;
  let end = start;
  for (const item of items) {
    const from = WORK.has(item.kind) ? startOf(item) : item.ts;
    while (gaps.length && gaps.at(-1)!.end > from) end = gaps.pop()!.start;
    if (from - end >= SHORTEST_FOLDED_MS) gaps.push({ start: end, end: from });
    start = Math.min(start, from);
    end = item.ts;
  }
  return { start, end, gaps };
}

/** A place on the scale runs from 0 to `length`. Outside folds it moves by one for each millisecond. */
export class Scale {
  readonly folds: Span[];
  readonly length: number;
  private readonly times: number[];
  private readonly places = [0];

  /** For a session that is still at work, the scale reaches to `now`. */
  constructor(story: Story, now: number) {
    const extent = extents.get(story) ?? extentOf(story);
    extents.set(story, extent);
    const { start } = extent;
    const end = Math.max(extent.end, now, start + SHORTEST_SESSION_MS);
    const gaps = end - extent.end < SHORTEST_FOLDED_MS ? extent.gaps : [...extent.gaps, { start: extent.end, end }];
    const active = gaps.reduce((left, gap) => left - (gap.end - gap.start), end - start);
    const folded = Math.max(active, SHORTEST_SESSION_MS) * Math.min(SHARE_OF_A_FOLD, SHARE_OF_ALL_FOLDS / gaps.length);
    this.folds = gaps.filter((gap) => gap.end - gap.start > 2 * folded);
    this.times = [start, ...this.folds.flatMap((fold) => [fold.start, fold.end]), end];
    for (let at = 1; at < this.times.length; at++)
      this.places.push(this.places[at - 1]! + (at % 2 ? this.times[at]! - this.times[at - 1]! : folded));
    this.length = this.places.at(-1)!;
  }

  placeOf = (time: number) => interpolate(time, this.times, this.places);
  timeAt = (place: number) => interpolate(place, this.places, this.times);

  /** Round times to label between two places, in the reader's zone, when those are `width` pixels apart. */
  ticks(from: number, to: number, width: number): { time: number; label: string }[] {
    const least = ((to - from) / width) * LABEL_PX * 1.3;
    const step = STEPS_S.map((each) => each * 1000).find((each) => each >= least) ?? Math.ceil(least / DAY_MS) * DAY_MS;
    const ticks: { time: number; label: string }[] = [];
    let nextFreePlace = -Infinity;
    let lastDay = day(this.times[0]!);
    for (let at = 0; at < this.times.length; at += 2) {
      const start = Math.max(this.times[at]!, this.timeAt(from));
      const end = Math.min(this.times[at + 1]!, this.timeAt(to));
      const zone = new Date(start).getTimezoneOffset() * 60_000;
      const round = Math.ceil((start - zone) / step) * step + zone;
      for (let time = round <= end ? round : start; time <= end; time += step) {
        if (this.placeOf(time) < nextFreePlace) continue;
        const date = day(time);
        const tenths = step < 1000 ? `.${Math.floor((time % 1000) / 100)}` : "";
        const label = `${date === lastDay ? "" : `${date}, `}${clock(time)}${tenths}`;
        ticks.push({ time, label });
        nextFreePlace = this.placeOf(time) + (least / 1.3) * (label.length / 8);
        lastDay = date;
      }
    }
    return ticks;
  }
}

/** Map a value from one rising list of points to another. It stops at the ends. */
function interpolate(value: number, from: number[], to: number[]): number {
  const next = countWhile(from.length, (at) => from[at]! <= value);
  if (next === 0 || next === from.length) return to[next && next - 1]!;
  return to[next - 1]! + ((value - from[next - 1]!) / (from[next]! - from[next - 1]!)) * (to[next]! - to[next - 1]!);
}

/** The session's scale. While it is at work, `now` moves each second and the scale grows; otherwise `now` is 0. */
export function useScale(story: Story, session: Session): { scale: Scale; now: number } {
  const second = Math.ceil(useNow() / 1000);
  const now = isBusy(session) ? second * 1000 : 0;
  return { scale: useMemo(() => new Scale(story, now), [story, now]), now };
}
