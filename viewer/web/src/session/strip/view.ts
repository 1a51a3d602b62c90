// The part of the scale that the strip shows, and how to zoom and pan it.

import { useMemo, useState } from "preact/hooks";
import type { Span } from "../../common/span";
import type { Scale } from "./scale";

const EDGE_PX = 12;
const NARROWEST_MS = 500;

export type View = ReturnType<typeof useView>;

export function useView(scale: Scale, width: number) {
  // It is kept as times, which stay put as the session grows and its folds change.
  const [zoomed, setZoomed] = useState<Span | null>(null);
  return useMemo(() => {
    const bounds = (span: Span | null): [number, number] =>
      span ? [scale.placeOf(span.start), scale.placeOf(span.end)] : [0, scale.length];
    const [from, to] = bounds(zoomed);
    const perPixel = (to - from) / Math.max(1, width - 2 * EDGE_PX);
    const spanning = (start: number, wanted: number): Span | null => {
      const length = Math.max(wanted, Math.min(NARROWEST_MS, scale.length / 2));
      const first = Math.max(0, Math.min(start, scale.length - length));
      return length >= scale.length * 0.999 ? null : { start: scale.timeAt(first), end: scale.timeAt(first + length) };
    };
    /** Several wheel events may come between two renders, so each builds on the one before. */
    const move = (next: (start: number, length: number) => [number, number]) =>
      setZoomed((old) => {
        const [start, end] = bounds(old);
        return spanning(...next(start, end - start));
      });
    const share = (pixels: number) => pixels / (width - 2 * EDGE_PX);
    return {
      from,
      to,
      zoomed: !!zoomed,
      x: (time: number) => EDGE_PX + (scale.placeOf(time) - from) / perPixel,
      timeAt: (x: number) => scale.timeAt(from + (x - EDGE_PX) * perPixel),
      /** Magnify around a pixel. */
      zoom: (factor: number, x = width / 2) =>
        move((start, length) => {
          const next = Math.max(length / factor, Math.min(NARROWEST_MS, length));
          return [start + share(x - EDGE_PX) * (length - next), next];
        }),
      pan: (pixels: number) => move((start, length) => [start + share(pixels) * length, length]),
      panTo: (place: number) => move((_, length) => [place, length]),
      fit: (span: Span | null) => {
        const [start, end] = bounds(span);
        setZoomed(spanning(start, end - start));
      },
    };
  }, [scale, width, zoomed]);
}
