// Numbers and times as people read them, in the reader's own zone.

import type { Tokens } from "../api/rows";

export const NOT_RECORDED = "not recorded";

const DAY = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const MINUTE = new Intl.DateTimeFormat(undefined, { timeStyle: "short", hourCycle: "h23" });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const clock = (time: string | number) => CLOCK.format(new Date(time));
export const day = (time: string | number) => DAY.format(new Date(time));
export const minute = (time: string | number) => MINUTE.format(new Date(time));
export const dayAndMinute = (time: string | number) => `${day(time)}, ${minute(time)}`;
export const dayAndClock = (time: string | number) => `${day(time)}, ${clock(time)}`;
export const compact = (count: number) => COMPACT.format(count);
export const plural = (count: number, noun: string) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const words = (name: string) => name.replaceAll("_", " ");

export function duration(seconds: number): string {
  if (seconds < 0.001) return "<1ms";
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)}ms`;
  if (seconds < 9.95) return `${seconds.toFixed(1)}s`;
  const whole = Math.round(seconds);
  const pair = (large: number, small: number, units: string) =>
    `${Math.floor(whole / large)}${units[0]}${whole % large >= small ? ` ${Math.floor((whole % large) / small)}${units[1]}` : ""}`;
  return whole < 60
    ? `${whole}s`
    : whole < 3600
      ? pair(60, 1, "ms")
      : whole < 86400
        ? pair(3600, 60, "hm")
        : pair(86400, 3600, "dh");
}

export function ago(time: string, now: number): string {
  const seconds = (now - Date.parse(time)) / 1000;
  return seconds < 10 ? "just now" : `${duration(seconds).split(" ")[0]} ago`;
}

export function dollars(amount: number): string {
  return amount > 0 && amount < 0.005 ? "<$0.01" : `$${amount.toFixed(2)}`;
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
