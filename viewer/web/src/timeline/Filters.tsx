// The filter bar. Every choice lives in the URL.

import { useEffect, useRef } from "preact/hooks";
import type { Session } from "../api/rows";
import { countHelpers, HelperToggle } from "../common/rows/helpers";
import { Problem, SearchField } from "../common/parts";
import { PlaceMenus } from "../common/rows/PlaceMenus";
import { capitalised } from "../common/rows/places";
import { setQuery } from "../common/router";
import { bounds, FACETS, FILTERS, filtersIn, parseWhole, rangeProblem, UNIT_MS } from "./filtering";

const AGES = { "1h": "Last hour", "6h": "Last 6 hours", "24h": "Last 24 hours", "3d": "Last 3 days" };

const clearFilters = () => setQuery(Object.fromEntries(FILTERS.map((name) => [name, ""])));

function TimeInput({ name, label, query }: { name: "since" | "until"; label: string; query: URLSearchParams }) {
  const time = bounds(query, Date.now())[name];
  const local = Number.isNaN(time)
    ? ""
    : new Date(time - new Date(time).getTimezoneOffset() * 60e3).toISOString().slice(0, 19);
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => {
    if (field.current !== document.activeElement) field.current!.value = local; // Do not disturb someone's typing.
  }, [local]);
  const choose = (text: string) => {
    if (!Number.isNaN(Date.parse(text))) setQuery({ [name]: new Date(text).toISOString() });
    else if (name === "until") setQuery({ until: "" }); // Without a start, these inputs would vanish mid-edit.
  };
  return (
    <label class="muted">
      {label}{" "}
      <input type="datetime-local" step={1} ref={field} onChange={(event) => choose(event.currentTarget.value)} />
    </label>
  );
}

function TimeFilter({ query }: { query: URLSearchParams }) {
  const since = query.get("since") ?? "";
  const custom = query.has("until") || (since !== "" && !Object.hasOwn(AGES, since));
  const dayAgo = () => new Date(Date.now() - UNIT_MS.d!).toISOString().slice(0, 16) + "Z";
  const choose = (value: string) => setQuery({ since: value === "custom" ? dayAgo() : value, until: "" });
  return (
    <>
      <select
        aria-label="Time range"
        class={since || custom ? "set" : ""}
        value={custom ? "custom" : since}
        onChange={(event) => choose(event.currentTarget.value)}
      >
        <option value="">Any time</option>
        {Object.entries(AGES).map(([age, label]) => (
          <option value={age}>{label}</option>
        ))}
        <option value="custom">Between…</option>
      </select>
      {custom && (
        <span class="between">
          <TimeInput name="since" label="From" query={query} />
          <TimeInput name="until" label="to" query={query} />
        </span>
      )}
    </>
  );
}

function WholeFilter({ query }: { query: URLSearchParams }) {
  const wanted = query.getAll("whole").map(parseWhole);
  return wanted.length ? (
    <button type="button" class="set" title="Remove this filter" onClick={() => setQuery({ whole: "" })}>
      Whole sessions with {wanted.map(({ facet, value }) => `${facet} ${value}`).join(" and ")}{" "}
      <span aria-hidden="true">×</span>
    </button>
  ) : null;
}

/** `shown` are the sessions that pass the filters. */
export function Filters({ sessions, shown, query }: { sessions: Session[]; shown: Session[]; query: URLSearchParams }) {
  return (
    <form class="filters" role="search" onSubmit={(event) => event.preventDefault()}>
      <SearchField query={query} label="Filter by text" placeholder="Search prompts, commands, output…" />
      <PlaceMenus rows={sessions} query={query} />
      {Object.entries(FACETS).map(([name, values]) => {
        const chosen = query.get(name) ?? "";
        const options = [...new Set([chosen, ...sessions.flatMap(values)])]
          .filter((value): value is string => !!value)
          .sort();
        if (!options.length) return null; // Only some sources record a ticket, an outcome or a category.
        return (
          <select
            key={name}
            aria-label={capitalised(name)}
            class={chosen ? "set" : ""}
            value={chosen}
            onChange={(event) => setQuery({ [name]: event.currentTarget.value })}
          >
            <option value="">Any {name}</option>
            {options.map((option) => (
              <option key={option} value={option}>
                {option}
              </option>
            ))}
          </select>
        );
      })}
      <TimeFilter query={query} />
      <WholeFilter query={query} />
      <HelperToggle
        count={countHelpers(shown)}
        shown={query.has("helpers")}
        onChange={(unfolded) => setQuery({ helpers: unfolded ? "1" : "" })}
      />
      {filtersIn(query).length > 0 && (
        <button type="button" class="link" onClick={clearFilters}>
          Clear filters
        </button>
      )}
      <Problem message={rangeProblem(query, Date.now())} />
    </form>
  );
}
