// Where the reader is in a session. The strip, the transcript, the terminal and the waterfall all move through this.

import { useLayoutEffect, useMemo, useState } from "preact/hooks";
import type { Session } from "../api/rows";
import { readAddress, useAddress, type Target } from "./address";
import { useStories } from "./story/outline";
import { isEntry, rowsOf, subagentPath, type Family } from "./story/rows";
import { covering, overlaps, type Span } from "../common/span";
import { entryAt, entryWith, outcomeOf, leadItem, type Entry } from "./story/story";
import { currentPlace } from "../common/place";
import { scrollOf, type Scroll } from "../common/Windowed";
import type { FoundLine } from "../terminal/lines";

export const TRANSCRIPT = "Transcript"; // The label of its list.
const DRAWN_WITHIN_MS = 300; // A program logs what happened, and shows it a moment later.

/** The match that Find has gone to. Each new object is landed on once. */
export interface Sought {
  session: string;
  /** The ids of the entry's events that match, and of the one to begin with. */
  events: string[];
  first?: string;
  terms: string[];
  /** Which of the matches in the entry, counted from 0. */
  place: number;
  /** Back or a reload has brought it back, so it is marked but not scrolled to. */
  restored?: boolean;
}

interface State {
  range: Span | null;
  /** Whether the address gave a range that ends before it starts. */
  backwards: boolean;
  /** Where to go once its session has been fetched. */
  pendingTarget: Target | null;
  focus: { session: string; event: string } | null;
  scroll: Scroll | null;
  /** The folds that have been opened or closed, by `session/event`. */
  opened: Record<string, boolean>;
  /** The time that the terminal shows, also while it is hidden, and a line to mark. */
  moment: { time: number; line?: FoundLine } | null;
  /** The text in Find. */
  query: string;
  /** Where the link led that gave the query, until another is typed. */
  arrival: Target | null;
  sought: Sought | null;
  /** How many matches the sought entry has. */
  places: number;
  /** Until the reader chooses, a session that is still open is followed. */
  following: boolean | null;
  subagents: string[];
  /** Whether the harness's own helpers are listed. */
  helpers: boolean;
}

function fromAddress(): State {
  const { range, backwards, target, query } = readAddress();
  const following = range || target || query ? false : null;
  return {
    range,
    backwards,
    pendingTarget: target,
    focus: null,
    scroll: null,
    opened: {},
    moment: null,
    query,
    arrival: target,
    sought: null,
    places: 0,
    following,
    subagents: [],
    helpers: false,
  };
}

/** Back and a reload go on from the state that was left, without repeating its last move. */
function fromPlace(): State {
  const left = { ...fromAddress(), ...(currentPlace().reading as State | undefined) };
  return { ...left, scroll: null, sought: left.sought && { ...left.sought, restored: true } };
}

/** The range of whole milliseconds that holds two times, which may be in either order. */
export const between = (a: number, b: number): Span => ({
  start: Math.floor(Math.min(a, b)),
  end: Math.ceil(Math.max(a, b)),
});

export type Reading = ReturnType<typeof useReading>;

export function useReading(reference: string, session: Session | undefined, family: Family) {
  const [state, setState] = useState(fromPlace);
  currentPlace().reading = state;
  const change = (changes: Partial<State>) => setState((old) => ({ ...old, ...changes }));
  const { range, pendingTarget, focus, subagents, helpers } = state;
  const root = session?.key ?? "";
  const { stories, error } = useStories([reference, ...subagents]);
  const relatives = [...family.values()].map((each) => (each === session ? "" : JSON.stringify(each))).join();
  // A link or a match may have opened a helper while the others are folded away.
  const listed: Family = new Map(
    [...family].filter(([key, each]) => helpers || !each.helper || subagents.includes(key)),
  );
  const rows = useMemo(
    () => rowsOf(root, stories, listed, subagents, range),
    [root, stories, relatives, subagents, helpers, range],
  );
  const focused = useMemo(() => entryWith(stories.get(focus?.session ?? ""), focus?.event), [stories, focus]);

  const pointAt = (entry: Entry) => ({
    focus: { session: entry.session, event: leadItem(entry).id },
    pendingTarget: null,
    following: false,
  });
  const select = (entry: Entry, more: Partial<State> = {}) =>
    change({ ...pointAt(entry), moment: { time: (outcomeOf(entry)?.ts ?? entry.end) + DRAWN_WITHIN_MS }, ...more });
  const setOpen = (folds: string[], open: boolean) =>
    setState((old) => ({ ...old, opened: { ...old.opened, ...Object.fromEntries(folds.map((key) => [key, open])) } }));
  /** Go to the entry and open it. A range that hides it gives way. */
  const reveal = (entry: Entry) => {
    select(entry, { scroll: { key: entry.key, to: "upper" }, range: range && overlaps(entry, range) ? range : null });
    const folds = entry.items.map((item) => `${entry.session}/${item.id}`);
    setOpen(folds, true);
  };
  /** A new range is read from its start, unless the reader is to `stay`. */
  const setRange = (chosen: Span | null, stay = !chosen) => {
    const scroll: Scroll | null = stay ? scrollOf(TRANSCRIPT) : { to: "upper" };
    const hidden = !focused || (chosen && !overlaps(focused, chosen));
    if (chosen || range)
      change({ range: chosen, backwards: false, scroll, following: false, ...(hidden && { focus: null }) });
  };

  useLayoutEffect(() => {
    if (session && state.following === null) change({ following: !session.open_until });
    if (!session || !pendingTarget) return;
    const key = pendingTarget.session && family.has(pendingTarget.session) ? pendingTarget.session : root;
    const closed = subagentPath(key, root, family).filter((each) => !subagents.includes(each));
    if (closed.length) return change({ subagents: [...subagents, ...closed] });
    const story = stories.get(key);
    if (!story) return;
    const { at } = pendingTarget;
    const entry = entryWith(story, pendingTarget.event) ?? (at === undefined ? undefined : entryAt(story, at));
    if (entry) reveal(entry);
    else if (!pendingTarget.stored) change({ pendingTarget: null });
  }, [root, pendingTarget, stories, subagents, family.size]);

  const inAddress = focus && { event: focus.event, session: focus.session === root ? null : focus.session };
  useAddress(range, pendingTarget ? undefined : inAddress, state.query);

  return {
    ...state,
    following: !!state.following,
    stories,
    error,
    listed,
    rows,
    focused,
    select,
    reveal,
    setOpen,
    setRange,
    setQuery: (query: string) =>
      change({
        query,
        ...(query.trim() !== state.query.trim() && { arrival: null, sought: null, pendingTarget: null }),
      }),
    find: (sought: Sought) =>
      change({
        sought: { ...sought, restored: false },
        places: sought.events === state.sought?.events ? state.places : 0,
        pendingTarget: { session: sought.session, event: sought.events[0], stored: true },
        following: false,
      }),
    /** The match has been drawn. Scroll to it, unless the reader has gone elsewhere meanwhile. */
    land: (scroll: Scroll, places: number) =>
      setState((old) => ({ ...old, places, ...(old.scroll?.key === scroll.key && !old.following && { scroll }) })),
    showLine: (time: number, line: FoundLine) => change({ moment: { time, line }, sought: null, following: false }),
    seek: (target: Target) => change({ pendingTarget: target, following: false }),
    /** Make the entry in focus the first or the last of the range. */
    bound: (edge: keyof Span) => {
      if (!focused) return;
      const { start, end } = range ?? covering(rows.filter(isEntry));
      setRange(edge === "start" ? between(focused.start, end) : between(start, focused.end), true);
    },
    /** Return a function that takes back all that happens after this, and clears the range. */
    prepareToClear: () => {
      const scroll = scrollOf(TRANSCRIPT);
      return () => setState({ ...state, range: null, scroll });
    },
    follow: (following: boolean) => change({ following, ...(following && { range: null, moment: null, focus: null }) }),
    showHelpers: (shown: boolean) =>
      change({ helpers: shown, subagents: subagents.filter((key) => shown || !family.get(key)?.helper) }),
    toggleSubagent: (key: string) =>
      change({
        subagents: subagents.includes(key) ? subagents.filter((each) => each !== key) : [...subagents, key],
        following: false,
      }),
    /** Go to the next or the previous entry. With none in focus, go to the one with this key. */
    step: (direction: 1 | -1, firstKey: string | undefined) => {
      const entries = rows.filter(isEntry);
      const at = focused ? entries.indexOf(focused) : -1;
      const entry = at < 0 ? (entries.find((each) => each.key === firstKey) ?? entries[0]) : entries[at + direction];
      if (entry) select(entry, { scroll: { key: entry.key, to: "nearest", focus: true } });
    },
    /** The terminal has moved to this time. */
    followTerminal: (time: number) => {
      const entry = rows.findLast((row) => isEntry(row) && row.start <= time) ?? rows[0];
      change({ moment: { time } });
      if (entry && isEntry(entry) && entry !== focused)
        change({ ...pointAt(entry), scroll: { key: entry.key, to: "upper" } });
    },
  };
}
