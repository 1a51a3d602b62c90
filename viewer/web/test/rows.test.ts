import assert from "node:assert/strict";
import { test } from "node:test";
import { rowsShowing } from "../src/terminal/rows";

function found(text: string, rows: string[], later: string[] = []) {
  const place = rowsShowing({ text, later }, rows);
  return place && [place.first, place.last];
}

test("a line is told from those that begin or end like it", () => {
  assert.deepEqual(found("case 1", ["case 1", "case 11", "a case 1", "case", "1", ""]), [0, 0]);
  assert.equal(found("case 2", ["case 22", ""]), undefined);
});

test("a wrapped line has all its rows", () => {
  assert.deepEqual(found("test 1 FAILED", ["", "test 1", "FAILED", "test 2", "FAILED"]), [1, 2]);
});

test("among equal lines, those that came after it say which it is", () => {
  const rows = ["same", "same", "other", "same"];

  assert.deepEqual(found("same", rows), [3, 3]);
  assert.deepEqual(found("same", rows, ["other", "same"]), [1, 1]);
});

test("masks, borders and counts of repeats are looked past", () => {
  assert.deepEqual(found("key=[masked] ok", ["key=[masked]", "***** ok"]), [0, 1]);
  assert.deepEqual(found("│ boxed", ["│ boxed   │"]), [0, 0]);
  assert.deepEqual(found("[1,200 more times] y", ["y", ""]), [0, 0]);
});

test("a line whose start has left the screen has the rows that remain", () => {
  assert.deepEqual(found("abcdefgh", ["cd", "ef", "gh", "next"]), [0, 2]);
});
