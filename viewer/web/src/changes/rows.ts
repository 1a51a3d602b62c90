// The rows of the list of diffs. A long diff is many rows, so that only its part near the window is built.

import { editKey, type ChangedFile, type Edit } from "../api/changes";
import type { Line } from "./lines";

export const ROW_LINES = 50; // It must divide the lines of a block that is highlighted together.
export const FOLDED_LINES = 300;

export type Row = { key: string; file: ChangedFile } & (
  | { kind: "file" }
  | { kind: "edit"; edit: Edit; lines: Line[] | undefined }
  | { kind: "lines"; lines: Line[]; first: number }
  | { kind: "fold"; edit: Edit; lines: Line[] }
);

/** Two worktrees of different repositories can each have a file of one path, so the path alone is no key. */
export const fileKey = (file: ChangedFile) => `file ${editKey(file.edits[0]!)}`;

/** An edit's own row has its first lines. `linesOf` gives nothing for a diff that is yet to be fetched. */
export function rowsOf(files: ChangedFile[], linesOf: (edit: Edit) => Line[] | undefined, unfolded: string[]): Row[] {
  const rows: Row[] = [];
  for (const file of files) {
    rows.push({ kind: "file", key: fileKey(file), file });
    for (const edit of file.edits) {
      const key = editKey(edit);
      const lines = linesOf(edit);
      rows.push({ kind: "edit", key, file, edit, lines });
      if (!lines) continue;
      const isFolded = lines.length > FOLDED_LINES + ROW_LINES && !unfolded.includes(key);
      const end = isFolded ? FOLDED_LINES : lines.length;
      for (let first = ROW_LINES; first < end; first += ROW_LINES)
        rows.push({ kind: "lines", key: `${key} ${first}`, file, lines, first });
      if (isFolded) rows.push({ kind: "fold", key: `${key} ${end}`, file, edit, lines });
    }
  }
  return rows;
}

/** The file and the row that an address leads to: an edit by its event's id, or else a file by either of its names. */
export function findTarget(files: ChangedFile[], path: string | null, event: string | null) {
  const named = files.find((each) => each.path === path) ?? files.find((each) => path && each.renamed_from === path);
  for (const file of named ? [named, ...files] : files) {
    const edit = file.edits.find((each) => each.event_id === event);
    if (edit) return { file, key: edit === file.edits[0] ? fileKey(file) : editKey(edit), edit };
  }
  return named && { file: named, key: fileKey(named), edit: undefined };
}
