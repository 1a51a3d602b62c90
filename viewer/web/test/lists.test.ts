import assert from "node:assert/strict";
import { test } from "node:test";
import type { Session } from "../src/api/rows";
import { dollarsAtLeast } from "../src/common/format";
import { compare } from "../src/common/sorting";
import { fitted } from "../src/gantt/layout";
import { Families, inRange, rangeProblem } from "../src/timeline/filtering";

const MINUTE = 60e3;
const NOW = Date.parse("2026-01-10T00:00:00Z");
const ago = (minutes: number) => new Date(NOW - minutes * MINUTE).toISOString();

function session(key: string, fields: Partial<Session> = {}): Session {
  const usual = { session_id: key, harness: "codex", agent: "shop", models: [], state: "working", title: null };
  return { key, started_at: ago(1), last_activity_at: ago(0), open_until: null, ...usual, ...fields } as Session;
}

const past = (from: number, to: number) => session("p", { started_at: ago(from), open_until: ago(to), state: "ended" });
const open = (from: number) => session("o", { started_at: ago(from) });
const minutesFitted = (...sessions: Session[]) => Object.values(fitted(sessions, NOW)).map((at) => (NOW - at) / MINUTE);

test("a lower bound is never given as less than a cent", () => {
  assert.deepEqual([0, 0.00004, 0.003, 1.5].map(dollarsAtLeast), ["≥ $0.00", "≥ $0.00004", "≥ $0.003", "≥ $1.50"]);
});

test("every form of a missing value sorts last, in both directions", () => {
  for (const missing of [null, "", NaN]) {
    const order = (descending: boolean) => [1, missing, 0].sort((a, b) => compare(a, b, descending));
    assert.deepEqual(
      [order(false), order(true)],
      [
        [0, 1, missing],
        [1, 0, missing],
      ],
    );
  }
});

test("the chart reaches back only as far as leaves the open sessions readable", () => {
  assert.deepEqual(minutesFitted(past(600, 590), past(12, 10), open(1)), [12, 0]);
  assert.deepEqual(minutesFitted(open(600), open(1), open(1)), [20, 0]);
  assert.deepEqual(minutesFitted(past(600, 590), open(60)), [600, 0]);
});

test("with no session open, the chart shows the last day of activity", () => {
  assert.deepEqual(minutesFitted(past(9000, 8000), past(4000, 3990), past(3010, 3000)), [4000, 3000]);
});

test("a range that ends before it starts holds nothing, not even a session that spans it", () => {
  const backward = new URLSearchParams({ since: ago(10), until: ago(20) });

  assert.deepEqual(inRange([open(60)], backward, NOW), []);
  assert.match(rangeProblem(backward, NOW)!, /ends before it starts/);
  assert.equal(rangeProblem(new URLSearchParams({ since: "2h", until: ago(20) }), NOW), undefined);
});

test("subagents are counted apart, unless their parent is missing, and `whole` chooses their family", () => {
  const child = session("child", { relation: "subagent", parent_key: "top", models: ["a:b"] });
  const all = [session("top"), child, session("orphan", { relation: "subagent", parent_key: "gone" })];
  const families = new Families(all);
  const chosen = (whole: string) => families.chosenBy([child], new URLSearchParams({ whole }));

  assert.equal(families.count(all), "2 sessions and 1 subagent");
  assert.equal(families.count(chosen("model:a:b"), all), "1 of 2 sessions and 1 subagent");
  assert.deepEqual([chosen("model:other"), chosen("constructor:x")], [[], []]);
});
