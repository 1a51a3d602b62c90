// The chart's response to the pointer and the keys. The bars come as its children, so hovering does not redraw them.

import type { ComponentChildren, RefObject } from "preact";
import { useState } from "preact/hooks";
import { clock, day, dayAndClock } from "../common/format";
import { setQuery } from "../common/router";
import { covering, overlaps, type Span } from "../common/span";
import { describe, iso, percent, place, ticks, type Bar } from "./layout";
import { useBrush } from "./useBrush";

const TICK_PX = 90;
const LABEL_OVERHANG_PX = 16; // How much further than the plot's padding half of a tick's label can reach.

function choose(range: Span | null): void {
  if (!range) return setQuery({ since: "", until: "" });
  const wholeSecond = (seconds: number) => iso(seconds * 1000).replace(".000", "");
  setQuery({ since: wholeSecond(Math.floor(range.start / 1000)), until: wholeSecond(Math.ceil(range.end / 1000)) });
}

function readout({ start, end }: Span): string {
  return `${dayAndClock(start)} → ${day(start) === day(end) ? clock(end) : dayAndClock(end)}`;
}

/** Return the bar to which a key moves the focus. */
function neighbour(lanes: Bar[][], bar: Bar, key: string): Bar | undefined {
  const row = lanes.findIndex((lane) => lane.includes(bar));
  const lane = lanes[row]!;
  const distance = (other: Bar) => Math.max(other.start - bar.start, bar.start - other.end, 0);
  const nearest = (others?: Bar[]) => others?.toSorted((a, b) => distance(a) - distance(b))[0];
  return {
    ArrowLeft: lane[lane.indexOf(bar) - 1],
    ArrowRight: lane[lane.indexOf(bar) + 1],
    ArrowUp: nearest(lanes[row - 1]),
    ArrowDown: nearest(lanes[row + 1]),
    Home: lane[0],
    End: lane.at(-1),
  }[key];
}

interface Props {
  view: Span;
  range: Span | null;
  lanes: Bar[][];
  ruler: RefObject<HTMLDivElement | null>;
  width: number;
  now: number;
  children: ComponentChildren;
}

export function Plot({ view, lanes, ruler, width, now, children, ...props }: Props) {
  const [pointedId, setPointedId] = useState("");
  const find = (id: string) => (id ? lanes.flat().find((bar) => bar.id === id) : undefined);
  const point = ({ target }: Event) => setPointedId((target as Element).id);
  const pointed = find(pointedId);
  const brush = useBrush((clientX) => {
    const box = ruler.current!.getBoundingClientRect();
    return view.start + (view.end - view.start) * Math.min(1, Math.max(0, (clientX - box.left) / box.width));
  }, choose);
  const range = brush.draft ?? props.range;
  const overhang = (view.end - view.start) * Math.min(0.25, LABEL_OVERHANG_PX / width);
  const labelled = { start: view.start + overhang, end: view.end - overhang };

  const onKeyDown = (event: KeyboardEvent) => {
    const bar = find((event.target as Element).id);
    if (!bar || event.altKey || event.ctrlKey || event.metaKey) return;
    const next = neighbour(lanes, bar, event.key);
    if (next) document.getElementById(next.id)!.focus();
    else if (event.key === " ") choose(covering(event.shiftKey && range ? [range, bar] : [bar]));
    else if (event.key === "Escape") choose(null);
    else if (!event.key.startsWith("Arrow")) return;
    event.preventDefault();
  };

  return (
    <>
      <div
        class="plot"
        onKeyDown={onKeyDown}
        onFocusIn={point}
        onPointerOver={point}
        onPointerLeave={() => setPointedId("")}
        {...brush.handlers}
      >
        <div class="ruler" ref={ruler} aria-hidden="true">
          {ticks(labelled, Math.max(1, width / TICK_PX)).map(({ at, label }) => (
            <span key={at} style={{ left: `${percent(at, view)}%` }}>
              {label}
            </span>
          ))}
          {range && overlaps(range, view) && <div class="bracket" style={place(range, view)} />}
        </div>
        {children}
      </div>
      <footer>
        <span class="muted">
          {pointed
            ? describe(pointed.ongoing ? { ...pointed, end: now } : pointed)
            : `${readout(view)} · Drag to filter, double-click to clear.`}
        </span>
        <span class="range" aria-live={brush.draft ? "off" : "polite"}>
          {range && readout(range)}
        </span>
      </footer>
    </>
  );
}
