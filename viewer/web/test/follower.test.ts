import assert from "node:assert/strict";
import { test } from "node:test";
import { catchUp, type Changes, type Followed, type Source } from "../src/api/follower";

interface Row {
  id: string;
  ts: number;
  formerId?: string;
}

const A = { id: "a", ts: 1 };
const B = { id: "b", ts: 2 };
const C = { id: "c", ts: 3 };
const HELD: Followed<Row> = { key: "main", last: 2, events: [A, B] };

/** Catch up with a collector that gives these replies in turn. Also return the `after` of each request. */
async function follow(previous: Followed<Row> | undefined, ...replies: Partial<Changes<Row>>[]) {
  const requests: number[] = [];
  const source: Source<Row> = {
    fetch: async (_, after) => ({
      key: "main",
      last: 2,
      more: false,
      events: [],
      ...replies[requests.push(after) - 1],
    }),
    formerIds: (row) => [row.formerId],
    compare: (a, b) => a.ts - b.ts,
  };
  return { ...(await catchUp(source, "main", previous)), requests };
}

test("pages are fetched until there are no more, and the events are put in time order", async () => {
  const followed = await follow(undefined, { events: [C, A], last: 2, more: true }, { events: [B], last: 3 });

  assert.deepEqual(followed, { key: "main", last: 3, events: [A, B, C], requests: [0, 2] });
});

test("a changed event replaces its earlier version, also under a new id", async () => {
  const later = { id: "a", ts: 5 };
  const renamed = { id: "z", ts: 2, formerId: "b" };

  const followed = await follow(HELD, { events: [later, renamed], last: 4, count: 2 });

  assert.deepEqual(followed, { key: "main", last: 4, events: [renamed, later], requests: [2] });
});

test("the array stays the same object when nothing has changed", async () => {
  const followed = await follow(HELD, { last: 9, count: 2 });

  assert.equal(followed.events, HELD.events);
  assert.equal(followed.last, 9);
});

test("all is fetched again if an event has gone, or the session or the store is another", async () => {
  for (const sign of [{ count: 1 }, { key: "other" }, { last: 1 }]) {
    const followed = await follow(HELD, sign, { events: [C], last: 7 });

    assert.deepEqual(followed, { key: "main", last: 7, events: [C], requests: [2, 0] });
  }
});
