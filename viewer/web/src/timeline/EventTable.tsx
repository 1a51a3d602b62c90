// A session's row, opened: one row for each event.

import { get } from "../api/client";
import type { Hit, Session, TimelineEvent } from "../api/rows";
import { clock, dayAndClock, duration, plural, tokenBreakdown, words } from "../common/format";
import { useEvents } from "../api/hooks";
import { useLive } from "../api/live";
import { Cells, Headings, Problem, sorted, StatusBadge, type Column } from "../common/parts";
import { useKept } from "../common/place";
import { Link, replayPath } from "../common/router";
import { foundPath, hitPath } from "../search/links";
import { matchesIn, termsOf } from "../search/matches";

const ROWS_AT_A_TIME = 200;
const MOST_HITS = 1000;

function describe(event: TimelineEvent | Hit): string {
  const reason = event.kind === "tool_result" && event.reason;
  if (event.kind !== "usage") return "excerpt" in event ? event.excerpt : reason || event.detail || "(empty)";
  return [event.detail, event.model, tokenBreakdown(event)].filter(Boolean).join(" · ");
}

function Marked({ text, search }: { text: string; search: string }) {
  const pieces = [];
  let done = 0;
  for (const { start, end } of matchesIn(text, termsOf(search))) {
    if (end <= done) continue; // The matches of two terms can overlap.
    pieces.push(text.slice(done, start), <mark>{text.slice(Math.max(start, done), end)}</mark>);
    done = end;
  }
  return <>{[...pieces, text.slice(done)]}</>;
}

const isHit = (event: TimelineEvent | Hit) => "excerpt" in event;

/** `search` is the text that the hits among the rows hold. */
const columnsFor = (search: string): Column<TimelineEvent>[] => [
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
    cell: (event) => (
      <Link href={hitPath(event, isHit(event) ? search : "")}>
        {isHit(event) ? <Marked text={describe(event)} search={search} /> : describe(event)}
      </Link>
    ),
  },
];

/** The session's hits, oldest first, for the first of the searches that has any. */
function useHits(session: Session, searches: string[]) {
  return useLive(JSON.stringify(searches), async (signal) => {
    for (const q of searches) {
      const { items } = await get("search", { q, session: session.key, limit: MOST_HITS, body_limit: 0 }, signal);
      if (items.length) return { search: q, hits: items.reverse() };
    }
    return { search: "", hits: [] };
  });
}

export function EventTable({ session, searches }: { session: Session; searches: string[] }) {
  const isSearch = searches.length > 0;
  const events = useEvents(session.key);
  const found = useHits(session, searches);
  const { search = "", hits = [] } = found.data ?? {};
  const [sort, setSort] = useKept(`eventOrder ${session.key}`, { name: "time", descending: false });
  const [limit, setLimit] = useKept(`eventRows ${session.key}`, ROWS_AT_A_TIME);
  const [everything, setEverything] = useKept(`everyEvent ${session.key}`, false);

  const all = events.data?.events ?? [];
  const hitsById = new Map(hits.map((hit) => [hit.id, hit]));
  const onlyHits = isSearch && (!found.data || (hits.length > 0 && !everything));
  const columns = columnsFor(search);
  const rows = sorted(onlyHits ? hits : all.map((event) => hitsById.get(event.id) ?? event), columns, sort);
  const fromTheEnd = sort.name === "time" && !sort.descending; // New events must show.
  const more = rows.length > limit && (
    <button type="button" class="more" onClick={() => setLimit(limit + 5 * ROWS_AT_A_TIME)}>
      Show {fromTheEnd ? "earlier" : "more"} events ({rows.length - limit} left)
    </button>
  );
  return (
    <div class="events">
      <p class="muted">
        <Link href={foundPath(session.key, search)}>Read the transcript</Link>
        {session.recording_id && <Link href={replayPath(session.recording_id)}>Replay its terminal</Link>}
        <span>{events.data ? plural(all.length, "event") : "Loading…"}</span>
        {isSearch && !hits.length && !found.error && <span>{found.data ? "Only its labels match" : "Searching…"}</span>}
        {hits.length > 0 && (
          <button type="button" class="link" onClick={() => setEverything(!everything)}>
            {everything
              ? "Show only the matches"
              : `Showing ${hits.length < MOST_HITS ? "" : "the last "}${plural(hits.length, "hit")}. Show all`}
          </button>
        )}
        <span>{session.state_reason}</span>
      </p>
      <Problem message={events.error ?? found.error} />
      {fromTheEnd && more}
      <table>
        <thead>
          <tr>
            <Headings columns={columns} sort={sort} onSort={setSort} />
          </tr>
        </thead>
        <tbody>
          {(fromTheEnd ? rows.slice(-limit) : rows.slice(0, limit)).map((event) => (
            <tr key={event.id} class={isHit(event) ? "event hit" : "event"} data-kind={event.kind}>
              <Cells columns={columns} row={event} />
            </tr>
          ))}
        </tbody>
      </table>
      {!fromTheEnd && more}
    </div>
  );
}
