// The lines of a diff. Its hunks may lack line numbers, and it may have no hunk headers at all.

const KINDS: Record<string, Line["kind"]> = { "+": "added", "-": "removed", " ": "same", "": "same" };
const HUNK_START = /^@@ -(\d+)(?:,\d+)? \+(\d+)/;

export interface Line {
  /** A `note` is a hunk's header, or a remark such as that the file ends with no newline. */
  kind: "added" | "removed" | "same" | "note";
  /** Without its sign. */
  text: string;
  before?: number;
  after?: number;
}

export function linesOf(diff: string): Line[] {
  let next: { before: number; after: number } | null = null;
  return (diff ? diff.split(/\r?\n/) : []).map((line): Line => {
    const kind = KINDS[line.slice(0, 1)];
    if (line.startsWith("@@")) {
      const start = line.match(HUNK_START);
      next = start && { before: Number(start[1]), after: Number(start[2]) };
    }
    if (!kind) return { kind: "note", text: line };
    return {
      kind,
      text: line.slice(1),
      before: next && kind !== "added" ? next.before++ : undefined,
      after: next && kind !== "removed" ? next.after++ : undefined,
    };
  });
}
