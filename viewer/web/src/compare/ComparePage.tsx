// Harnesses and models side by side, by cost, time and failure rate.

import type { Session } from "../api/rows";
import { dollars, dollarsAtLeast, duration, NOT_RECORDED } from "../common/format";
import { useListKeys } from "../common/keys";
import { Cells, Headings, Problem, sorted, sortIn, type Column } from "../common/parts";
import { capitalised, differIn, groupingIn, repositoryLabels, type PlaceFacet } from "../common/rows/places";
import { usePerSession } from "../api/perSession";
import { Link, useTitle, withQuery } from "../common/router";
import { Filters } from "../timeline/Filters";
import { bounds, filtersIn, hasFacet, listed } from "../timeline/filtering";
import { useSelection } from "../timeline/selection";
import { totalsBy, type Rate, type Totals } from "./totals";

type Facet = "harness" | "model" | PlaceFacet;

const unknown = <span class="muted">{NOT_RECORDED}</span>;

/** A column of numbers, each over a bar that is scaled to `most`, and after a `note` in small type. */
function measure(
  rows: Totals[],
  name: string,
  label: string,
  value: (row: Totals) => number | null,
  show: (amount: number, row: Totals) => string,
  {
    most = Math.max(...rows.map((row) => value(row) ?? 0)),
    note,
  }: { most?: number; note?: (row: Totals) => string } = {},
): Column<Totals> {
  const cell = (row: Totals) => {
    const amount = value(row);
    return (
      <span class="measure" data-label={label} style={{ "--share": amount && most ? amount / most : 0 }}>
        {amount === null ? (
          unknown
        ) : (
          <>
            {note?.(row) && (
              <>
                <small>{note(row)}</small>{" "}
              </>
            )}
            <span class="figure">{show(amount, row)}</span>
          </>
        )}
      </span>
    );
  };
  return { name, label, numeric: true, value, cell };
}

function rate(rows: Totals[], name: string, label: string, pick: (row: Totals) => Rate): Column<Totals> {
  const percent = (row: Totals) => (pick(row).of ? (100 * pick(row).failed) / pick(row).of : null);
  const show = (amount: number) =>
    `${amount > 0 && amount < 1 ? "<1" : amount > 99 ? Math.floor(amount) : Math.round(amount)}%`;
  const note = (row: Totals) => `${pick(row).failed} of ${pick(row).of}`;
  return measure(rows, `failed-${name}`, label, percent, show, { most: 100, note });
}

interface Props {
  facet: Facet;
  rows: Totals[];
  query: URLSearchParams;
  pathTo: (facet: Facet, name: string, roots: Session[]) => string;
}

function Comparison({ facet, rows, query, pathTo }: Props) {
  const howManyKnown = (row: Totals) => (row.costedSessions < row.roots.length ? `${row.costedSessions} known` : "");
  const label = repositoryLabels(rows.flatMap((row) => row.roots));
  const columns: Column<Totals>[] = [
    {
      name: "name",
      label: capitalised(facet),
      value: (row) => row.name,
      cell: ({ name, roots }) =>
        name === null ? (
          <span class="muted">
            {facet} {NOT_RECORDED}
          </span>
        ) : (
          <Link href={pathTo(facet, name, roots)} title={name}>
            {facet === "repository" ? label(name) : name}
          </Link>
        ),
    },
    measure(rows, "sessions", "Sessions", (row) => row.roots.length, String),
    measure(
      rows,
      "cost",
      "Cost",
      (row) => row.cost,
      (cost, row) => (row.costIsPartial ? dollarsAtLeast : dollars)(cost),
    ),
    measure(rows, "each", "Cost per session", (row) => row.costPerSession, dollars, { note: howManyKnown }),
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
  const { sessions, families, shown, searching, known, ifEmpty, now, loaded, error } = useSelection(query);
  const members = families.membersWith(shown);
  const shares = usePerSession("models", members);
  const parts = members.flatMap((session) =>
    shares.rowsOf(session).map((share) => ({
      ...share,
      session,
      root: families.rootOf(session),
      folded: session.helper && !query.has("helpers"),
    })),
  );
  // The timeline's filters choose a subagent apart from its parent, so a plain filter may not list what a row counts.
  const passingRoots = listed(families.rootsAmong(shown), query);
  const pathTo = (facet: Facet, name: string, roots: Session[]) => {
    const plainly = new Set(passingRoots.filter((root) => hasFacet(root, facet, name)));
    const isPlain =
      !query.has("whole") &&
      (query.get(facet) ?? name) === name &&
      plainly.size === roots.length &&
      roots.every((root) => plainly.has(root));
    const kept = filtersIn(query).filter(([key]) => !(isPlain && key === facet));
    const added: [string, string] = isPlain ? [facet, name] : ["whole", `${facet}:${name}`];
    return withQuery("/timeline", [...kept, added, ["helpers", query.get("helpers") ?? ""]]);
  };
  const { since, until } = bounds(query, now);
  const grouping = groupingIn(query);
  const byPlace = (facet: PlaceFacet) => (
    <Comparison facet={facet} rows={totalsBy(parts, (part) => part.session[facet])} {...{ query, pathTo }} />
  );
  useTitle("Compare");
  useListKeys(".col-name a");

  return (
    <main class="compare" aria-busy={!loaded || searching || !shares.complete}>
      <div class="heading">
        <h1>Compare</h1>
        {loaded && known && (
          <p class="muted">
            {families.count(listed(members, query))}
            {!!(since || until) && ", counted from start to end, not only in this range"}
            {!shares.complete && " · adding up…"}
          </p>
        )}
      </div>
      <Problem message={error ?? shares.error} />
      {sessions.length > 0 && <Filters sessions={sessions} shown={members} query={query} />}
      {parts.length > 0 && (
        <>
          {grouping && byPlace(grouping)}
          <Comparison facet="harness" rows={totalsBy(parts, (part) => part.session.harness)} {...{ query, pathTo }} />
          <Comparison facet="model" rows={totalsBy(parts, (part) => part.model)} {...{ query, pathTo }} />
          {!grouping && differIn(members, "repository") && byPlace("repository")}
          <p class="muted note">
            A subagent counts as part of its session. Costs are list prices; “≥” means that some are not known. A
            session that used several models counts under each, with only that model's cost, turns and tool calls. A
            denied or cancelled call is not a failure. The tasks differed, so this says what happened, and not which is
            better.
          </p>
        </>
      )}
      {loaded && !members.length && (
        <p class="nothing muted">{sessions.length ? ifEmpty : "There are no sessions to compare yet."}</p>
      )}
    </main>
  );
}
