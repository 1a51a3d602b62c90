// The size of the session's own context at each response, on the strip's scale of time, with its compactions.

import { useMemo, useState } from "preact/hooks";
import { clock, compact, day, dayAndMinute, plural } from "../../common/format";
import { countWhile } from "../../common/sorting";
import { overlaps, type Span } from "../../common/span";
import type { Reading } from "../reading";
import { leadItem, type Story } from "../story/story";
import { Scale } from "../strip/scale";
import type { Size } from "./fetching";

const WIDTH = 1000;
const HEIGHT = 100;
const HEADROOM = 1.08;
const MOST_COMPACTION_BUTTONS = 40; // More would cover the chart, so they are drawn as lines only.
const KEY_STEPS: Record<string, number> = {
  ArrowLeft: -1,
  ArrowDown: -1,
  ArrowRight: 1,
  ArrowUp: 1,
  PageDown: -20,
  PageUp: 20,
  Home: -Infinity,
  End: Infinity,
};

/** `x` and `y` are in the drawing's units. */
interface Point extends Size {
  x: number;
  y: number;
}

function plot(sizes: Size[], story: Story, range: Span | null) {
  const scale = new Scale(story, 0);
  const from = range ? scale.placeOf(range.start) : 0;
  const to = range ? scale.placeOf(range.end) : scale.length;
  const xOf = (time: number) => (WIDTH * (scale.placeOf(time) - from)) / (to - from || 1);
  const peak = sizes.reduce((most, each) => Math.max(most, each.tokens), 0);
  const points = sizes.map((size): Point => ({
    ...size,
    x: xOf(size.at),
    y: HEIGHT * (1 - size.tokens / (peak * HEADROOM)),
  }));
  const steps = points.map(({ x, y }) => `H${x.toFixed(1)}V${y.toFixed(1)}`).join("");
  const compactions = story.entries
    .filter((entry) => leadItem(entry).kind === "compaction" && (!range || overlaps(entry, range)))
    .map((entry) => ({ entry, x: xOf(entry.start) }));
  const outline = `M${points[0]!.x} ${HEIGHT}${steps}H${WIDTH}`;
  return { points, peak, compactions, outline, start: scale.timeAt(from), end: scale.timeAt(to) };
}

function nearest(points: Point[], x: number): number {
  const next = countWhile(points.length - 1, (at) => points[at]!.x < x);
  return next && x - points[next - 1]!.x < points[next]!.x - x ? next - 1 : next;
}

const across = (x: number) => `${(100 * x) / WIDTH}%`;

/** There must be at least one size. `window` is the most that the context can hold, if the harness says. */
export function ContextChart(props: { story: Story; sizes: Size[]; window: number | null; reading: Reading }) {
  const { story, sizes, reading } = props;
  const { points, peak, compactions, outline, start, end } = useMemo(
    () => plot(sizes, story, reading.range),
    [sizes, story, reading.range],
  );
  const [chosen, choose] = useState(Infinity);
  const index = Math.min(chosen, points.length - 1);
  const point = points[index]!;
  const timeOf = day(start) === day(end) ? clock : dayAndMinute;
  const caption = `${point.tokens.toLocaleString("en")} tokens at ${timeOf(point.at)}`;

  const goTo = (at: number) => reading.seek({ event: points[at]!.event, at: points[at]!.at });
  const pointedAt = (event: MouseEvent) => {
    const { left, width } = (event.currentTarget as Element).getBoundingClientRect();
    return nearest(points, (WIDTH * (event.clientX - left)) / width);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const step = KEY_STEPS[event.key];
    if (step) choose(Math.max(0, index + step));
    else if (event.key === "Enter" || event.key === " ") goTo(index);
    else return;
    event.preventDefault();
    event.stopPropagation();
  };

  return (
    <figure class="context-chart">
      <figcaption>
        <h3>Context</h3>
        <span>{caption}</span>
      </figcaption>
      <div class="frame">
        <div
          class="plot"
          role="slider"
          tabIndex={0}
          aria-label="The context at each response. Enter goes to it."
          aria-valuemin={1}
          aria-valuemax={points.length}
          aria-valuenow={index + 1}
          aria-valuetext={caption}
          onKeyDown={onKeyDown}
          onPointerMove={(event) => choose(pointedAt(event))}
          onPointerLeave={(event) => event.pointerType === "mouse" && choose(Infinity)}
          onClick={(event) => {
            choose(pointedAt(event));
            goTo(pointedAt(event));
          }}
        >
          <svg viewBox={`0 0 ${WIDTH} ${HEIGHT}`} preserveAspectRatio="none" aria-hidden="true">
            <path class="area" d={`${outline}V${HEIGHT}`} />
            <path class="edge" d={outline} />
            <path class="cuts" d={compactions.map(({ x }) => `M${x} 0V${HEIGHT}`).join("")} />
          </svg>
          <span class="dot" style={{ left: across(point.x), top: `${(100 * point.y) / HEIGHT}%` }} />
        </div>
        {compactions.length <= MOST_COMPACTION_BUTTONS &&
          compactions.map(({ entry, x }) => (
            <button
              type="button"
              style={{ left: across(x) }}
              title={`Compaction at ${timeOf(entry.start)}`}
              aria-label={`Compaction at ${timeOf(entry.start)}`}
              onClick={() => reading.reveal(entry)}
            >
              ◆
            </button>
          ))}
      </div>
      <p class="axis">
        <time>{timeOf(start)}</time>
        <span>
          Peak {compact(peak)}
          {props.window && ` · window ${compact(props.window)}`}
          {compactions.length > 0 && ` · ${plural(compactions.length, "compaction")}`}
        </span>
        <time>{timeOf(end)}</time>
      </p>
    </figure>
  );
}
