import { Fragment } from "preact";
import { STATES, type Session } from "../api/rows";
import { ago, compact, dayAndClock, dayAndMinute, duration, tokenBreakdown, totalTokens } from "../common/format";
import { Cells, Cost, Headings, Missing, sorted, sortIn, StateBadge, type Column } from "../common/parts";
import { useKept } from "../common/place";
import { capitalised, differIn, grouped, groupingIn, repositoryLabels, type PlaceFacet } from "../common/rows/places";
import { Link, setQuery } from "../common/router";
import { foundPath } from "../search/links";
import { EventTable } from "./EventTable";
import { Families, filtersIn, isOver } from "./filtering";
import { Memo } from "../common/rerender";
import { isAttended, useChanged, useHeld } from "../common/steady";
import { useFittingColumns } from "./useFittingColumns";

const ROWS_AT_A_TIME = 150;
// The order in which columns give way in a narrow window.
const SPARE_COLUMNS =
  "started tokens category outcome ticket host model duration branch harness tools repository agent cost activity".split(
    " ",
  );

const OPTIONAL_COLUMNS = ["repository", "branch", "ticket", "outcome", "category"];

type Row = Session & { depth?: number };
type SearchesIn = (session: Session) => string[];

function label(
  name: "agent" | "ticket" | "harness" | "outcome" | "category" | PlaceFacet,
  shorten = (text: string) => text,
): Column<Row> {
  const cell = (row: Row) =>
    row[name] === null ? (
      <Missing />
    ) : (
      <span title={name === "agent" ? (row.project ?? "") : row[name]}>{shorten(row[name])}</span>
    );
  return { name, label: capitalised(name), value: (row) => row[name], cell };
}

function Title({ row, search = "" }: { row: Row; search?: string }) {
  return (
    <span class="title" style={{ paddingLeft: `${Math.min(row.depth ?? 0, 5)}em` }}>
      {row.relation && <span class="badge">{row.helper ? "helper" : row.relation}</span>}
      <Link href={foundPath(row.key, search)} title={`${row.title ?? ""}\n${row.session_id}`.trim()}>
        {row.title ?? row.session_id}
      </Link>
    </span>
  );
}

function Tools({ row }: { row: Row }) {
  if (row.tool_calls === null) return <Missing />;
  return (
    <>
      {!!row.tool_errors && (
        <span class="failures" title="Failed, denied or cancelled">
          {row.tool_errors} failed ·{" "}
        </span>
      )}
      {row.tool_calls}
    </>
  );
}

const columnsFor = (sessions: Session[], searchesIn: SearchesIn, now: number): Column<Row>[] => [
  {
    name: "state",
    label: "State",
    value: (row) => STATES.indexOf(row.state),
    cell: (row) => <StateBadge session={row} />,
  },
  {
    name: "title",
    label: "Session",
    value: (row) => row.title ?? row.session_id,
    cell: (row) => <Title row={row} search={searchesIn(row).at(-1)} />,
  },
  label("agent"),
  label("repository", repositoryLabels(sessions)),
  label("branch"),
  label("host"),
  label("ticket"),
  label("harness"),
  {
    name: "model",
    label: "Model",
    value: (row) => row.models.join() || null,
    cell: (row) =>
      row.models.length ? <span title={row.models.join(", ")}>{row.models.join(", ")}</span> : <Missing />,
  },
  {
    name: "started",
    label: "Started",
    numeric: true,
    value: (row) => Date.parse(row.started_at),
    cell: (row) => dayAndMinute(row.started_at),
  },
  {
    name: "activity",
    label: "Active",
    numeric: true,
    // Sessions that are in a turn compare as equal, or their rows would swap places with every event.
    value: (row) => (row.state !== "idle" && !isOver(row.state) ? Number.MAX_VALUE : Date.parse(row.last_activity_at)),
    cell: (row) => <span title={dayAndClock(row.last_activity_at)}>{ago(row.last_activity_at, now)}</span>,
  },
  {
    name: "duration",
    label: "Duration",
    numeric: true,
    value: (row) => row.duration_s || null,
    cell: (row) => (row.duration_s ? duration(row.duration_s) : <Missing />),
  },
  {
    name: "tools",
    label: "Tool calls",
    numeric: true,
    value: (row) => row.tool_calls,
    cell: (row) => <Tools row={row} />,
  },
  {
    name: "tokens",
    label: "Tokens",
    numeric: true,
    value: totalTokens,
    cell: (row) =>
      row.input_tokens === null ? <Missing /> : <span title={tokenBreakdown(row)}>{compact(totalTokens(row)!)}</span>,
  },
  { name: "cost", label: "Cost", numeric: true, value: (row) => row.cost_usd, cell: (row) => <Cost session={row} /> },
  label("outcome"),
  label("category"),
];

/** Put each subagent under its parent. A family takes the place of its first member in the given order. */
function nested(rows: Session[]): Row[] {
  const byKey = new Map(rows.map((row) => [row.key, row]));
  const parentOf = (row: Session) => (row.relation === "subagent" ? byKey.get(row.parent_key ?? "") : undefined);
  const children = new Map<Session | undefined, Session[]>(rows.map((row) => [row, []]));
  for (const row of rows) children.get(parentOf(row))?.push(row);
  const placed = new Map<string, Row>();
  const place = (row: Session, depth: number) => {
    if (placed.has(row.key)) return;
    placed.set(row.key, { ...row, depth });
    children.get(row)?.forEach((child) => place(child, depth + 1));
  };
  for (const row of rows) {
    const ancestry = new Set([row]);
    for (const member of ancestry) ancestry.add(parentOf(member) ?? member);
    place([...ancestry].at(-1)!, 0);
  }
  return [...placed.values()];
}

function GroupHeading({ name, rows, span }: { name: string; rows: Session[]; span: number }) {
  return (
    <tr class="group">
      <th scope="colgroup" colSpan={span}>
        <bdi>{name}</bdi> <span class="muted">{new Families(rows).count(rows)}</span>
      </th>
    </tr>
  );
}

interface Props {
  sessions: Session[];
  searchesIn: SearchesIn;
  query: URLSearchParams;
  now: number;
  firstRows: number;
  ifEmpty: string;
  /** Whether it is below the wall, where its rows keep their order under the pointer and the keyboard's focus. */
  isSteady: boolean;
}

/** Those that `earlier` lacks come last. */
function inOrderOf(earlier: Session[], sessions: Session[]): Session[] {
  const places = new Map(earlier.map(({ key }, index) => [key, index]));
  return sessions.toSorted((a, b) => (places.get(a.key) ?? earlier.length) - (places.get(b.key) ?? earlier.length));
}

export function SessionTable({ sessions, searchesIn, query, now, firstRows, ifEmpty, isSteady }: Props) {
  const [limit, setLimit] = useKept("sessionRows", firstRows);
  const { sort, onSort, isUsual } = sortIn(query, "-activity");
  const open = new Set(query.get("open")?.split(".") ?? []);
  const toggle = (key: string) => setQuery({ open: [...(open.delete(key) ? open : open.add(key))].join(".") });

  // Only some sessions have these labels, so their columns come with them.
  const recorded = columnsFor(sessions, searchesIn, now).filter(({ name, value }) =>
    name === "host" ? differIn(sessions, name) : !OPTIONAL_COLUMNS.includes(name) || sessions.some(value),
  );
  const { frame, leftOut } = useFittingColumns(
    SPARE_COLUMNS.filter((name) => name !== sort.name && recorded.some((column) => column.name === name)),
  );
  const columns = recorded.filter(({ name }) => !leftOut.includes(name));
  const fresh = sorted(sessions, columns, sort);
  const isRearranged = useChanged(JSON.stringify([sort, filtersIn(query)]));
  const isHeld = isSteady && !isRearranged && isAttended(".sessions");
  const ordered = useHeld(fresh, isHeld, (held) => inOrderOf(held, fresh));
  const groups = grouped(ordered, groupingIn(query), (row) => row).map(([name, members]) => ({
    name,
    rows: (isUsual ? nested(members) : members) as Row[],
  }));
  const rows = groups.flatMap((group) => group.rows);
  const begunBy = new Map(groups.filter(({ name }) => name).map((group) => [group.rows[0], group]));
  // Any change lays the whole table out, so below a busy wall its figures follow once a second.
  const isSameSecond = !useChanged(String(Math.floor(now / 1000)));
  const byKey = useHeld(new Map(sessions.map((session) => [session.key, session])), isSteady && isSameSecond);
  // A repository's label depends on the others that are listed.
  const layout = JSON.stringify([columns.map(({ name }) => name), [...new Set(sessions.map((row) => row.repository))]]);
  if (!rows.length) return <p class="nothing muted">{ifEmpty}</p>;
  return (
    <div class="table-frame" ref={frame}>
      <table class="sessions">
        <thead>
          <tr>
            <td class="col-toggle" />
            <Headings columns={columns} sort={sort} onSort={onSort} />
          </tr>
        </thead>
        <tbody>
          {rows.slice(0, limit).map((row) => (
            <Fragment key={row.key}>
              {begunBy.has(row) && <GroupHeading {...begunBy.get(row)!} span={columns.length + 1} />}
              <tr
                class="session"
                data-session={row.session_id}
                onClick={(event) => (event.target as Element).closest("a") || toggle(row.key)}
              >
                <td class="col-toggle">
                  <button type="button" class="chevron" aria-label="Show events" aria-expanded={open.has(row.key)} />
                </td>
                <Memo
                  on={[
                    byKey.get(row.key),
                    row.state,
                    row.title,
                    row.depth,
                    ago(row.last_activity_at, now),
                    searchesIn(row).at(-1),
                    layout,
                  ]}
                >
                  {() => <Cells columns={columns} row={row} />}
                </Memo>
              </tr>
              {open.has(row.key) && (
                <tr class="opened">
                  <td colSpan={columns.length + 1}>
                    <EventTable session={row} searches={searchesIn(row)} />
                  </td>
                </tr>
              )}
            </Fragment>
          ))}
        </tbody>
      </table>
      {rows.length > limit && (
        <button type="button" class="more" onClick={() => setLimit(limit + ROWS_AT_A_TIME)}>
          Show more ({rows.length - limit} left)
        </button>
      )}
    </div>
  );
}
