// Harnesses and models side by side, by cost, time and failure rate.

import type { ComponentChildren } from "preact";
import { dollars, duration, NOT_RECORDED, plural } from "../common/format";
import { useListKeys } from "../common/keys";
import { Cells, Headings, Problem, sorted, sortIn, type Column } from "../common/parts";
import { usePerSession } from "../api/perSession";
import { Link, useTitle } from "../common/router";
import { Filters } from "../timeline/Filters";
import { listed, useSelection } from "../timeline/selection";
import { rootOf, totalsBy, type Rate, type Totals } from "./totals";

const unknown = <span class="muted">{NOT_RECORDED}</span>;

/** A column of numbers, each over a bar that is scaled to `most`. */
function measure(
  rows: Totals[],
  name: string,
  label: string,
  value: (row: Totals) => number | null,
  show: (amount: number, row: Totals) => ComponentChildren,
  most = Math.max(...rows.map((row) => value(row) ?? 0)),
): Column<Totals> {
  const cell = (row: Totals) => {
    const amount = value(row);
    return (
      <span class="measure" data-label={label} style={{ "--share": amount && most ? amount / most : 0 }}>
        {amount === null ? unknown : show(amount, row)}
      </span>
    );
  };
  return { name, label, numeric: true, value, cell };
}

function rate(rows: Totals[], name: string, label: string, pick: (row: Totals) => Rate): Column<Totals> {
  const percent = (row: Totals) => (pick(row).of ? (100 * pick(row).failed) / pick(row).of : null);
  const show = (amount: number, row: Totals) => (
    <>
      <small>
        {pick(row).failed} of {pick(row).of}
      </small>{" "}
      {amount > 0 && amount < 1 ? "<1" : amount > 99 ? Math.floor(amount) : Math.round(amount)}%
    </>
  );
  return measure(rows, `failed-${name}`, label, percent, show, 100);
}

function Comparison({ facet, rows, query }: { facet: "harness" | "model"; rows: Totals[]; query: URLSearchParams }) {
  const partly = (row: Totals) => row.costedSessions < row.sessions;
  const sessionsOf = (name: string) => {
    const filters = [...query].filter(([key]) => key !== facet && key !== "sort");
    return `/timeline?${new URLSearchParams([...filters, [facet, name]])}`;
  };
  const columns: Column<Totals>[] = [
    {
      name: "name",
      label: facet === "model" ? "Model" : "Harness",
      value: (row) => row.name,
      cell: ({ name }) =>
        name === null ? (
          <span class="muted">model {NOT_RECORDED}</span>
        ) : (
          <Link href={sessionsOf(name)} title={name}>
            {name}
          </Link>
        ),
    },
    measure(rows, "sessions", "Sessions", (row) => row.sessions, String),
    measure(
      rows,
      "cost",
      "Cost",
      (row) => row.cost,
      (cost, row) => `${row.costIsPartial ? "≥ " : ""}${dollars(cost)}`,
    ),
    measure(
      rows,
      "each",
      "Cost per session",
      (row) => row.costPerSession,
      (cost, row) => (
        <>
          {partly(row) && <small>{row.costedSessions} known</small>} {dollars(cost)}
        </>
      ),
    ),
    measure(rows, "turn", "Median turn", (row) => row.turnSeconds, duration),
    measure(rows, "length", "Median session", (row) => row.sessionSeconds, duration),
    rate(rows, "sessions", "Failed sessions", (row) => row.failedSessions),
    rate(rows, "turns", "Failed turns", (row) => row.failedTurns),
    rate(rows, "calls", "Failed tool calls", (row) => row.failedCalls),
  ];
  const { sort, onSort } = sortIn(query, "-cost");
  return (
    <section>
      <h2 id={`by-${facet}`}>By {facet}</h2>
      <div class="table-frame">
        <table aria-labelledby={`by-${facet}`}>
          <thead>
            <tr>
              <Headings columns={columns} sort={sort} onSort={onSort} />
            </tr>
          </thead>
          <tbody>
            {sorted(rows, columns, sort).map((row) => (
              <tr key={row.name ?? ""}>
                <Cells columns={columns} row={row} />
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </section>
  );
}

export function ComparePage({ query }: { query: URLSearchParams }) {
  const { sessions, shown, searching, loaded, error } = useSelection(query);
  const byKey = new Map(sessions.map((session) => [session.key, session]));
  const chosen = new Set(shown.map((session) => rootOf(session, byKey)));
  const members = sessions.filter((session) => chosen.has(rootOf(session, byKey)));
  const shares = usePerSession("models", members);
  const parts = members.flatMap((session) =>
    shares.rowsOf(session).map((share) => ({
      ...share,
      session,
      root: rootOf(session, byKey),
      folded: session.helper && !query.has("helpers"),
    })),
  );
  useTitle("Compare");
  useListKeys(".col-name a");

  return (
    <main class="compare" aria-busy={!loaded || searching || !shares.complete}>
      <div class="heading">
        <h1>Compare</h1>
        {loaded && (
          <p class="muted">
            {plural(listed([...chosen], query).length, "session")}, with their subagents
            {!shares.complete && " · adding up…"}
          </p>
        )}
      </div>
      <Problem message={error ?? shares.error} />
      {sessions.length > 0 && <Filters sessions={sessions} shown={members} query={query} />}
      {parts.length > 0 && (
        <>
          <Comparison facet="harness" rows={totalsBy(parts, (part) => part.session.harness)} query={query} />
          <Comparison facet="model" rows={totalsBy(parts, (part) => part.model)} query={query} />
          <p class="muted note">
            Costs are list prices; “≥” means that some are not known. A session that used several models counts under
            each, with only that model's cost, turns and tool calls. A denied or cancelled call is not a failure. The
            tasks differed, so this says what happened, and not which is better.
          </p>
        </>
      )}
      {loaded && !members.length && (
        <p class="nothing muted">
          {sessions.length ? "No session matches these filters." : "There are no sessions to compare yet."}
        </p>
      )}
    </main>
  );
}
