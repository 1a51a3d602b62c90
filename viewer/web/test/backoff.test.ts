import assert from "node:assert/strict";
import { test } from "node:test";
import { Backoff } from "../src/api/backoff";

const waits = (backoff: Backoff) => Array.from({ length: 4 }, () => backoff.next());

test("the wait doubles up to a limit, and starts again after a success", () => {
  const backoff = new Backoff(() => 0);

  assert.deepEqual(waits(backoff), [1000, 2000, 4000, 4000]);
  backoff.reset();
  assert.equal(backoff.next(), 1000);
});

test("jitter takes off at most half", () => {
  assert.deepEqual(waits(new Backoff(() => 1)), [500, 1000, 2000, 2000]);
});
