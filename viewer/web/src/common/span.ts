/** A period of time, in Unix milliseconds. */
export interface Span {
  start: number;
  end: number;
}

/** Spans that only touch also overlap. */
export const overlaps = (a: Span, b: Span) => a.start <= b.end && a.end >= b.start;

/** The shortest span that covers them all. There must be at least one. */
export function covering(spans: Span[]): Span {
  return spans.reduce((all, each) => ({ start: Math.min(all.start, each.start), end: Math.max(all.end, each.end) }));
}
