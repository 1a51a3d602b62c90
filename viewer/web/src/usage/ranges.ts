// The usage page's ranges and periods. A day is its date in the browser's zone, as in 2026-12-31.

export type Period = "hour" | "day" | "week" | "month";

/** Both ends are included. An empty one sets no bound. */
export interface Range {
  since: string;
  until: string;
}

export const USUAL_RANGE = "30d";
const DAY_MS = 86_400e3;
const HOUR_MS = 3600e3;
const MOST_DAYS_AS_BARS = 92;
const MOST_DAYS_AS_WEEKS = 370;
const MOST_BARS = 1000;

// Dates are counted in UTC, where every day has the same length.
const dateAt = (time: number) => new Date(time).toISOString().slice(0, 10);
const addDays = (date: string, days: number) => dateAt(Date.parse(date) + days * DAY_MS);
const mondayOf = (date: string) => addDays(date, -((new Date(date).getUTCDay() + 6) % 7));
const firstOf = (date: string) => `${date.slice(0, 7)}-01`;
const lastOf = (date: string) => addDays(firstOf(addDays(firstOf(date), 31)), -1);
const localStart = (date: string) => Date.parse(`${date}T00:00`);

export const isDate = (text: string) => /^2\d{3}-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text));
export const localDate = (time: number) => dateAt(time - new Date(time).getTimezoneOffset() * 60e3);

export function namedRanges(today: string): Record<string, Range & { label: string }> {
  const endOfLastMonth = addDays(firstOf(today), -1);
  return {
    today: { label: "Today", since: today, until: today },
    week: { label: "This week", since: mondayOf(today), until: addDays(mondayOf(today), 6) },
    month: { label: "This month", since: firstOf(today), until: lastOf(today) },
    "last-month": { label: "Last month", since: firstOf(endOfLastMonth), until: endOfLastMonth },
    "30d": { label: "Last 30 days", since: addDays(today, -29), until: today },
    "90d": { label: "Last 90 days", since: addDays(today, -89), until: today },
    "365d": { label: "Last 365 days", since: addDays(today, -364), until: today },
    all: { label: "All that is kept", since: "", until: "" },
  };
}

/** The range in the address, and its name, which is empty for one that is given by its ends. */
export function rangeIn(query: URLSearchParams, today: string): Range & { name: string } {
  const [since, until] = [query.get("since") ?? "", query.get("until") ?? ""];
  if (since || until) return { name: "", since, until };
  const named = namedRanges(today);
  const name = Object.hasOwn(named, query.get("range") ?? "") ? query.get("range")! : USUAL_RANGE;
  return { name, since: named[name]!.since, until: named[name]!.until };
}

/** The period that gives the range a readable number of bars. */
export function periodFor({ since, until }: Range, today: string): Period {
  if (!isDate(since)) return since ? "day" : "month";
  const days = (Date.parse(isDate(until) ? until : today) - Date.parse(since)) / DAY_MS + 1;
  return days <= 1 ? "hour" : days <= MOST_DAYS_AS_BARS ? "day" : days <= MOST_DAYS_AS_WEEKS ? "week" : "month";
}

/** The days of the period with that name. */
export function daysOf(period: Exclude<Period, "hour">, name: string): Range {
  if (period === "month") return { since: firstOf(name), until: lastOf(name) };
  return { since: name, until: addDays(name, period === "week" ? 6 : 0) };
}

/** The names of the range's periods, with those in which nothing was spent. `spent` are the others, in order. */
export function periodsOf(period: Period, { since, until }: Range, spent: string[]): string[] {
  const names: string[] = [];
  if (period === "hour") {
    for (let time = localStart(since); time < localStart(addDays(since, 1)); time += HOUR_MS)
      names.push(new Date(time).toISOString());
  } else if (spent.length) {
    const nameOf = { day: (date: string) => date, week: mondayOf, month: (date: string) => date.slice(0, 7) }[period];
    const last = isDate(until) ? nameOf(until) : spent.at(-1)!;
    let name = isDate(since) ? nameOf(since) : spent[0]!;
    for (; name <= last && names.length <= MOST_BARS; name = nameOf(addDays(daysOf(period, name).until, 1)))
      names.push(name);
  }
  return names.length > MOST_BARS ? spent : [...new Set([...names, ...spent])].sort();
}

const inUtc = (options: Intl.DateTimeFormatOptions) =>
  new Intl.DateTimeFormat(undefined, { ...options, timeZone: "UTC" });
const HOUR_FORMAT = new Intl.DateTimeFormat(undefined, { timeStyle: "short", hourCycle: "h23" });
const DATE_FORMAT = inUtc({ dateStyle: "medium" });
const SHORT_DAY_FORMAT = inUtc({ month: "short", day: "numeric" });
const WEEKDAY_FORMAT = inUtc({ weekday: "short", month: "short", day: "numeric", year: "numeric" });
const MONTH_FORMAT = inUtc({ month: "short", year: "numeric" });

export function shortLabel(period: Period, name: string): string {
  const formats = { hour: HOUR_FORMAT, day: SHORT_DAY_FORMAT, week: SHORT_DAY_FORMAT, month: MONTH_FORMAT };
  return formats[period].format(new Date(name));
}

export function longLabel(period: Period, name: string): string {
  if (period === "hour") return HOUR_FORMAT.formatRange(Date.parse(name), Date.parse(name) + HOUR_MS - 1);
  if (period === "week") return describe(daysOf(period, name));
  return (period === "day" ? WEEKDAY_FORMAT : MONTH_FORMAT).format(new Date(name));
}

export function describe({ since, until }: Range): string {
  if (isDate(since) && isDate(until) && since <= until)
    return DATE_FORMAT.formatRange(new Date(since), new Date(until));
  return [since && `since ${since}`, until && `until ${until}`].filter(Boolean).join(" ") || "All that is kept";
}
