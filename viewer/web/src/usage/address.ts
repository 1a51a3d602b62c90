// What the usage page's address asks for.

import type { Amounts } from "../api/rows";
import { withQuery } from "../common/router";
import { isDate, type Range } from "./ranges";

export const LABELS = ["model", "repository", "branch", "harness", "host", "agent", "ticket"] as const;
export const PERIODS = ["day", "week", "month"] as const;
export const DIMENSIONS = [...LABELS, ...PERIODS];
export type Label = (typeof LABELS)[number];
export type Dimension = (typeof DIMENSIONS)[number];
export type Sum = Pick<Amounts, "cost_usd" | "unpriced_responses">;

export const isLabel = (name: string): name is Label => LABELS.includes(name as Label);

export function dimensionIn(query: URLSearchParams): Dimension {
  return DIMENSIONS.find((name) => name === query.get("by")) ?? "model";
}

/** A browser that cannot name its zone still knows its offset. */
export function browserZone(): string {
  const name = Intl.DateTimeFormat().resolvedOptions().timeZone;
  return name && name !== "Etc/Unknown" ? name : new Date().toTimeString().match(/[+-]\d{4}/)![0];
}

export function filtersIn(query: URLSearchParams): Partial<Record<Label, string[]>> {
  return Object.fromEntries(LABELS.map((name) => [name, query.getAll(name).filter(Boolean)]));
}

/** This page with some parameters changed. An empty value removes its parameter. */
export function pathWith(query: URLSearchParams, changes: Record<string, string>): string {
  const kept = [...query].filter(([name]) => !Object.hasOwn(changes, name));
  return withQuery("/usage", [...kept, ...Object.entries(changes)]);
}

/** This page for the days that are both in the range and in one of its periods. */
export function pathToDays(query: URLSearchParams, days: Range, within: Range): string {
  const since = isDate(within.since) && within.since > days.since ? within.since : days.since;
  const until = isDate(within.until) && within.until < days.until ? within.until : days.until;
  const by = query.get("by") ?? "";
  return pathWith(query, { range: "", since, until, by: isLabel(by) ? by : "", sort: "" });
}
