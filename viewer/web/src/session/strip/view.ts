// The part of the scale that the strip shows, and how to zoom and pan it.

import { useMemo } from "preact/hooks";
import { useKept } from "../../common/place";
import type { Span } from "../../common/span";
import type { Scale } from "./scale";

const EDGE_PX = 12;
const NARROWEST_MS = 500;

/** A part of the scale, measured in places and not in time. */
interface Viewport {
  start: number;
  length: number;
}

export type View = ReturnType<typeof useView>;

export function useView(scale: Scale, width: number) {
  // It is kept as times, which stay put as the session grows and its folds change.
  const [zoomed, setZoomed] = useKept<Span | null>("zoom", null);
  return useMemo(() => {
    const bounds = (span: Span | null): Viewport => {
      if (!span) return { start: 0, length: scale.length };
      const start = scale.placeOf(span.start);
      return { start, length: scale.placeOf(span.end) - start };
    };
    const shown = bounds(zoomed);
    const from = shown.start;
    const to = from + shown.length;
    const perPixel = shown.length / Math.max(1, width - 2 * EDGE_PX);
    const spanning = ({ start, length: wanted }: Viewport): Span | null => {
      const length = Math.max(wanted, Math.min(NARROWEST_MS, scale.length / 2));
      const first = Math.max(0, Math.min(start, scale.length - length));
      return length >= scale.length * 0.999 ? null : { start: scale.timeAt(first), end: scale.timeAt(first + length) };
    };
    /** Several wheel events may come between two renders, so each builds on the one before. */
    const move = (next: (old: Viewport) => Viewport) => setZoomed((old) => spanning(next(bounds(old))));
    const share = (pixels: number) => pixels / (width - 2 * EDGE_PX);
    return {
      from,
      to,
      zoomed: !!zoomed,
      x: (time: number) => EDGE_PX + (scale.placeOf(time) - from) / perPixel,
      timeAt: (x: number) => scale.timeAt(from + (x - EDGE_PX) * perPixel),
      /** Magnify around a pixel. */
      zoom: (factor: number, x = width / 2) =>
        move(({ start, length }) => {
          const next = Math.max(length / factor, Math.min(NARROWEST_MS, length));
          return { start: start + share(x - EDGE_PX) * (length - next), length: next };
        }),
      pan: (pixels: number) => move(({ start, length }) => ({ start: start + share(pixels) * length, length })),
      panTo: (place: number) => move(({ length }) => ({ start: place, length })),
      fit: (span: Span | null) => setZoomed(spanning(bounds(span))),
    };
  }, [scale, width, zoomed]);
}
