// A session's entries as a conversation, with its subagents' nested in it.

import { useEffect, useMemo } from "preact/hooks";
import type { Bookmark, Session } from "../../api/rows";
import { clock, day, duration, plural } from "../../common/format";
import { useKeys } from "../../common/keys";
import { Cost, StateBadge } from "../../common/parts";
import { Link, sessionPath } from "../../common/router";
import { under, type Editing } from "../BookmarkPopover";
import { useDetails } from "../story/details";
import { EventView } from "./EventView";
import { Landing } from "./Landing";
import { Folds } from "./Body";
import { TRANSCRIPT, type Reading } from "../reading";
import { subagentsAndHelpers } from "../../common/rows/helpers";
import { isEntry, lifetime, rolledUp, subagentPath, withSubagents, type Family, type Row } from "../story/rows";
import { AWAY_MS, entryAt, entryWith, isCallOrPermission, leadItem, visibleItems, type Entry } from "../story/story";
import { progressOf, type Progress } from "../story/timing";
import { ToolCall } from "./ToolCall";
import { Windowed } from "../../common/Windowed";

const ESTIMATED_ROW_PX = 40;

interface Props {
  session: Session;
  family: Family;
  reading: Reading;
  bookmarks: Bookmark[];
  edit: (editing: Editing) => void;
}

const spanOf = (row: Row) => (isEntry(row) ? row : lifetime(row.subagent));

function Subagent(props: { session: Session; family: Family; open: boolean; toggle: () => void }) {
  const { session } = props;
  const all = withSubagents(session, props.family);
  return (
    <div class="subagent">
      <button type="button" aria-expanded={props.open} onClick={props.toggle}>
        <span class="badge">{session.helper ? "helper" : "subagent"}</span>
        <b dir="auto">{session.title ?? session.session_id}</b>
      </button>
      <StateBadge session={session} />
      <span class="muted">
        {plural(session.tool_calls ?? 0, "tool call")}
        {!!session.tool_errors && `, ${session.tool_errors} failed or refused`} · {duration(session.duration_s)} ·{" "}
        <Cost session={rolledUp(all)} />
        {all.length > 1 && ` with ${subagentsAndHelpers(all.slice(1))}`}
      </span>
      <Link href={sessionPath(session.key)}>Its page</Link>
    </div>
  );
}

function Content({ entry, progress }: { entry: Entry; progress?: Progress }) {
  const items = visibleItems(entry);
  const details = useDetails(entry.session, items);
  if (!details(leadItem(entry))) return <div class="unloaded" />;
  if (isCallOrPermission(entry)) return <ToolCall {...{ entry, details, progress }} />;
  return items.map(details).map((event) => event && <EventView event={event} phantom={entry.turn?.phantom} />);
}

function Card({ entry, marks, ...props }: Props & { entry: Entry; marks: Bookmark[] | undefined }) {
  const { reading, edit } = props;
  const progress = progressOf(
    entry,
    reading.stories.get(entry.session)!,
    props.family.get(entry.session) ?? props.session,
  );
  const version = `${entry.items.map((item) => item.number)} ${entry.turn?.phantom}`;
  const content = useMemo(() => <Content {...{ entry, progress }} />, [version, progress]);
  const onContextMenu = (event: MouseEvent) => {
    if (event.shiftKey || (event.target as Element).closest("a")) return; // These keep the browser's own menu.
    event.preventDefault();
    edit({ entry, x: event.clientX, y: event.clientY });
  };
  return (
    <div class="entry" onClick={() => reading.select(entry)} onContextMenu={onContextMenu}>
      <time dateTime={new Date(entry.start).toISOString()}>{clock(entry.start)}</time>
      <div>
        {marks?.map((bookmark) => (
          <button
            type="button"
            class="mark-label"
            title="Rename or delete this bookmark"
            onClick={({ currentTarget }) => edit({ bookmark, ...under(currentTarget) })}
          >
            <span aria-hidden="true">▼ </span>
            <bdi>{bookmark.label}</bdi>
          </button>
        ))}
        <Landing {...{ entry, reading }}>{content}</Landing>
      </div>
      <button
        type="button"
        class="add-mark"
        tabIndex={-1}
        aria-label="Bookmark this"
        title="Bookmark this (b, or right-click)"
        onClick={({ currentTarget }) => edit({ entry, ...under(currentTarget) })}
      />
    </div>
  );
}

/** A note between two rows that are far apart in time, or on different days. */
function Pause({ before, row }: { before: Row | undefined; row: Row }) {
  const since = before && spanOf(before).end;
  const until = spanOf(row).start;
  if (!since || (until - since < AWAY_MS && day(since) === day(until))) return null;
  return (
    <p class="pause">
      {until - since >= AWAY_MS && `${duration((until - since) / 1000)} later · `}
      {day(until)}
    </p>
  );
}

function RangeNote({ reading }: { reading: Reading }) {
  const { range, rows } = reading;
  const count = useMemo(() => (range ? rows.filter(isEntry).length : 0), [rows]);
  return (
    range && (
      <p class="range-note" role="status">
        {count.toLocaleString("en")} {count === 1 ? "entry" : "entries"} from {clock(range.start)} to {clock(range.end)}
        <button type="button" class="link" onClick={() => reading.setRange(null)}>
          Show all
        </button>
      </p>
    )
  );
}

function firstInView(): HTMLElement | undefined {
  const { top } = document.querySelector(".transcript")!.getBoundingClientRect();
  const rows = [...document.querySelectorAll<HTMLElement>(".transcript li[data-key]")];
  return rows.find((row) => row.getBoundingClientRect().top >= top - 1) ?? rows.at(-1);
}

export function Transcript(props: Props) {
  const { session, family, reading, bookmarks } = props;
  const { rows, stories, focused } = reading;
  const marks = useMemo(() => {
    const byEntry = new Map<Entry | undefined, Bookmark[]>();
    for (const mark of bookmarks) {
      const story = stories.get(mark.session_key);
      const at = Date.parse(mark.ts);
      const entry = entryWith(story, mark.event_id) ?? entryAt(story, at);
      byEntry.set(entry, [...(byEntry.get(entry) ?? []), mark]);
    }
    return byEntry;
  }, [stories, JSON.stringify(bookmarks)]);

  const folds = useMemo(() => ({ opened: reading.opened, setOpen: reading.setOpen }), [reading.opened]);

  // Focus the transcript, so that Page Down and the arrow keys scroll it without a click first.
  useEffect(() => {
    if (document.activeElement === document.body)
      document.querySelector<HTMLElement>(".transcript > div")?.focus({ preventScroll: true });
  }, []);
  const inFocus = () => document.querySelector<HTMLElement>(".transcript li.focused");
  const toggle = (row: Element | null) => row?.querySelector("summary")?.click();
  useKeys({
    j: () => reading.step(1, firstInView()?.dataset.key),
    k: () => reading.step(-1, firstInView()?.dataset.key),
    o: () => toggle(inFocus()),
    b: () => {
      const element = inFocus() ?? firstInView();
      const entry = rows.filter(isEntry).find((row) => row.key === element?.dataset.key);
      if (entry) {
        reading.select(entry);
        props.edit({ entry, ...under(element!.querySelector(".entry > div")!) });
      }
    },
  });

  const render = (row: Row, index: number) => {
    const depth = subagentPath(isEntry(row) ? row.session : row.subagent.parent_key!, session.key, family).length;
    const shared = { style: { "--depth": depth }, "aria-posinset": index + 1, "aria-setsize": rows.length };
    if (!isEntry(row)) {
      const open = reading.subagents.includes(row.key);
      return (
        <li key={row.key} data-kind="subagent" {...shared}>
          <Subagent session={row.subagent} family={family} open={open} toggle={() => reading.toggleSubagent(row.key)} />
        </li>
      );
    }
    return (
      <li
        key={row.key}
        data-key={row.key}
        data-kind={leadItem(row).kind}
        class={`${row === focused ? "focused" : ""} ${depth ? "nested" : ""}`}
        aria-current={row === focused || undefined}
        tabIndex={-1}
        onKeyDown={({ key, target, currentTarget }) =>
          key === "Enter" && target === currentTarget && toggle(currentTarget)
        }
        {...shared}
      >
        <Pause before={rows[index - 1]} row={row} />
        <Card {...props} entry={row} marks={marks.get(row)} />
      </li>
    );
  };
  return (
    <div class="transcript-pane">
      <RangeNote reading={reading} />
      <Folds.Provider value={folds}>
        <Windowed
          class="transcript"
          label={TRANSCRIPT}
          rows={rows}
          estimatedHeight={ESTIMATED_ROW_PX}
          scroll={reading.scroll}
          pinned={reading.following}
          onEnd={(reached) => (!reached || (!session.open_until && !reading.range)) && reading.follow(reached)}
        >
          {render}
        </Windowed>
      </Folds.Provider>
    </div>
  );
}
