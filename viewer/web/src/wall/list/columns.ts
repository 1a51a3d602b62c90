// Lay the list out in as many columns, with as many lines for each agent, as lets all of it be in view.

export const HEADING_PX = 24;
export const TILE_PX = { 3: 58, 2: 37, 1: 21 };
export const NARROWEST_COLUMN_PX = 236;

const MOST_LINES_FIRST = [3, 2, 1] as const;

export interface Plan {
  columns: number;
  lines: keyof typeof TILE_PX;
  /** Where a column breaks. It is more than the room if the list has to scroll. */
  height: number;
}

/** Neighbours under one heading. A group that goes on in the next column has its heading there too. */
export interface Run<T> {
  heading: string;
  members: T[];
}

/** Each column is filled before the next, so an item that is added at the end moves no other. */
export function inColumns<T extends { heading: string }>(items: T[], { columns, lines, height }: Plan): Run<T>[][] {
  const filled: Run<T>[][] = [[]];
  let used = 0;
  for (const item of items) {
    const goesOn = () => filled.at(-1)!.at(-1)?.heading === item.heading;
    const needed = () => TILE_PX[lines] + (goesOn() ? 0 : HEADING_PX);
    if (used && used + needed() > height && filled.length < columns) {
      filled.push([]);
      used = 0;
    }
    used += needed();
    if (!goesOn()) filled.at(-1)!.push({ heading: item.heading, members: [] });
    filled.at(-1)!.at(-1)!.members.push(item);
  }
  return filled;
}

/** `width` and `height` are the most that the list may take. The plan holds for the groups in any order. */
export function planFor(items: { heading: string }[], width: number, height: number): Plan {
  const most = Math.max(1, Math.floor(width / NARROWEST_COLUMN_PX));
  const headings = new Set(items.map((item) => item.heading)).size;
  const needed = (columns: number, lines: Plan["lines"]) => {
    const lostAtBreaks = (columns - 1) * (HEADING_PX + TILE_PX[lines]);
    return (items.length * TILE_PX[lines] + headings * HEADING_PX + lostAtBreaks) / columns;
  };
  for (const lines of MOST_LINES_FIRST)
    for (let columns = 1; columns <= most; columns++)
      if (needed(columns, lines) <= height) return { columns, lines, height };
  return { columns: most, lines: 1, height: needed(most, 1) };
}
