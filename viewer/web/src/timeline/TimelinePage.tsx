import { STATES, type Session } from "../api/rows";
import { dollars, dollarsAtLeast } from "../common/format";
import { Gantt } from "../gantt/Gantt";
import { countHelpers } from "../common/rows/helpers";
import { useListKeys } from "../common/keys";
import { useStatus } from "../api/hooks";
import { useInbox } from "../api/useInbox";
import { Problem } from "../common/parts";
import { useTitle } from "../common/router";
import { Wall } from "../wall/Wall";
import { Filters } from "./Filters";
import { bounds, listed } from "./filtering";
import { useSelection } from "./selection";
import { SessionTable } from "./SessionTable";
import { Empty, isLoading, Progress, Sources } from "./Sources";

/** The sum of these sessions' costs, and what it covers. */
function totalCost(shown: Session[], query: URLSearchParams, now: number): string | null {
  if (shown.every((session) => session.cost_usd === null)) return null;
  const sum = shown.reduce((total, session) => total + (session.cost_usd ?? 0), 0);
  const isPartial = shown.some((session) => session.cost_usd === null || session.unpriced_responses);
  const { since, until } = bounds(query, now);
  const whose = countHelpers(shown) && !query.has("helpers") ? "these sessions and their helpers" : "these sessions";
  const when = since || until ? " from start to end, not only in this range" : "";
  return `${(isPartial ? dollarsAtLeast : dollars)(sum)} for ${whose}${when}`;
}

export function TimelinePage({ query, withWall }: { query: URLSearchParams; withWall: boolean }) {
  const { sessions, families, atAnyTime, shown, searchesIn, searching, known, ifEmpty, now, loaded, error } =
    useSelection(query);
  const status = useStatus().data;
  const { data: items, error: inboxError } = useInbox(withWall);
  const inbox = withWall && (items ?? (inboxError ? [] : undefined));
  useTitle(withWall ? "" : "Timeline");
  useListKeys(".tile, .cards h2 a, tr.session .title a");

  const rows = listed(shown, query);
  const count = (state: string) => rows.filter((session) => session.state === state).length;
  const facts = [
    families.count(rows, listed(sessions, query)),
    ...STATES.filter((state) => state !== "ended" && count(state)).map((state) => `${count(state)} ${state}`),
    totalCost(shown, query, now),
  ];

  return (
    <main class="timeline" aria-busy={searching}>
      {inbox && sessions.length > 0 && <Wall {...{ sessions, inbox, query, now }} />}
      <header>
        <h1>Timeline</h1>
        {status && <Progress status={status} />}
      </header>
      <Problem message={error ?? inboxError} />
      {inbox === undefined ? null : sessions.length > 0 ? (
        <>
          {status && <Sources status={status} />}
          {!withWall && (
            <Gantt sessions={listed(atAnyTime, query)} query={query} now={now} ifEmpty={known ? undefined : ifEmpty} />
          )}
          <Filters sessions={sessions} shown={shown} query={query} />
          {/* Its length changes with the range, so above the chart it would move the bars under the pointer. */}
          <div class="heading">{known && <p class="muted">{facts.filter(Boolean).join(" · ")}</p>}</div>
          <SessionTable
            sessions={rows}
            searchesIn={searchesIn}
            query={query}
            now={now}
            firstRows={withWall ? 40 : 150}
            ifEmpty={ifEmpty}
            isSteady={withWall}
          />
        </>
      ) : (
        loaded && status && !isLoading(status) && <Empty status={status} />
      )}
    </main>
  );
}
