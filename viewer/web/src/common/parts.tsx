// Small pieces that several pages use.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { EventStatus, Session } from "../api/rows";
import { dollars, dollarsAtLeast, NOT_RECORDED, plural } from "./format";
import { setQuery } from "./router";
import { compare, type SortValue } from "./sorting";

const TYPING_MS = 150;
const LONGEST_SEARCH = 500;

export function StateBadge({ session }: { session: Session }) {
  return (
    <span class={`state ${session.state}`} title={session.state_reason}>
      {session.state}
    </span>
  );
}

export function StatusBadge({ status }: { status: EventStatus }) {
  return status === "ok" ? null : <span class={`badge ${status}`}>{status === "error" ? "failed" : status}</span>;
}

export function Missing() {
  return (
    <span class="muted" title={NOT_RECORDED} role="img" aria-label={NOT_RECORDED}>
      –
    </span>
  );
}

export function Cost({ session }: { session: Session }) {
  const unpriced = session.unpriced_responses;
  if (!unpriced) return session.cost_usd === null ? <Missing /> : <>{dollars(session.cost_usd)}</>;
  const why = `${plural(unpriced, "response")} from a model with no known price. Add it under [prices] in config.toml.`;
  return <span title={why}>{session.cost_usd === null ? "no price" : dollarsAtLeast(session.cost_usd)}</span>;
}

export function Problem({ message }: { message: string | undefined }) {
  return message ? (
    <p class="problem" role="alert">
      {message}
    </p>
  ) : null;
}

/**
 * A field for the address's `q`, or for its `name`. The address follows the typing after a pause, and so is often
 * behind it. Its text is therefore put in the field only when something else has changed it, such as Back.
 */
export function SearchField(props: { query: URLSearchParams; name?: string; label: string; placeholder: string }) {
  const { name = "q" } = props;
  const text = props.query.get(name) ?? "";
  const field = useRef<HTMLInputElement>(null);
  const typing = useRef({ written: "", timer: 0 }).current;
  const cancel = () => clearTimeout(typing.timer);
  const write = () => {
    cancel();
    typing.written = field.current!.value;
    setQuery({ [name]: typing.written });
  };
  useLayoutEffect(() => {
    if (text === typing.written) return;
    cancel();
    field.current!.value = typing.written = text;
  }, [text]);
  useLayoutEffect(() => cancel, []);
  return (
    <input
      ref={field}
      type="search"
      aria-label={props.label}
      placeholder={props.placeholder}
      maxLength={LONGEST_SEARCH}
      onInput={() => {
        cancel();
        typing.timer = window.setTimeout(write, TYPING_MS);
      }}
      onKeyDown={(event) => event.key === "Enter" && write()}
    />
  );
}

export interface Column<Row> {
  name: string;
  label: string;
  value: (row: Row) => SortValue;
  cell: (row: Row) => ComponentChildren;
  numeric?: boolean; // Aligned right, and sorted from the largest first.
}

export interface Sort {
  name: string;
  descending: boolean;
}

/** Keep the order in the URL: a column's name, after a minus if descending. */
export function sortIn(query: URLSearchParams, usual: string) {
  const chosen = query.get("sort") ?? usual;
  const onSort = ({ name, descending }: Sort) => {
    const sort = `${descending ? "-" : ""}${name}`;
    setQuery({ sort: sort === usual ? "" : sort });
  };
  const sort = { name: chosen.replace(/^-/, ""), descending: chosen.startsWith("-") };
  return { sort, onSort, isUsual: chosen === usual };
}

export function sorted<Row>(rows: Row[], columns: Column<Row>[], sort: Sort): Row[] {
  const value = columns.find((column) => column.name === sort.name)?.value;
  return value ? rows.toSorted((a, b) => compare(value(a), value(b), sort.descending)) : rows;
}

const cellClass = <Row,>(column: Column<Row>) => `col-${column.name}${column.numeric ? " numeric" : ""}`;

export function Headings<Row>({
  columns,
  sort,
  onSort,
}: {
  columns: Column<Row>[];
  sort: Sort;
  onSort: (sort: Sort) => void;
}) {
  return columns.map((column) => {
    const active = column.name === sort.name;
    return (
      <th
        scope="col"
        class={cellClass(column)}
        aria-sort={active ? (sort.descending ? "descending" : "ascending") : undefined}
      >
        <button
          type="button"
          onClick={() => onSort({ name: column.name, descending: active ? !sort.descending : !!column.numeric })}
        >
          {column.label}
        </button>
      </th>
    );
  });
}

export function Cells<Row>({ columns, row }: { columns: Column<Row>[]; row: Row }) {
  return columns.map((column) => <td class={cellClass(column)}>{column.cell(row)}</td>);
}
