// Highlight the syntax of a diff's lines. The result is plain data, so no text is ever read as HTML.

import dart from "highlight.js/lib/languages/dart";
import dockerfile from "highlight.js/lib/languages/dockerfile";
import elixir from "highlight.js/lib/languages/elixir";
import haskell from "highlight.js/lib/languages/haskell";
import powershell from "highlight.js/lib/languages/powershell";
import protobuf from "highlight.js/lib/languages/protobuf";
import scala from "highlight.js/lib/languages/scala";
import { common, createLowlight } from "lowlight";
import type { Line } from "../lines";

const LONGEST_LINE = 1000; // A longer one is data or minified, and some grammars take quadratic time over it.

const lowlight = createLowlight({ ...common, dart, dockerfile, elixir, haskell, powershell, protobuf, scala });
lowlight.registerAlias({ python: ["pyi"], xml: ["htm", "vue", "svelte"], json: ["jsonl"], ini: ["cfg"] });

type Node = ReturnType<typeof lowlight.highlight>["children"][number];

/** `scope` is the innermost of highlight.js's classes, or empty. */
export type Token = [text: string, scope: string];

/** A grammar goes by its files' endings, or by a whole name such as `Makefile`. */
function languageOf(path: string): string | undefined {
  const parts = path.split(/[\\/]/).at(-1)!.toLowerCase().split(".");
  return [parts.at(-1)!, ...(parts[0] === "dockerfile" ? parts : [])].find((name) => lowlight.registered(name));
}

function tokensByLine(language: string, texts: string[]): Token[][] {
  const lines: Token[][] = [[]];
  const walk = (node: Node, scope: string): void => {
    if (node.type === "element") node.children.forEach((child) => walk(child, String(node.properties.className)));
    if (node.type !== "text") return;
    node.value.split("\n").forEach((text, at) => {
      if (at) lines.push([]);
      if (text) lines.at(-1)!.push([text, scope.split(",")[0]!]);
    });
  };
  lowlight.highlight(language, texts.join("\n")).children.forEach((node) => walk(node, ""));
  return lines;
}

/** Return each line's tokens, or null where it stays plain. The old and the new side of each hunk are read apart. */
export function tokensOf(path: string, lines: Line[]): (Token[] | null)[] {
  const found: (Token[] | null)[] = lines.map(() => null);
  const language = languageOf(path);
  if (!language) return found;
  const hunks: number[][] = [[]];
  lines.forEach(({ kind, text }, at) => {
    if (kind === "note") hunks.push([]);
    else if (text.length <= LONGEST_LINE) hunks.at(-1)!.push(at);
  });
  for (const hunk of hunks)
    for (const otherSide of ["added", "removed"]) {
      const side = hunk.filter((at) => lines[at]!.kind !== otherSide);
      const texts = side.map((at) => lines[at]!.text);
      if (side.length) tokensByLine(language, texts).forEach((tokens, at) => (found[side[at]!] = tokens));
    }
  return found;
}
