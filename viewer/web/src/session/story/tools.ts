// Tools are coloured by what they do, so that a colour means the same in every session and harness.

const FAMILIES = {
  plan: /todo|plan|task(create|update|list|get)/,
  agent: /agent|^task$/,
  web: /web|fetch|browse|http/,
  shell: /bash|shell|exec|command|terminal|python|stdin/,
  edit: /edit|write|patch|save|replace|append/,
  read: /read|view|grep|glob|search|find|list|^ls$/,
};
const known = new Map<string | null, string>();

export const TOOL_FAMILIES = [...Object.keys(FAMILIES), "other"];

/** The CSS class that gives a tool its colour, which is also the name of its glyph. */
export function toolClass(tool: string | null): string {
  if (!known.has(tool)) {
    const name = (tool ?? "").toLowerCase();
    known.set(tool, `tool-${Object.entries(FAMILIES).find(([, pattern]) => pattern.test(name))?.[0] ?? "other"}`);
  }
  return known.get(tool)!;
}

/** Whether the tool only puts a question to a person, so that its time is theirs. */
export const asksAPerson = (tool: string | null) => /^(ask_?user|request_user_input$|question$)/i.test(tool ?? "");
