// The shape of a session at a glance: five lanes over a ruler.

import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Bookmark, Session } from "../../api/rows";
import { clock, day, dayAndClock, duration } from "../../common/format";
import { useKeys } from "../../common/keys";
import type { Editing } from "../BookmarkPopover";
import { IconButton } from "../icons";
import { useMedia } from "../../common/media";
import type { Reading } from "../reading";
import { useStored } from "../../common/stored";
import type { Span } from "../../common/span";
import type { Story } from "../story/story";
import { useGestures } from "./gestures";
import { glyphsOf, LANE_PX, place } from "./glyphs";
import { HoverCard } from "./HoverCard";
import { Key, Lanes } from "./Lanes";
import { Markers, MarkList } from "./Marks";
import { useScale, type Scale } from "./scale";
import { LANES } from "./shapes";
import { useView, type View } from "./view";

const NARROW = "(width < 480px)";
const FOLD_INSET_PX = 7;
const FOLD_LABEL_PX = 52;

const across = (left: number, right: number) => ({ left: `${left}px`, width: `${Math.max(0, right - left)}px` });

function Menu({ name, children }: { name: string; children: ComponentChildren }) {
  const menu = useRef<HTMLDetailsElement>(null);
  const [open, setOpen] = useState(false);
  // Preact ends other effects only after the next paint, when the ref is already empty.
  useLayoutEffect(() => {
    const outside = ({ target }: Event) => menu.current!.contains(target as Node) || setOpen(false);
    addEventListener("pointerdown", outside);
    return () => removeEventListener("pointerdown", outside);
  }, []);
  const closeOnEscape = (event: KeyboardEvent) => {
    if (!open || event.key !== "Escape") return;
    event.preventDefault();
    setOpen(false);
  };
  return (
    <details
      ref={menu}
      class="strip-menu"
      open={open}
      onToggle={(event) => setOpen(event.currentTarget.open)}
      onKeyDown={closeOnEscape}
    >
      <summary>{name}</summary>
      {open && <div onClick={() => setOpen(false)}>{children}</div>}
    </details>
  );
}

/** The ruler's labels, with their lines and the folds, which run up through the lanes. */
function Ruler({ scale, view, width }: { scale: Scale; view: View; width: number }) {
  const folds = scale.folds.map((fold, index) => {
    const left = view.x(fold.start);
    const right = view.x(fold.end);
    const inset = Math.min(FOLD_INSET_PX, (right - left) / 4);
    const length = duration((fold.end - fold.start) / 1000);
    if (right < 0 || left > width) return null;
    const before = scale.folds[index - 1];
    return (
      <div
        class="strip-fold"
        style={across(Math.max(0, left + inset), Math.min(width, right - inset))}
        title={`Idle for ${length}`}
      >
        {(!before || left - view.x(before.start) >= FOLD_LABEL_PX) && <span>{length}</span>}
      </div>
    );
  });
  const ticks = scale.ticks(view.from, view.to, width).map(({ time, label }) => (
    <div class="strip-tick" style={{ left: `${view.x(time)}px` }}>
      {view.x(time) + label.length * 7 < width && <span>{label}</span>}
    </div>
  ));
  return <div class="strip-ruler">{[ticks, folds]}</div>;
}

function readout({ start, end }: Span): string {
  return [start, end].map(day(start) === day(end) ? clock : dayAndClock).join(" → ");
}

export function Strip(props: {
  session: Session;
  story: Story;
  reading: Reading;
  bookmarks: Bookmark[];
  playhead: number | null;
  edit: (editing: Editing) => void;
}) {
  const { session, story, reading, bookmarks, playhead, edit } = props;
  const narrow = useMedia(NARROW);
  const [folded, setFolded] = useStored(`collapsed.${session.key}`, false);
  const collapsed = narrow || folded;
  const plot = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(() => plot.current && setWidth(plot.current.clientWidth));
    observer.observe(plot.current!);
    return () => observer.disconnect();
  }, []);

  const { scale } = useScale(story, session);
  const glyphs = useMemo(() => glyphsOf(story, session), [story, session.state]);
  const view = useView(scale, width);
  const placed = useMemo(() => place(width ? glyphs : new Map(), view, width, collapsed), [glyphs, view, collapsed]);
  const drawing = useMemo(
    () => width > 0 && [<Ruler scale={scale} view={view} width={width} />, <Lanes placed={placed} />],
    [placed],
  );
  const { hover, draft, handlers } = useGestures(view, placed, reading);
  const { focused } = reading;
  const range = draft ?? reading.range;
  const cursor = focused?.start;

  useEffect(() => {
    const x = cursor && view.x(cursor);
    if (x && width && (x < 0 || x > width)) view.pan(x - width / 2);
  }, [cursor]);
  const zoomIn = () => view.zoom(2, cursor && view.x(cursor));
  useKeys({
    "+": zoomIn,
    "=": zoomIn,
    "-": () => view.zoom(0.5),
    "0": () => view.fit(null),
    h: () => view.pan(-width / 4),
    l: () => view.pan(width / 4),
  });

  const go = (mark: Bookmark) =>
    reading.seek({ session: mark.session_key, event: mark.event_id, at: Date.parse(mark.ts) });
  return (
    <section class="strip" aria-label="Timeline" data-collapsed={collapsed} style={{ "--lane": `${LANE_PX}px` }}>
      <div class="strip-bar">
        {!narrow && <IconButton icon="chevron" label="Lanes" expanded={!folded} onClick={() => setFolded(!folded)} />}
        {range ? (
          <div class="strip-range">
            <button type="button" title="Zoom to the range" onClick={() => view.fit(range)}>
              {readout(range)}
            </button>
            <span class="took">{duration((range.end - range.start) / 1000)}</span>
            <IconButton icon="close" label="Clear the range" onClick={() => reading.setRange(null)} />
          </div>
        ) : (
          <span class="strip-hint">Drag to filter{!narrow && " · scroll to zoom"}</span>
        )}
        {view.zoomed && (
          <input
            type="range"
            aria-label="Pan"
            aria-valuetext={clock(scale.timeAt(view.from))}
            max={100}
            step="any"
            value={(100 * view.from) / (scale.length - (view.to - view.from))}
            onInput={(event) =>
              view.panTo((event.currentTarget.valueAsNumber / 100) * (scale.length - (view.to - view.from)))
            }
          />
        )}
        <div class="strip-tools">
          {bookmarks.length > 0 && (
            <Menu name={`Bookmarks (${bookmarks.length})`}>
              <MarkList {...{ bookmarks, go, edit }} />
            </Menu>
          )}
          <Menu name="Key">
            <Key />
          </Menu>
          <IconButton icon="minus" label="Zoom out" disabled={!view.zoomed} onClick={() => view.zoom(0.5)} />
          <IconButton icon="plus" label="Zoom in" onClick={zoomIn} />
          <IconButton
            icon="fit"
            label="Show the whole session"
            disabled={!view.zoomed}
            onClick={() => view.fit(null)}
          />
        </div>
      </div>
      {!collapsed && (
        <ul class="strip-lanes">
          {LANES.map((lane) => (
            <li>{lane}</li>
          ))}
        </ul>
      )}
      <div class="strip-plot" ref={plot} {...handlers}>
        {drawing}
        <div class="strip-over">
          {range && (
            <div
              class="strip-bracket"
              style={across(Math.max(-9, view.x(range.start)), Math.min(width + 9, view.x(range.end)))}
            />
          )}
          {cursor && <div class="strip-cursor" style={{ left: `${view.x(cursor)}px` }} />}
          {playhead && <div class="strip-playhead" style={{ left: `${view.x(playhead)}px` }} />}
          {hover && (
            <div
              class="strip-halo"
              style={{
                ...across(hover.box.left, hover.box.right),
                top: `${hover.box.y - hover.box.height / 2}px`,
                height: `${hover.box.height}px`,
              }}
            />
          )}
        </div>
        <Markers {...{ bookmarks, go, edit, width }} x={view.x} />
      </div>
      {hover && <HoverCard key={hover.box.glyph.item.id} glyph={hover.box.glyph} x={hover.x} y={hover.y} />}
    </section>
  );
}
