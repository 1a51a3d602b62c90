import assert from "node:assert/strict";
import { test } from "node:test";
import { SHAPES } from "../src/session/strip/shapes";

const TOOLS = Object.entries(SHAPES).filter(([name]) => name.startsWith("tool-"));

test("each kind of tool has a shape of its own, also where three calls share the lane", () => {
  for (const height of [14, 4]) {
    const paths = TOOLS.map(([, { path }]) => path({ left: 10, right: 13, y: 20, height }));
    assert.equal(new Set(paths).size, 7);
  }
});

test("stripes run the whole length of a bar, and shrink with its height", () => {
  assert.equal(
    SHAPES["tool-edit"]!.path({ left: 10, right: 50, y: 20, height: 7 }),
    "M10 16.5H50v3H10zM10 20.5H50v3H10z",
  );
});
