// What the pointer does on the strip: hover, click, drag a range or one of its edges, pan and zoom.

import type { TargetedMouseEvent, TargetedPointerEvent, TargetedWheelEvent } from "preact";
import { useRef, useState } from "preact/hooks";
import { between, type Reading } from "../reading";
import type { Span } from "../../common/span";
import { glyphAt, type Placed } from "./glyphs";
import type { View } from "./view";

const CLICK_RADIUS_MS = 120_000; // A click chooses this much time on either side of it.
const SECOND_CLICK_MS = 250; // Most double-clicks are over by then, and so never move the transcript at all.
const DRAG_PX = 4;
const HANDLE_PX = 5;
const WHEEL_PX_TO_DOUBLE = 240;
const PX_PER_WHEEL_LINE = 30;

export interface Hover {
  box: Placed;
  /** Where its card goes on the screen. */
  x: number;
  y: number;
}

export function useGestures(view: View, placed: Map<string, Placed[]>, reading: Reading) {
  const [hover, setHover] = useState<Hover | null>(null);
  const [draft, setDraft] = useState<Span | null>(null);
  const press = useRef<{ x: number; anchor: number; panning: boolean; dragged: boolean } | null>(null);
  const click = useRef({ wanted: false, timer: 0, clear: () => {} }).current;

  const pointOf = (event: TargetedMouseEvent<HTMLElement>) => {
    const { left, top, bottom } = event.currentTarget.getBoundingClientRect();
    return { x: event.clientX - left, y: event.clientY - top, bottom };
  };

  const onMarker = (event: Event) => !!(event.target as Element).closest("button");
  /** The range's other end, if the pointer is on one of its edges. */
  const oppositeEdge = (x: number) => {
    const { range } = reading;
    const near = (time: number) => Math.abs(view.x(time) - x) <= HANDLE_PX;
    return range && (near(range.end) ? range.start : near(range.start) ? range.end : null);
  };
  const stop = () => {
    press.current = null;
    setDraft(null);
  };

  const handlers = {
    onPointerDown: (event: TargetedPointerEvent<HTMLElement>) => {
      click.wanted = false;
      clearTimeout(click.timer);
      if (event.button > 1 || onMarker(event)) return;
      const { x } = pointOf(event);
      const panning = event.button === 1 || event.shiftKey;
      press.current = { x, anchor: oppositeEdge(x) ?? view.timeAt(x), panning, dragged: false };
      event.currentTarget.setPointerCapture(event.pointerId);
    },
    onPointerMove: (event: TargetedPointerEvent<HTMLElement>) => {
      const { x, y, bottom } = pointOf(event);
      const pressed = press.current;
      if (!pressed) {
        const box = onMarker(event) ? undefined : glyphAt(placed, x, y);
        event.currentTarget.style.cursor = box ? "pointer" : oppositeEdge(x) ? "ew-resize" : "";
        if (box?.glyph !== hover?.box.glyph) setHover(box ? { box, x: event.clientX, y: bottom + 4 } : null);
      } else if ((pressed.dragged ||= Math.abs(x - pressed.x) >= DRAG_PX)) {
        setHover(null);
        if (pressed.panning) {
          view.pan(pressed.x - x);
          pressed.x = x;
        } else setDraft(between(pressed.anchor, view.timeAt(x)));
      }
    },
    onPointerUp: (event: TargetedPointerEvent<HTMLElement>) => {
      const pressed = press.current;
      stop();
      if (!pressed || pressed.panning) return;
      if (pressed.dragged) reading.setRange(between(pressed.anchor, view.timeAt(pointOf(event).x)));
      else click.wanted = true;
    },
    // A double-click begins with a click, which it takes back. On a glyph with no range to clear, it is just a click.
    onClick: (event: TargetedMouseEvent<HTMLElement>) => {
      if (event.detail > 1 || onMarker(event)) return;
      const { x, y } = pointOf(event);
      const box = glyphAt(placed, x, y);
      click.clear = click.wanted && (reading.range || !box) ? reading.prepareToClear() : () => {};
      if (!click.wanted) return;
      const time = Math.round(view.timeAt(x));
      const choose = () => reading.setRange({ start: time - CLICK_RADIUS_MS, end: time + CLICK_RADIUS_MS });
      if (box) reading.reveal(box.glyph.entry);
      else if (reading.range) click.timer = window.setTimeout(choose, SECOND_CLICK_MS);
      else choose();
    },
    onPointerCancel: stop,
    onPointerLeave: () => setHover(null),
    onDblClick: (event: Event) => onMarker(event) || click.clear(),
    onWheel: (event: TargetedWheelEvent<HTMLElement>) => {
      event.preventDefault();
      setHover(null);
      const unit = event.deltaMode ? PX_PER_WHEEL_LINE : 1;
      const across = event.deltaX * unit;
      const along = event.deltaY * unit;
      if (event.shiftKey || Math.abs(across) > Math.abs(along)) view.pan(across || along);
      else view.zoom(2 ** (-along / WHEEL_PX_TO_DOUBLE), pointOf(event).x);
    },
  };
  return { hover, draft, handlers };
}
