// A scrolling list that builds only the rows near its window. Rows may have any height, and change it.
//
// What holds the position is an anchor: a row and its distance from the window's top. After every change the
// scroll offset is worked out from it again, so rows that load or grow above it move nothing that is being read.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";

const BEYOND_PX = 400;
const NEAR_THE_END_PX = 4;
const UPPER = 0.25;

/** Each new object is acted on once. With no key it means the start. */
export interface Scroll {
  key?: string;
  to: "upper" | "nearest";
  focus?: boolean;
}

interface Props<Row> {
  rows: Row[];
  label: string;
  class: string;
  /** The height of a row that has not been seen yet. */
  guess: number;
  scroll?: Scroll | null;
  /** Stay at the end as rows are added. */
  pinned?: boolean;
  /** The reader has scrolled to the end, or away from it. */
  onEnd?: (reached: boolean) => void;
  /** It must give one keyed `li`. */
  children: (row: Row, index: number) => ComponentChildren;
}

/** Return how many of `count` things in order pass a test that holds up to some point. */
export function countWhile(count: number, test: (index: number) => boolean): number {
  let low = 0;
  let high = count;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(middle)) low = middle + 1;
    else high = middle;
  }
  return low;
}

class Layout {
  private readonly heights: Float64Array;
  readonly tops: Float64Array;

  constructor(
    readonly rows: { key: string }[],
    private readonly measured: Map<string, number>,
    guess: number,
  ) {
    this.heights = new Float64Array(rows.length).map((_, index) => measured.get(rows[index]!.key) ?? guess);
    this.tops = new Float64Array(rows.length + 1);
    this.measure(0, []);
  }

  measure(first: number, heights: number[]): void {
    heights.forEach((height, at) => this.measured.set(this.rows[first + at]!.key, height));
    this.heights.set(heights, first);
    for (let at = first; at < this.rows.length; at++) this.tops[at + 1] = this.tops[at]! + this.heights[at]!;
  }

  indexAt = (offset: number) => Math.max(0, countWhile(this.rows.length, (at) => this.tops[at]! <= offset) - 1);
  indexOf = (key: string | undefined, hint = 0) =>
    this.rows[hint]?.key === key ? hint : this.rows.findIndex((row) => row.key === key);
}

export function Windowed<Row extends { key: string }>(props: Props<Row>) {
  const { rows, scroll, pinned } = props;
  const frame = useRef<HTMLDivElement>(null);
  const list = useRef<HTMLOListElement>(null);
  const held = useRef({
    measured: new Map<string, number>(),
    anchor: { key: undefined as string | undefined, index: 0, below: 0 },
    scrollTop: 0,
    height: innerHeight,
    obeyed: null as Scroll | null | undefined,
    focus: undefined as string | undefined,
    settle: () => {},
  }).current;
  const [, update] = useState(0);
  const layout = useMemo(() => new Layout(rows, held.measured, props.guess), [rows]);
  const { tops } = layout;

  const anchorAt = (index: number, below: number) => (held.anchor = { key: rows[index]?.key, index, below });
  const wantedTop = () => {
    const found = layout.indexOf(held.anchor.key, held.anchor.index); // If its row has gone, the next takes its place.
    const index = (held.anchor.index = found < 0 ? Math.min(held.anchor.index, rows.length) : found);
    const most = Math.max(0, tops[rows.length]! - held.height);
    return pinned ? most : Math.max(0, Math.min(most, tops[index]! - held.anchor.below));
  };
  const windowAt = (top: number) =>
    [layout.indexAt(top - BEYOND_PX), layout.indexAt(top + held.height + BEYOND_PX) + 1] as const;

  if (scroll && scroll !== held.obeyed) {
    const index = Math.max(0, layout.indexOf(scroll.key));
    const top = wantedTop();
    const above = tops[index]! - top;
    const height = tops[index + 1]! - tops[index]!;
    const nearest = Math.max(8, Math.min(above, held.height - height - 48));
    anchorAt(index, scroll.to === "upper" ? held.height * UPPER : nearest || 0);
    held.obeyed = scroll;
    held.focus = scroll.focus ? scroll.key : undefined;
  }
  const [first, last] = windowAt(wantedTop());

  /** Take up scrolling that the reader has done. Return false if it must end the pinning first. */
  const notice = () => {
    const { scrollTop, scrollHeight, clientHeight } = frame.current!;
    const moved = scrollTop - held.scrollTop;
    if (Math.abs(moved) < 1 || clientHeight !== held.height) return true;
    const index = Math.min(rows.length - 1, layout.indexAt(scrollTop) + (moved < 0 ? 1 : 0));
    anchorAt(index, tops[index]! - (held.scrollTop = scrollTop));
    const reached = scrollTop + clientHeight >= scrollHeight - NEAR_THE_END_PX;
    if (reached !== !!pinned) props.onEnd?.(reached);
    return reached || !pinned;
  };

  held.settle = () => {
    if (!frame.current || !notice()) return;
    const outer = frame.current;
    const inner = list.current!;
    const shown = [...inner.children] as HTMLElement[];
    layout.measure(
      first,
      shown.map((row) => row.getBoundingClientRect().height),
    );
    held.height = outer.clientHeight;
    inner.parentElement!.style.height = `${tops[rows.length]}px`;
    inner.style.top = `${tops[first]}px`;
    const top = wantedTop();
    if (Math.abs(outer.scrollTop - top) >= 1) outer.scrollTop = top;
    held.scrollTop = outer.scrollTop;
    if (pinned) anchorAt(layout.indexAt(top), tops[layout.indexAt(top)]! - top);
    if (held.focus) shown[layout.indexOf(held.focus, held.anchor.index) - first]?.focus({ preventScroll: true });
    held.focus = undefined;
    const [from, to] = windowAt(top);
    if (from < first || to > last) update((count) => count + 1);
  };
  /** A row that is opened or closed stays under the pointer. */
  const holdPressed = ({ clientY }: PointerEvent) => {
    const index = layout.indexAt(held.scrollTop + clientY - frame.current!.getBoundingClientRect().top);
    anchorAt(index, tops[index]! - held.scrollTop);
  };
  useLayoutEffect(() => held.settle());
  useLayoutEffect(() => {
    // Settling can change what is observed, which an observer's own callback must not do.
    const observer = new ResizeObserver(() => requestAnimationFrame(() => held.settle()));
    const mutations = new MutationObserver(() => held.settle());
    [frame.current!, list.current!].forEach((element) => observer.observe(element));
    mutations.observe(list.current!, { childList: true, subtree: true });
    return () => {
      observer.disconnect();
      mutations.disconnect();
    };
  }, []);

  return (
    <div
      class={`windowed ${props.class}`}
      ref={frame}
      tabIndex={0}
      role="region"
      aria-label={props.label}
      onScroll={() => held.settle()}
    >
      <div tabIndex={-1} onPointerDown={holdPressed}>
        <ol ref={list}>{rows.slice(first, last).map((row, offset) => props.children(row, first + offset))}</ol>
      </div>
    </div>
  );
}
