import assert from "node:assert/strict";
import { test } from "node:test";
import { linesOf } from "../src/changes/lines";
import { tokensOf } from "../src/changes/syntax/tokens";

const numbered = (diff: string) => linesOf(diff).map(({ kind, text, before, after }) => [kind, text, before, after]);
const scopes = (path: string, diff: string) =>
  tokensOf(path, linesOf(diff)).map((tokens) => tokens && tokens.map(([, scope]) => scope).filter(Boolean));

test("lines are numbered from their hunk's header, and not at all if that has no numbers", () => {
  assert.deepEqual(numbered("@@ -7,3 +9 @@\n a\r\n--- b\n+++c\n\n\\ No newline\n@@ def f():\n+d"), [
    ["note", "@@ -7,3 +9 @@", undefined, undefined],
    ["same", "a", 7, 9],
    ["removed", "-- b", 8, undefined],
    ["added", "++c", undefined, 10],
    ["same", "", 9, 11],
    ["note", "\\ No newline", undefined, undefined],
    ["note", "@@ def f():", undefined, undefined],
    ["added", "d", undefined, undefined],
  ]);
  assert.deepEqual(linesOf(""), []);
});

test("a comment spans lines, but not from the old side to the new or into the next hunk", () => {
  assert.deepEqual(scopes("src/cart.ts", "-/* one\n-return\n+return\n+/* two\n@@\n return"), [
    ["hljs-comment"],
    ["hljs-comment"],
    ["hljs-keyword"],
    ["hljs-comment"],
    null,
    ["hljs-keyword"],
  ]);
});

test("the tokens of a line are its text", () => {
  const lines = linesOf('+<script>alert("&amp;")</script>\n+\n+\t<b a="🚚">');

  const texts = tokensOf("page.html", lines).map((tokens) => tokens!.map(([text]) => text).join(""));

  assert.deepEqual(texts, ['<script>alert("&amp;")</script>', "", '\t<b a="🚚">']);
});

test("a file's name chooses the grammar, and an unknown name or a very long line stays plain", () => {
  assert.deepEqual(scopes("C:\\shop\\Dockerfile.dev", "+FROM x"), [["hljs-keyword"]]);
  for (const path of ["notes.unknown", "a.constructor", "__proto__", ""]) assert.deepEqual(scopes(path, "+if"), [null]);
  assert.deepEqual(scopes("a.py", `+if ${"x".repeat(1000)}\n+if`), [null, ["hljs-keyword"]]);
});
