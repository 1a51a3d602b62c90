import { STATES } from "../api/rows";
import { dollars, plural } from "../common/format";
import { Gantt } from "../gantt/Gantt";
import { useListKeys } from "../common/keys";
import { useStatus } from "../api/hooks";
import { Problem } from "../common/parts";
import { useTitle } from "../common/router";
import { Wall } from "../wall/Wall";
import { Filters } from "./Filters";
import { listed, useSelection } from "./selection";
import { SessionTable } from "./SessionTable";
import { Empty, isLoading, Progress, Sources } from "./Sources";

export function TimelinePage({ query, withWall }: { query: URLSearchParams; withWall: boolean }) {
  const { sessions, atAnyTime, shown, searching, now, loaded, error } = useSelection(query);
  const status = useStatus().data;
  useTitle(withWall ? "" : "Timeline");
  useListKeys(".card h2 a, tr.session .title a");

  const rows = listed(shown, query);
  const total = listed(sessions, query).length;
  const count = (state: string) => rows.filter((session) => session.state === state).length;
  const facts = [
    (rows.length < total ? `${rows.length} of ` : "") + plural(total, "session"),
    ...STATES.filter((state) => state !== "ended" && count(state)).map((state) => `${count(state)} ${state}`),
    shown.some((session) => session.cost_usd !== null) &&
      (shown.some((session) => session.cost_usd === null || session.unpriced_responses) ? "at least " : "") +
        dollars(shown.reduce((sum, session) => sum + (session.cost_usd ?? 0), 0)),
  ];

  return (
    <main class="timeline" aria-busy={searching}>
      {withWall && sessions.length > 0 && <Wall sessions={sessions} now={now} />}
      <div class="heading">
        <h1>Timeline</h1>
        {sessions.length > 0 && <p class="muted">{facts.filter(Boolean).join(" · ")}</p>}
        {status && <Progress status={status} />}
      </div>
      <Problem message={error} />
      {sessions.length > 0 ? (
        <>
          {status && <Sources status={status} />}
          {!withWall && <Gantt sessions={listed(atAnyTime, query)} query={query} now={now} />}
          <Filters sessions={sessions} shown={shown} query={query} />
          <SessionTable sessions={rows} query={query} now={now} firstRows={withWall ? 40 : 150} />
        </>
      ) : (
        loaded && status && !isLoading(status) && <Empty status={status} />
      )}
    </main>
  );
}
