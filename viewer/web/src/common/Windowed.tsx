// A scrolling list that builds only the rows near its window. Rows may have any height, and change it.
//
// An anchor holds the position: a row and its distance from the window's top. After every change the
// scroll offset is worked out from it again, so rows that load or grow above it move nothing that is being read.
// The position is part of the page's place, so Back and a reload return to it.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { currentPlace } from "./place";
import { countWhile } from "./sorting";
import { useRerender } from "./rerender";

const OVERSCAN_PX = 400; // Rows are also built this far above and below the window.
const NEAR_THE_END_PX = 4;
const UPPER_SHARE = 0.25; // Scrolling to `upper` puts a row this far down the window.

/** A request to scroll to a row, or to the start if it has no key. Each new object is acted on once. */
export interface Scroll {
  key?: string;
  /** A number is in pixels from the top of the list's parent, so a note above the list may come or go meanwhile. */
  to: "upper" | "nearest" | number;
  /** With `upper`, a point this far down the row must be in view too, so a tall row may start above the window. */
  depth?: number;
  focus?: boolean;
}

/** The request that would put the list with this label back where it is. */
export function scrollOf(label: string): Scroll | null {
  const position = currentPlace()[label] as Scroll | undefined;
  return position ? { ...position } : null;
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
  const { rows, scroll, label } = props;
  const place = currentPlace();
  const frame = useRef<HTMLDivElement>(null);
  const list = useRef<HTMLOListElement>(null);
  const state = useRef({
    measured: new Map<string, number>(),
    anchor: { key: undefined as string | undefined, index: 0, offset: 0 },
    scrollTop: 0,
    height: innerHeight,
    pinned: false,
    /** Where the reader left the list. It waits for its row, which may be fetched later than the others. */
    returning: scrollOf(label),
    handledScroll: place[label] ? scroll : null,
    /** Whether the anchor's offset still includes what is above the list in its parent. */
    fromParent: false,
    focus: undefined as string | undefined,
    settle: () => {},
  }).current;
  const rerender = useRerender();
  const layout = useMemo(() => new Layout(rows, state.measured, props.estimatedHeight), [rows]);
  const { tops } = layout;
  state.pinned = !!props.pinned;

  const anchorAt = (index: number, offset: number) => (state.anchor = { key: rows[index]?.key, index, offset });
  const wantedTop = () => {
    // If the anchor's row has gone, the next row takes its place.
    const found = layout.indexOf(state.anchor.key, state.anchor.index);
    const index = (state.anchor.index = found < 0 ? Math.min(state.anchor.index, rows.length) : found);
    const most = Math.max(0, tops[rows.length]! - state.height);
    return state.pinned ? most : Math.max(0, Math.min(most, tops[index]! - state.anchor.offset));
  };
  const windowAt = (top: number) => ({
    // An anchor far above the window is a tall row. It is built, since it gets its height only with its text.
    first: Math.min(layout.indexAt(top - OVERSCAN_PX), state.pinned ? Infinity : state.anchor.index),
    last: layout.indexAt(top + state.height + OVERSCAN_PX) + 1,
  });

  const goTo = ({ key, to, depth = 0, focus }: Scroll) => {
    const found = layout.indexOf(key);
    const index = Math.max(0, found);
    const above = tops[index]! - wantedTop();
    const height = tops[index + 1]! - tops[index]!;
    const nearest = Math.max(8, Math.min(above, state.height - height - 48)) || 0;
    const upper = Math.min(state.height * UPPER_SHARE, state.height / 2 - depth);
    anchorAt(index, to === "nearest" ? nearest : to === "upper" || found < 0 ? upper : to);
    state.fromParent = typeof to === "number";
    state.focus = focus ? key : undefined;
    state.returning = null;
  };
  if (scroll && scroll !== state.handledScroll) goTo((state.handledScroll = scroll));
  else if (state.pinned) state.returning = null;
  else if (state.returning && layout.indexOf(state.returning.key) >= 0) goTo(state.returning);
  const { first, last } = windowAt(wantedTop());

  /** Move the anchor to where the reader has scrolled. The least movement up leaves the end, and none up reaches it. */
  const absorbScrolling = () => {
    const { scrollTop, scrollHeight, clientHeight } = frame.current!;
    const moved = scrollTop - state.scrollTop;
    const below = scrollHeight - clientHeight - scrollTop;
    if (!moved || clientHeight !== state.height || (state.pinned && below < 1)) return;
    const index = Math.min(rows.length - 1, layout.indexAt(scrollTop) + (moved < 0 ? 1 : 0));
    anchorAt(index, tops[index]! - scrollTop);
    state.returning = null;
    const reached = moved > 0 && below <= NEAR_THE_END_PX;
    if (reached !== state.pinned) props.onEnd?.(reached);
    state.pinned &&= reached; // The list may settle again before it is rendered.
  };

  // Measure the rows that are built, and scroll so that the anchor is where it should be.
  state.settle = () => {
    if (!frame.current) return;
    absorbScrolling();
    const outer = frame.current;
    const inner = list.current!;
    const inset = outer.getBoundingClientRect().top - outer.parentElement!.getBoundingClientRect().top;
    if (state.fromParent) state.anchor.offset -= inset;
    state.fromParent = false;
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
    const uppermost = layout.indexAt(top);
    const offset = tops[uppermost]! - top;
    if (state.pinned) anchorAt(uppermost, offset);
    if (!state.returning) place[label] = { key: rows[uppermost]?.key, to: offset + inset } satisfies Scroll;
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
      if (currentPlace() === place) delete place[label]; // It was hidden, and not left.
    };
  }, []);

  return (
    <div
      class={`windowed ${props.class}`}
      ref={frame}
      tabIndex={0}
      role="region"
      aria-label={label}
      onScroll={() => state.settle()}
    >
      <div tabIndex={-1} onPointerDown={anchorPressedRow}>
        <ol ref={list}>{rows.slice(first, last).map((row, offset) => props.children(row, first + offset))}</ol>
      </div>
    </div>
  );
}
