// What was spent, over time and by any label.

import { useState } from "preact/hooks";
import { download, get } from "../api/client";
import { LONG_PAUSE_MS, useLive } from "../api/live";
import type { UsageOverview } from "../api/rows";
import { duration, plural } from "../common/format";
import { useListKeys } from "../common/keys";
import { Problem } from "../common/parts";
import { useTitle, withQuery } from "../common/router";
import { browserZone, dimensionIn, filtersIn, isLabel } from "./address";
import { Chart } from "./Chart";
import { Dimensions, Tiles, UsageFilters } from "./Controls";
import { describe, localDate, periodFor, rangeIn, type Range } from "./ranges";
import { CostliestSessions, DimensionTable } from "./Tables";
import { useLatest } from "./useLatest";

const ROWS = 20;
const MORE_ROWS = 1000;
const LONG_RANGE_PAUSE_MS = 3000; // Its sums take longer, and a new response hardly shows in them.
const DAY_S = 86_400;
const LONGEST_NAMED_RETENTION_S = 50 * 365 * DAY_S;

const keptFor = (seconds: number) => (seconds % DAY_S ? duration(seconds) : plural(seconds / DAY_S, "day"));

/** The sums come with the choices that they were fetched for, since they stay on the page until the next ones come. */
function useUsage(query: URLSearchParams, { since, until }: Range, today: string) {
  const by = dimensionIn(query);
  const range = { since, until };
  const fitting = periodFor(range, today);
  const [period, label] = isLabel(by) ? [fitting, by] : [by, "model" as const];
  const limit = query.has("rows") ? MORE_ROWS : ROWS;
  const scope = { ...filtersIn(query), ...range, tz: browserZone() };
  const load = async (signal: AbortSignal) => {
    const sums = await get("usage/overview", { ...scope, period, by: label, limit }, signal);
    return { by, period, label, range, sums };
  };
  const pauseMs = fitting === "hour" || fitting === "day" ? LONG_PAUSE_MS : LONG_RANGE_PAUSE_MS;
  return { scope, ...useLive(JSON.stringify([scope, by, limit]), load, pauseMs) };
}

function Notes({ unpriced_models, retention_s }: UsageOverview) {
  const models = unpriced_models.map((model) => model ?? "responses that name no model");
  return (
    <>
      {models.length > 0 && (
        <p class="warning note">
          Costs leave out what has no known price: {models.join(", ")}. Add a model under <code>[prices]</code> in{" "}
          <code>config.toml</code>.
        </p>
      )}
      <p class="muted note">
        Costs are list prices, and not your bill. A response counts at its own time, and a subagent's as its session's.
        Totals are kept {retention_s > LONGEST_NAMED_RETENTION_S ? "forever" : `for ${keptFor(retention_s)}`}.
      </p>
    </>
  );
}

function Nothing({ is_any_kept }: UsageOverview) {
  return is_any_kept ? (
    <p class="nothing muted">Nothing was spent in this range, with these filters.</p>
  ) : (
    <p class="nothing muted">
      No usage is stored yet. It appears here as agents work, and <code>agenttrail doctor</code> shows where their logs
      are looked for.
    </p>
  );
}

export function UsagePage({ query }: { query: URLSearchParams }) {
  const today = localDate(Date.now());
  const range = rangeIn(query, today);
  const by = dimensionIn(query);
  const { scope, data, error } = useUsage(query, range, today);
  const latest = useLatest(data);
  const shown = error && !data ? undefined : latest;
  const [downloadError, setDownloadError] = useState<string>();
  const save = () => {
    const parameters = Object.entries({ ...scope, by }).flatMap(([name, values]) =>
      [values].flat().map((value): [string, string] => [name, value]),
    );
    setDownloadError(undefined);
    download(withQuery("usage/csv", parameters)).catch((failure: Error) => setDownloadError(failure.message));
  };
  useTitle("Usage");
  useListKeys(".col-name a");

  return (
    <main class="usage" aria-busy={!data && !error}>
      <div class="heading">
        <h1>Usage</h1>
        <p class="muted">
          {describe(range)} · {scope.tz}
        </p>
        <button type="button" class="link" onClick={save}>
          Download CSV
        </button>
      </div>
      <Tiles {...{ query, range, today }} />
      <UsageFilters {...{ query, range, today }} />
      <Dimensions by={by} />
      <Problem message={error ?? downloadError} />
      {shown &&
        (shown.sums.bars.length ? (
          <div class="sums">
            <Chart {...shown} query={query} />
            <DimensionTable {...shown} query={query} />
            <Notes {...shown.sums} />
            <CostliestSessions rows={shown.sums.sessions} />
          </div>
        ) : (
          <Nothing {...shown.sums} />
        ))}
    </main>
  );
}
