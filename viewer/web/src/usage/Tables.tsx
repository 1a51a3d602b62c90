// The usage page's tables: the chosen dimension, and the costliest sessions.

import type { Amounts, UsageOverview, UsageRow } from "../api/rows";
import { compact, totalTokens } from "../common/format";
import { Cells, Headings, sorted, sortIn, type Column } from "../common/parts";
import { Link, sessionPath, setQuery } from "../common/router";
import { isLabel, pathToDays, pathWith, type Dimension } from "./address";
import { AllTokens, costOf, nameOf, SeriesMark } from "./figures";
import { daysOf, longLabel, type Range } from "./ranges";

const TOKEN_KINDS = { input: "Input", output: "Output", cache_read: "Cache read", cache_write: "Cache write" };

/** In a narrow window, one column of all tokens takes the place of the four. */
const FIGURES: Column<Amounts>[] = [
  ...Object.entries(TOKEN_KINDS).map(([name, label]) => {
    const value = (row: Amounts) => row[`${name as keyof typeof TOKEN_KINDS}_tokens`];
    const cell = (row: Amounts) => <span title={value(row).toLocaleString("en")}>{compact(value(row))}</span>;
    return { name, label, numeric: true, value, cell };
  }),
  { name: "tokens", label: "Tokens", numeric: true, value: totalTokens, cell: (row) => <AllTokens row={row} /> },
  { name: "cost", label: "Cost", numeric: true, value: (row) => row.cost_usd, cell: costOf },
];

const costliest = (rows: Amounts[]) => Math.max(...rows.map((row) => row.cost_usd ?? 0));

/** A cost has a line under it, which is as long as its share of the highest. */
const shareOf = (row: Amounts, most: number) => ({ "--share": most && (row.cost_usd ?? 0) / most });

interface Props {
  by: Dimension;
  sums: UsageOverview;
  range: Range;
  query: URLSearchParams;
}

export function DimensionTable({ by, sums, range, query }: Props) {
  const rows = isLabel(by) ? sums.rows : sums.bars.map((bar) => ({ ...bar, [by]: bar.period }));
  const value = (row: UsageRow) => row[by] ?? null;
  const cell = (row: UsageRow) => {
    const name = value(row);
    if (!isLabel(by)) return <Link href={pathToDays(query, daysOf(by, name!), range)}>{longLabel(by, name!)}</Link>;
    return (
      <>
        <SeriesMark place={sums.series.indexOf(name)} />
        {name === null ? (
          <span class="muted">{nameOf(by, name)}</span>
        ) : (
          <Link href={pathWith(query, { [by]: name })}>{name}</Link>
        )}
      </>
    );
  };
  const columns: Column<UsageRow>[] = [{ name: "name", label: by, value, cell }, ...FIGURES];
  const { sort, onSort } = sortIn(query, isLabel(by) ? "-cost" : "-name");
  const most = costliest(rows);
  return (
    <div class="table-frame">
      <table aria-label={`Usage by ${by}`}>
        <thead>
          <tr>
            <Headings columns={columns} sort={sort} onSort={onSort} />
          </tr>
        </thead>
        <tbody>
          {sorted(rows, columns, sort).map((row) => (
            <tr key={value(row) ?? ""} style={shareOf(row, most)}>
              <Cells columns={columns} row={row} />
            </tr>
          ))}
        </tbody>
        <tfoot>
          <tr>
            <td class="col-name">
              Total{" "}
              {isLabel(by) && sums.has_more_rows && (
                <small class="muted">
                  with rows that are not shown.{" "}
                  {query.has("rows") ? (
                    "The CSV has them all."
                  ) : (
                    <button type="button" class="link" onClick={() => setQuery({ rows: "more" })}>
                      Show more
                    </button>
                  )}
                </small>
              )}
            </td>
            <Cells columns={FIGURES} row={sums.total} />
          </tr>
        </tfoot>
      </table>
    </div>
  );
}

export function CostliestSessions({ rows }: { rows: UsageRow[] }) {
  const most = costliest(rows);
  return (
    <section>
      <h2 id="costliest">Costliest sessions</h2>
      <div class="table-frame">
        <table aria-labelledby="costliest">
          <thead>
            <tr>
              <th scope="col">Session</th>
              {FIGURES.map(({ name, label }) => (
                <th scope="col" class={`col-${name} numeric`}>
                  {label}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map((row) => (
              <tr key={row.session_key ?? `${row.harness} ${row.session}`} style={shareOf(row, most)}>
                <td class="col-name">
                  {row.session_key ? (
                    <Link href={sessionPath(row.session_key)}>{row.title || row.session}</Link>
                  ) : (
                    <code>{row.session}</code>
                  )}{" "}
                  <small class="muted">
                    {row.agent} · {row.harness}
                    {!row.session_key && " · only its totals are kept"}
                  </small>
                </td>
                <Cells columns={FIGURES} row={row} />
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </section>
  );
}
