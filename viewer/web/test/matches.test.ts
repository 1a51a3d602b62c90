import assert from "node:assert/strict";
import { test } from "node:test";
import { matchesIn, missingFrom, placesIn, termsOf, type Match } from "../src/search/matches";

const texts = (text: string, matches: Match[]) => matches.map(({ start, end }) => text.slice(start, end));
const matched = (text: string, query: string) => texts(text, matchesIn(text, termsOf(query)));
const starts = (text: string, query: string) =>
  placesIn(text, termsOf(query)).map((place) => place.map(({ start }) => start));

test("a search's terms are its words and quoted phrases", () => {
  const terms = termsOf(' os.path  "connection refused" " a"b');

  assert.deepEqual(terms, ["os.path", "connection refused", '"', 'a"b']);
  assert.deepEqual(termsOf(" "), []);
});

test("a term matches anywhere, in any case, and its punctuation is only text", () => {
  assert.deepEqual(matched("TypeError: f(.*) or fx", "(.*) error"), ["Error", "(.*)"]);
  assert.deepEqual(missingFrom("codex, STRASSE", ["Codex", "straße", "pi"]), ["pi"]);
});

test("offsets hold where folding changes a text's length", () => {
  const text = "İ Straße 🚚 Cafe\u0301 ΟΔΟΣ \u1112\u1161\u11ab ﬁn end";

  assert.deepEqual(matched(text, "strasse café οδοσ 한 fin END 🚚"), text.split(" ").slice(1));
  assert.deepEqual(matched("aßb", "as"), ["aß"]);
  assert.deepEqual(matched("aßb", "sb"), ["ßb"]);
});

test("a search lands on the lines that hold the most terms", () => {
  assert.deepEqual(starts("a\nb a\nb\na b", "a b"), [
    [2, 4],
    [8, 10],
  ]);
  assert.deepEqual(starts("a\nb", "a b"), [[0], [2]]);
  assert.deepEqual(starts("a a a b", "a b"), [[4, 6]]);
  assert.deepEqual(starts("a a", "a"), [[0], [2]]);
  assert.deepEqual(starts("a", "b"), []);
});
