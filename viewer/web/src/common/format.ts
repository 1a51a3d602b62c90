// Numbers and times as people read them, in the reader's own zone.

import type { Tokens } from "../api/rows";

export const NOT_RECORDED = "not recorded";

const DAY_FORMAT = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const CLOCK_FORMAT = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const MINUTE_FORMAT = new Intl.DateTimeFormat(undefined, { timeStyle: "short", hourCycle: "h23" });
const COMPACT_FORMAT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const SMALL_FORMAT = new Intl.NumberFormat("en", { maximumSignificantDigits: 1 });

export const clock = (time: string | number) => CLOCK_FORMAT.format(new Date(time));
export const day = (time: string | number) => DAY_FORMAT.format(new Date(time));
export const minute = (time: string | number) => MINUTE_FORMAT.format(new Date(time));
export const dayAndMinute = (time: string | number) => `${day(time)}, ${minute(time)}`;
export const dayAndClock = (time: string | number) => `${day(time)}, ${clock(time)}`;
export const compact = (count: number) => COMPACT_FORMAT.format(count);
export const plural = (count: number, noun: string) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const words = (name: string) => name.replaceAll("_", " ");

const SECOND = { seconds: 1, symbol: "s" };
const MINUTE = { seconds: 60, symbol: "m" };
const HOUR = { seconds: 3600, symbol: "h" };
const DAY = { seconds: 86_400, symbol: "d" };
type Unit = typeof SECOND;

function inTwoUnits(seconds: number, large: Unit, small: Unit): string {
  const rest = Math.floor((seconds % large.seconds) / small.seconds);
  return `${Math.floor(seconds / large.seconds)}${large.symbol}${rest ? ` ${rest}${small.symbol}` : ""}`;
}

export function duration(seconds: number): string {
  if (seconds < 0.001) return "<1ms";
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)}ms`;
  if (seconds < 9.95) return `${seconds.toFixed(1)}s`;
  const whole = Math.round(seconds);
  if (whole < MINUTE.seconds) return `${whole}s`;
  if (whole < HOUR.seconds) return inTwoUnits(whole, MINUTE, SECOND);
  if (whole < DAY.seconds) return inTwoUnits(whole, HOUR, MINUTE);
  return inTwoUnits(whole, DAY, HOUR);
}

export function ago(time: string, now: number): string {
  const seconds = (now - Date.parse(time)) / 1000;
  return seconds < 10 ? "just now" : `${duration(seconds).split(" ")[0]} ago`;
}

export function dollars(amount: number): string {
  return amount > 0 && amount < 0.005 ? "<$0.01" : `$${amount.toFixed(2)}`;
}

/** A sum that leaves out some costs. A small one keeps a digit, since "≥ <$0.01" would say nothing. */
export function dollarsAtLeast(amount: number): string {
  return `≥ ${amount > 0 && amount < 0.01 ? `$${SMALL_FORMAT.format(amount)}` : dollars(amount)}`;
}

export function totalTokens(row: Tokens): number | null {
  if (row.input_tokens === null) return null;
  return row.input_tokens + (row.output_tokens ?? 0) + (row.cache_read_tokens ?? 0) + (row.cache_write_tokens ?? 0);
}

export function tokenBreakdown(row: Tokens): string {
  if (row.input_tokens === null) return NOT_RECORDED;
  const parts = {
    in: row.input_tokens,
    out: row.output_tokens,
    "cache read": row.cache_read_tokens,
    "cache write": row.cache_write_tokens,
  };
  return Object.entries(parts)
    .map(([name, count]) => `${(count ?? 0).toLocaleString("en")} ${name}`)
    .join(", ");
}
