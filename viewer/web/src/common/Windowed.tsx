// A scrolling list that builds only the rows near its window. Rows may have any height, and change it.
//
// An anchor holds the position: a row and its distance from the window's top. After every change the
// scroll offset is worked out from it again, so rows that load or grow above it move nothing that is being read.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { countWhile } from "./sorting";
import { useRerender } from "./rerender";

const OVERSCAN_PX = 400; // Rows are also built this far above and below the window.
const NEAR_THE_END_PX = 4;
const UPPER_SHARE = 0.25; // Scrolling to `upper` puts a row this far down the window.

/** A request to scroll to a row, or to the start if it has no key. Each new object is acted on once. */
export interface Scroll {
  key?: string;
  to: "upper" | "nearest";
  /** With `upper`, a point this far down the row must be in view too, so a tall row may start above the window. */
  depth?: number;
  focus?: boolean;
}

interface Props<Row> {
  rows: Row[];
  label: string;
  class: string;
  /** The height of a row that has not been seen yet. */
  estimatedHeight: number;
  scroll?: Scroll | null;
  /** Stay at the end as rows are added. */
  pinned?: boolean;
  /** The reader has scrolled to the end, or away from it. */
  onEnd?: (reached: boolean) => void;
  /** It must give one keyed `li`. */
  children: (row: Row, index: number) => ComponentChildren;
}

class Layout {
  private readonly heights: Float64Array;
  readonly tops: Float64Array;

  constructor(
    readonly rows: { key: string }[],
    private readonly measured: Map<string, number>,
    estimatedHeight: number,
  ) {
    this.heights = new Float64Array(rows.length).map((_, index) => measured.get(rows[index]!.key) ?? estimatedHeight);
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
  const state = useRef({
    measured: new Map<string, number>(),
    anchor: { key: undefined as string | undefined, index: 0, offset: 0 },
    scrollTop: 0,
    height: innerHeight,
    handledScroll: null as Scroll | null | undefined,
    focus: undefined as string | undefined,
    settle: () => {},
  }).current;
  const rerender = useRerender();
  const layout = useMemo(() => new Layout(rows, state.measured, props.estimatedHeight), [rows]);
  const { tops } = layout;

  const anchorAt = (index: number, offset: number) => (state.anchor = { key: rows[index]?.key, index, offset });
  const wantedTop = () => {
    // If the anchor's row has gone, the next row takes its place.
    const found = layout.indexOf(state.anchor.key, state.anchor.index);
    const index = (state.anchor.index = found < 0 ? Math.min(state.anchor.index, rows.length) : found);
    const most = Math.max(0, tops[rows.length]! - state.height);
    return pinned ? most : Math.max(0, Math.min(most, tops[index]! - state.anchor.offset));
  };
  const windowAt = (top: number) => ({
    first: layout.indexAt(top - OVERSCAN_PX),
    last: layout.indexAt(top + state.height + OVERSCAN_PX) + 1,
  });

  if (scroll && scroll !== state.handledScroll) {
    const index = Math.max(0, layout.indexOf(scroll.key));
    const top = wantedTop();
    const above = tops[index]! - top;
    const height = tops[index + 1]! - tops[index]!;
    const nearest = Math.max(8, Math.min(above, state.height - height - 48));
    const upper = Math.min(state.height * UPPER_SHARE, state.height / 2 - (scroll.depth ?? 0));
    anchorAt(index, scroll.to === "upper" ? upper : nearest || 0);
    state.handledScroll = scroll;
    state.focus = scroll.focus ? scroll.key : undefined;
  }
  const { first, last } = windowAt(wantedTop());

  /** Move the anchor to where the reader has scrolled. Return false if they have left the end of a pinned list. */
  const absorbScrolling = () => {
    const { scrollTop, scrollHeight, clientHeight } = frame.current!;
    const moved = scrollTop - state.scrollTop;
    if (Math.abs(moved) < 1 || clientHeight !== state.height) return true;
    const index = Math.min(rows.length - 1, layout.indexAt(scrollTop) + (moved < 0 ? 1 : 0));
    anchorAt(index, tops[index]! - (state.scrollTop = scrollTop));
    const reached = scrollTop + clientHeight >= scrollHeight - NEAR_THE_END_PX;
    if (reached !== !!pinned) props.onEnd?.(reached);
    return reached || !pinned;
  };

  // Measure the rows that are built, and scroll so that the anchor is where it should be.
  state.settle = () => {
    if (!frame.current || !absorbScrolling()) return;
    const outer = frame.current;
    const inner = list.current!;
    const shown = [...inner.children] as HTMLElement[];
    layout.measure(
      first,
      shown.map((row) => row.getBoundingClientRect().height),
    );
    state.height = outer.clientHeight;
    inner.parentElement!.style.height = `${tops[rows.length]}px`;
    inner.style.top = `${tops[first]}px`;
    const top = wantedTop();
    if (Math.abs(outer.scrollTop - top) >= 1) outer.scrollTop = top;
    state.scrollTop = outer.scrollTop;
    if (pinned) anchorAt(layout.indexAt(top), tops[layout.indexAt(top)]! - top);
    if (state.focus) shown[layout.indexOf(state.focus, state.anchor.index) - first]?.focus({ preventScroll: true });
    state.focus = undefined;
    const needed = windowAt(top);
    if (needed.first < first || needed.last > last) rerender();
  };
  /** A row that is opened or closed stays under the pointer. */
  const anchorPressedRow = ({ clientY }: PointerEvent) => {
    const index = layout.indexAt(state.scrollTop + clientY - frame.current!.getBoundingClientRect().top);
    anchorAt(index, tops[index]! - state.scrollTop);
  };
  useLayoutEffect(() => state.settle());
  useLayoutEffect(() => {
    // Settling can change what is observed, which an observer's own callback must not do.
    const observer = new ResizeObserver(() => requestAnimationFrame(() => state.settle()));
    const mutations = new MutationObserver(() => state.settle());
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
      onScroll={() => state.settle()}
    >
      <div tabIndex={-1} onPointerDown={anchorPressedRow}>
        <ol ref={list}>{rows.slice(first, last).map((row, offset) => props.children(row, first + offset))}</ol>
      </div>
    </div>
  );
}
