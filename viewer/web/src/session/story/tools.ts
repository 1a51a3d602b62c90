// Tools are drawn by what they do, so that a colour and a shape mean the same in every session and harness.

import type { Harness } from "../../api/rows";

// The words that any program might name a tool with. The first family that matches is the tool's.
const COMMON_WORDS = {
  plan: "todo|plan",
  agent: "agent",
  web: "web|fetch|browse|http",
  shell: "bash|shell|exec|command|terminal|python",
  edit: "edit|write|patch",
  read: "read|view|grep|glob|search|find|list|^ls$",
};

export type ToolFamily = keyof typeof COMMON_WORDS | "other";

const anyOf = (patterns: (string | null | undefined)[]) => new RegExp(patterns.filter(Boolean).join("|") || "(?!)");

function vocabularyOf(harnesses: Harness[]) {
  return {
    harnesses,
    families: Object.entries(COMMON_WORDS).map(([name, words]) => ({
      name,
      pattern: anyOf([words, ...harnesses.map((harness) => harness.tool_families[name])]),
    })),
    questions: anyOf(harnesses.map((harness) => harness.question_tools)),
    classByTool: new Map<string | null, string>(),
  };
}

let vocabulary = vocabularyOf([]);

/** Add the names that the harnesses give their own tools. It must be called before a story is shown. */
export function learnTools(harnesses: Harness[]): void {
  if (harnesses !== vocabulary.harnesses) vocabulary = vocabularyOf(harnesses);
}

/** The CSS class that gives a tool its colour, which is also the name of its glyph. */
export function toolClass(tool: string | null): string {
  const { families, classByTool } = vocabulary;
  if (!classByTool.has(tool)) {
    const name = (tool ?? "").toLowerCase();
    classByTool.set(tool, `tool-${families.find(({ pattern }) => pattern.test(name))?.name ?? "other"}`);
  }
  return classByTool.get(tool)!;
}

/** Whether the tool only puts a question to a person, so that its time is theirs. */
export const asksAPerson = (tool: string | null) => vocabulary.questions.test((tool ?? "").toLowerCase());
