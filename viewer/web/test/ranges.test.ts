import assert from "node:assert/strict";
import { test } from "node:test";
import { namedRanges, periodFor, periodsOf, rangeIn } from "../src/usage/ranges";

const ends = (today: string, name: string) => [namedRanges(today)[name]!.since, namedRanges(today)[name]!.until];

test("weeks begin on Monday, and months cross the year and the leap day", () => {
  assert.deepEqual(ends("2027-01-03", "week"), ["2026-12-28", "2027-01-03"]);
  assert.deepEqual(ends("2027-01-31", "last-month"), ["2026-12-01", "2026-12-31"]);
  assert.deepEqual(ends("2028-02-01", "month"), ["2028-02-01", "2028-02-29"]);
});

test("an unknown range is the usual one", () => {
  assert.equal(rangeIn(new URLSearchParams("range=constructor"), "2027-01-30").since, "2027-01-01");
});

test("a longer range gets longer bars", () => {
  const periods = Object.values(namedRanges("2027-01-15")).map((range) => periodFor(range, "2027-01-15"));
  assert.deepEqual(periods, ["hour", "day", "day", "day", "day", "day", "week", "month"]);
});

test("periods with no spending have a place, unless they are too many", () => {
  const range = { since: "2026-12-23", until: "2027-01-04" };
  assert.deepEqual(periodsOf("week", range, ["2026-12-28"]), ["2026-12-21", "2026-12-28", "2027-01-04"]);
  assert.deepEqual(periodsOf("month", { since: "", until: "" }, ["2026-12", "2027-02"]), [
    "2026-12",
    "2027-01",
    "2027-02",
  ]);
  assert.deepEqual(periodsOf("day", { since: "2000-01-01", until: "" }, ["2026-12-28"]), ["2026-12-28"]);
});
