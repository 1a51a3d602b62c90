// The latest events that are worth a line on the wall.

import { get } from "../api/client";
import type { EventKind, TimelineEvent } from "../api/rows";
import { words } from "../common/format";

const SHOWN_KINDS: EventKind[] = [
  "prompt",
  "message",
  "tool_call",
  "tool_result",
  "turn_end",
  "error",
  "compaction",
  "session_end",
];
const SAME_FAILURE_MS = 5000;

const isFailure = (event: TimelineEvent) =>
  event.status === "error" && ["error", "turn_end", "session_end"].includes(event.kind) && !event.data.retried;

/** An error also ends its turn, and may end its session. Only the first of these says what went wrong. */
function repeatsFailure(event: TimelineEvent, older: TimelineEvent[]): boolean {
  if (event.kind === "error" || !isFailure(event)) return false;
  const before = older.find((each) => each.session_key === event.session_key);
  return !!before && isFailure(before) && Date.parse(event.ts) - Date.parse(before.ts) < SAME_FAILURE_MS;
}

/** Those of one session, or of all, newest first. */
export async function recentEvents(limit: number, signal: AbortSignal, session?: string): Promise<TimelineEvent[]> {
  const { items } = await get(
    "events",
    { session, kind: SHOWN_KINDS, newest_first: true, limit, body_limit: 0 },
    signal,
  );
  return items.filter((event, index) => !repeatsFailure(event, items.slice(index + 1)));
}

export function summarise(event: TimelineEvent): string {
  if (event.kind === "tool_call") return `${event.tool ?? "tool"} ${event.detail}`;
  if (event.kind === "tool_result") return `↳ ${event.reason || event.detail || event.tool || "no output"}`;
  return event.kind === "prompt" ? `› ${event.detail}` : event.detail || words(event.kind);
}
