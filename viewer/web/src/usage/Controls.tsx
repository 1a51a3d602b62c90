// The usage page's ranges, filters and dimensions. Every choice lives in the URL.

import { useEffect, useRef } from "preact/hooks";
import { get } from "../api/client";
import { LONG_PAUSE_MS, useLive } from "../api/live";
import { setQuery } from "../common/router";
import { browserZone, DIMENSIONS, filtersIn, LABELS, type Dimension } from "./address";
import { costOf, shortNames, sumOf } from "./figures";
import { isDate, namedRanges, USUAL_RANGE, type Range } from "./ranges";
import { useLatest } from "./useLatest";

const TILES = ["today", "week", "month", "last-month"];
const CHOICES_PAUSE_MS = 5000;

const chooseRange = (name: string) => setQuery({ range: name === USUAL_RANGE ? "" : name, since: "", until: "" });
const clearFilters = () => setQuery(Object.fromEntries(LABELS.map((name) => [name, ""])));

interface Props {
  query: URLSearchParams;
  range: Range & { name: string };
  today: string;
}

/** What the usual ranges cost, under the page's filters. Each is also a button that chooses its range. */
export function Tiles({ query, range, today }: Props) {
  const named = namedRanges(today);
  const scope = { ...filtersIn(query), since: named["last-month"]!.since, tz: browserZone() };
  const { data } = useLive(JSON.stringify(scope), (signal) => get("usage", scope, signal), LONG_PAUSE_MS);
  return (
    <div class="tiles">
      {TILES.map((name) => {
        const { label, since, until } = named[name]!;
        const days = data?.items.filter(({ day }) => since <= day! && day! <= until);
        const isChosen = range.name === name;
        return (
          <button type="button" aria-pressed={isChosen} onClick={() => chooseRange(isChosen ? USUAL_RANGE : name)}>
            <span>{label}</span> <strong>{days ? costOf(sumOf(days)) : "…"}</strong>
          </button>
        );
      })}
    </div>
  );
}

function DateInput({ name, label, range }: { name: keyof Range; label: string; range: Range }) {
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => {
    if (field.current !== document.activeElement) field.current!.value = isDate(range[name]) ? range[name] : "";
  }, [range[name]]);
  // A year that is half typed is not a date yet.
  const choose = (text: string) => isDate(text) && setQuery({ [name]: text });
  return (
    <label class="muted">
      {label} <input type="date" ref={field} onChange={(event) => choose(event.currentTarget.value)} />
    </label>
  );
}

export function UsageFilters({ query, range, today }: Props) {
  const scope = { since: range.since, until: range.until, tz: browserZone() };
  const { data } = useLive(JSON.stringify(scope), (signal) => get("usage/choices", scope, signal), CHOICES_PAUSE_MS);
  const choices = useLatest(data);
  const chooseEnds = () => setQuery({ range: "", since: range.since || today, until: range.until || today });
  return (
    <form class="filters" aria-label="Filters" onSubmit={(event) => event.preventDefault()}>
      <select
        aria-label="Time range"
        class={range.name === USUAL_RANGE ? "" : "set"}
        value={range.name}
        onChange={({ currentTarget: { value } }) => (value ? chooseRange(value) : chooseEnds())}
      >
        {Object.entries(namedRanges(today)).map(([name, { label }]) => (
          <option value={name}>{label}</option>
        ))}
        <option value="">Between…</option>
      </select>
      {!range.name && (
        <span class="between">
          <DateInput name="since" label="From" range={range} />
          <DateInput name="until" label="to" range={range} />
        </span>
      )}
      {LABELS.map((name) => {
        const chosen = query.get(name) ?? "";
        const options = [...new Set([chosen, ...(choices?.[name] ?? [])])].filter(Boolean).sort();
        const shortName = shortNames(name, options);
        return options.length ? (
          <select
            key={name}
            aria-label={name[0]!.toUpperCase() + name.slice(1)}
            class={chosen ? "set" : ""}
            value={chosen}
            onChange={(event) => setQuery({ [name]: event.currentTarget.value })}
          >
            <option value="">Any {name}</option>
            {options.map((option) => (
              <option key={option} value={option}>
                {shortName(option)}
              </option>
            ))}
          </select>
        ) : null;
      })}
      {LABELS.some((name) => query.get(name)) && (
        <button type="button" class="link" onClick={clearFilters}>
          Clear filters
        </button>
      )}
    </form>
  );
}

export function Dimensions({ by }: { by: Dimension }) {
  return (
    <div class="dimensions" role="radiogroup" aria-label="Group by">
      {DIMENSIONS.map((name) => (
        <label key={name}>
          <input
            type="radio"
            name="by"
            checked={name === by}
            onChange={() => setQuery({ by: name, sort: "", rows: "" })}
          />
          {name}
        </label>
      ))}
    </div>
  );
}
