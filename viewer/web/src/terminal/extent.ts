// Which part of a terminal is in use, and how large to draw it. Columns and rows count from 0.

/** The columns from `left` up to `right`, and the rows from `top` up to `bottom`. */
export interface Extent {
  left: number;
  right: number;
  top: number;
  bottom: number;
}

/** A row's text, with one character for each cell. */
type Row = string;

// A rule or a box's side spans the terminal however little is written in it.
const FRAME = String.raw`\s\u2500-\u259f`;
const WRITING = new RegExp(`[^${FRAME}]`);
const LAST_WRITING = new RegExp(`[^${FRAME}][${FRAME}]*$`);
const MARGIN = 2; // The columns before the writing that hold a box's side.

export const FONT_PX = 14;
export const LEAST_SCALE = 11 / FONT_PX;

/** The rows that hold anything, and the columns that hold writing. */
export function extentOf(rows: Row[]): Extent {
  const isUsed = rows.map((row) => /\S/.test(row));
  const written = rows.filter((row) => WRITING.test(row));
  const left = Math.min(...written.map((row) => row.search(WRITING)));
  return {
    left: written.length ? Math.max(0, left - MARGIN) : 0,
    right: Math.max(0, ...written.map((row) => row.search(LAST_WRITING) + 1)),
    top: Math.max(0, isUsed.indexOf(true)),
    bottom: isUsed.lastIndexOf(true) + 1,
  };
}

/** The empty rows to leave out so that `room` rows hold as much as they can. One row of each gap stays. */
export function spareRows(rows: Row[], { top, bottom }: Extent, room: number): Set<number> {
  const spare = new Set<number>();
  for (let row = bottom - 1; row > top && bottom - top - spare.size > room; row--) {
    if (!/\S/.test(rows[row]! + rows[row - 1]!)) spare.add(row);
  }
  return spare;
}
