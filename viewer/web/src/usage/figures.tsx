// How the usage page writes its sums and its labels.

import type { Amounts } from "../api/rows";
import { compact, dollars, dollarsAtLeast, tokenBreakdown, totalTokens } from "../common/format";
import { repositoryLabels } from "../common/rows/places";
import type { Label, Sum } from "./address";

export function costOf({ cost_usd, unpriced_responses }: Sum): string {
  if (!unpriced_responses) return dollars(cost_usd ?? 0);
  return cost_usd === null ? "no price" : dollarsAtLeast(cost_usd);
}

export function sumOf(rows: Amounts[]): Sum {
  const priced = rows.filter((row) => row.cost_usd !== null);
  return {
    cost_usd: priced.length ? priced.reduce((sum, row) => sum + row.cost_usd!, 0) : null,
    unpriced_responses: rows.reduce((sum, row) => sum + row.unpriced_responses, 0),
  };
}

export const nameOf = (label: Label, value: string | null) => value ?? `no ${label}`;

/** Where room is short, a repository goes by the least that tells it from the others. */
export function shortNames(label: Label, values: (string | null)[]): (value: string | null) => string {
  const short = repositoryLabels(values.map((repository) => ({ repository, branch: null, host: null })));
  return (value) => (label === "repository" && value ? short(value) : nameOf(label, value));
}

export function AllTokens({ row }: { row: Amounts }) {
  return <span title={tokenBreakdown(row)}>{compact(totalTokens(row) ?? 0)}</span>;
}

/** The colour of the chart's series at that place. Any other place has the colour of all the rest. */
export function SeriesMark({ place }: { place: number }) {
  return <span class={`series-mark series-${place}`} aria-hidden="true" />;
}
