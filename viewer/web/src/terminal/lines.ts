// Fetch the recorded line that a search has found.

import { get } from "../api/client";
import type { Line } from "./rows";

export interface FoundLine {
  recording: string;
  seq: number;
  terms: string[];
}

const LINES_PER_PAGE = 1000;

/** Return nothing if the line has gone. */
export async function fetchLine({ recording, seq }: FoundLine, signal: AbortSignal): Promise<Line | undefined> {
  const parameters = { recording, seq, limit: LINES_PER_PAGE };
  let { items, next } = await get("terminal", parameters, signal);
  const line = items[0];
  if (line?.seq !== seq) return undefined;
  while (next && items.at(-1)!.ts === line.ts) {
    const page = await get("terminal", { ...parameters, cursor: next }, signal);
    items = items.concat(page.items);
    next = page.next;
  }
  return { text: line.text, later: items.slice(1).flatMap(({ ts, text }) => (ts === line.ts ? [text] : [])) };
}
