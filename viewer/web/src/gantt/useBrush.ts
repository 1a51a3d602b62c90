// Choosing a time range with the pointer: drag over it, click for the minutes around a moment, double-click to clear.

import { useRef, useState } from "preact/hooks";
import type { Span } from "../common/span";

const DRAG_PX = 4;
const CLICK_RADIUS_MS = 120e3; // A click chooses this much time on either side of it.

export function useBrush(timeAt: (clientX: number) => number, choose: (range: Span | null) => void) {
  const [draft, setDraft] = useState<Span | null>(null);
  const press = useRef({ x: 0, time: 0, down: false, dragged: false }).current;
  const dragged = ({ clientX }: PointerEvent): Span => ({
    start: Math.min(press.time, timeAt(clientX)),
    end: Math.max(press.time, timeAt(clientX)),
  });
  const release = () => {
    press.down = false;
    setDraft(null);
  };
  const handlers = {
    onPointerDown({ button, clientX }: PointerEvent) {
      Object.assign(press, { x: clientX, time: timeAt(clientX), down: button === 0, dragged: false });
    },
    onPointerMove(event: PointerEvent) {
      if (!press.down || !event.buttons || (!press.dragged && Math.abs(event.clientX - press.x) < DRAG_PX)) return;
      press.dragged = true; // Capturing only now lets a plain click reach its bar.
      (event.currentTarget as Element).setPointerCapture(event.pointerId);
      setDraft(dragged(event));
    },
    onPointerUp(event: PointerEvent) {
      if (press.down && press.dragged) choose(dragged(event));
      release();
    },
    onPointerCancel: release,
    onClick({ target, clientX, detail }: MouseEvent) {
      if (press.dragged || detail > 1 || (target as Element).closest("a")) return;
      choose({ start: timeAt(clientX) - CLICK_RADIUS_MS, end: timeAt(clientX) + CLICK_RADIUS_MS });
    },
    onDblClick: () => choose(null),
  };
  return { draft, handlers };
}
