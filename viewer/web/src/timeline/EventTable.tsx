// A session's row, opened: one row for each event.

import { useState } from "preact/hooks";
import { get } from "../api/client";
import type { Hit, Session, TimelineEvent } from "../api/rows";
import { clock, dayAndClock, duration, plural, tokenBreakdown, words } from "../common/format";
import { useEvents } from "../api/hooks";
import { useLive } from "../api/live";
import { Cells, Headings, Problem, sorted, StatusBadge, type Column } from "../common/parts";
import { Link, replayPath, sessionPath } from "../common/router";

const ROWS_AT_A_TIME = 200;
const MOST_HITS = 1000;

function describe(event: TimelineEvent | Hit): string {
  if (event.kind !== "usage") return "excerpt" in event ? event.excerpt : event.detail || "(empty)";
  return [event.detail, event.model, tokenBreakdown(event)].filter(Boolean).join(" · ");
}

function destination(event: TimelineEvent): string {
  return event.kind === "terminal_line"
    ? `${replayPath(String(event.data.recording), event.ts)}&${new URLSearchParams({ line: event.detail.slice(0, 60) })}`
    : sessionPath(event.session_key, event.id);
}

const COLUMNS: Column<TimelineEvent>[] = [
  {
    name: "time",
    label: "Time",
    value: (event) => Date.parse(event.ts),
    cell: (event) => <span title={dayAndClock(event.ts)}>{clock(event.ts)}</span>,
  },
  {
    name: "kind",
    label: "Kind",
    value: (event) => event.kind,
    cell: (event) => <span class={`lane ${event.lane}`}>{words(event.kind)}</span>,
  },
  { name: "tool", label: "Tool", value: (event) => event.tool, cell: (event) => event.tool },
  {
    name: "took",
    label: "Duration",
    numeric: true,
    value: (event) => event.duration_s,
    cell: (event) => event.duration_s !== null && duration(event.duration_s),
  },
  {
    name: "status",
    label: "Status",
    value: (event) => event.status,
    cell: (event) => (event.status === "ok" ? <span class="muted">ok</span> : <StatusBadge status={event.status} />),
  },
  {
    name: "detail",
    label: "Detail",
    value: describe,
    cell: (event) => <Link href={destination(event)}>{describe(event)}</Link>,
  },
];

export function EventTable({ session, text }: { session: Session; text: string }) {
  const events = useEvents(session.key);
  const hits = useLive(text, async (signal) => {
    const parameters = { q: text, session: session.key, limit: MOST_HITS, body_limit: 0 };
    return text ? (await get("search", parameters, signal)).items.reverse() : [];
  }).data;
  const [sort, setSort] = useState({ name: "time", descending: false });
  const [limit, setLimit] = useState(ROWS_AT_A_TIME);
  const [everything, setEverything] = useState(false);

  const all = events.data?.events ?? [];
  const rows = sorted(hits?.length && !everything ? hits : all, COLUMNS, sort);
  const fromTheEnd = sort.name === "time" && !sort.descending; // New events must show.
  const more = rows.length > limit && (
    <button type="button" class="more" onClick={() => setLimit(limit + 5 * ROWS_AT_A_TIME)}>
      Show {fromTheEnd ? "earlier" : "more"} events ({rows.length - limit} left)
    </button>
  );
  return (
    <div class="events">
      <p class="muted">
        <Link href={sessionPath(session.key)}>Read the transcript</Link>
        {session.recording_id && <Link href={replayPath(session.recording_id)}>Replay its terminal</Link>}
        <span>{events.data ? plural(all.length, "event") : "Loading…"}</span>
        {!!hits?.length && (
          <button type="button" class="link" onClick={() => setEverything(!everything)}>
            {everything ? "Show only the matches" : `Showing ${plural(hits.length, "hit")}. Show all`}
          </button>
        )}
        <span>{session.state_reason}</span>
      </p>
      <Problem message={events.error} />
      {fromTheEnd && more}
      <table>
        <thead>
          <tr>
            <Headings columns={COLUMNS} sort={sort} onSort={setSort} />
          </tr>
        </thead>
        <tbody>
          {(fromTheEnd ? rows.slice(-limit) : rows.slice(0, limit)).map((event) => (
            <tr key={event.id} class="event" data-kind={event.kind}>
              <Cells columns={COLUMNS} row={event} />
            </tr>
          ))}
        </tbody>
      </table>
      {!fromTheEnd && more}
    </div>
  );
}
