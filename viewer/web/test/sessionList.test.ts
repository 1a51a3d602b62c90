import assert from "node:assert/strict";
import { test } from "node:test";
import { updateList } from "../src/api/sessionList";

const ROWS = Array.from({ length: 1500 }, (_, at) => ({ key: String(at), state: "idle" }));
const HELD = { byKey: new Map(ROWS.map((row) => [row.key, row])), wholeAt: 0 };

/** Update the list from a collector that has this many sessions, of which the first has ended by silence. */
async function update(stored: number, isInDoubt: boolean, now = 10_000) {
  const requests: object[] = [];
  const rows = [{ key: "0", state: "ended" }, ...ROWS.slice(1, stored)];
  const fetch = async (narrowed: { changed_after?: number; since?: string }) => {
    requests.push(narrowed);
    return narrowed.changed_after ? [] : rows.slice(0, narrowed.since ? 1 : stored);
  };
  const { byKey } = await updateList({ fetch, count: async () => stored }, HELD, 7, isInDoubt, now);
  return [requests, byKey.size, byKey.get("0")?.state];
}

test("a write fetches only what was written", async () => {
  assert.deepEqual(await update(1500, false), [[{ changed_after: 7 }], 1500, "idle"]);
});

test("what time has changed in a long list is found among the sessions that were open lately", async () => {
  assert.deepEqual(await update(1500, true), [[{ since: "1h" }, { changed_after: 7 }], 1500, "ended"]);
});

test("it is fetched whole once a session has gone, and after five minutes", async () => {
  assert.deepEqual(await update(1499, true), [[{ since: "1h" }, { changed_after: 7 }, {}], 1499, "ended"]);
  assert.deepEqual(await update(1500, true, 300_000), [[{}], 1500, "ended"]);
});
