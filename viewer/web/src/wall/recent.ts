// The latest events that are worth a line on the wall.

import { literal } from "../answer/wording";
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
const SAME_QUESTION_MS = 2000;
const PLAIN_PROGRAM = "terminal"; // The harness of a program that keeps no log.
const READ_FOR_EACH_SHOWN = 2; // Most starts and observations are left out.

const isFailure = (event: TimelineEvent) =>
  event.status === "error" && ["error", "turn_end", "session_end"].includes(event.kind) && !event.data.retried;

/** An error also ends its turn, and may end its session. Only the first of these says what went wrong. */
function repeatsFailure(event: TimelineEvent, older: TimelineEvent[]): boolean {
  if (event.kind === "error" || !isFailure(event)) return false;
  const before = older.find((each) => each.session_key === event.session_key);
  return !!before && isFailure(before) && Date.parse(event.ts) - Date.parse(before.ts) < SAME_FAILURE_MS;
}

const withoutRepeats = (events: TimelineEvent[]) =>
  events.filter((event, index) => !repeatsFailure(event, events.slice(index + 1)));

async function newest(kind: EventKind[], limit: number, signal: AbortSignal, session?: string) {
  return (await get("events", { session, kind, newest_first: true, limit, body_limit: 0 }, signal)).items;
}

/** Those of one session, newest first. */
export async function recentEvents(limit: number, signal: AbortSignal, session: string): Promise<TimelineEvent[]> {
  return withoutRepeats(await newest(SHOWN_KINDS, limit, signal, session));
}

/** A question on a screen is left out if the agent's own call has just put it. */
function isNews(event: TimelineEvent, logged: TimelineEvent[]): boolean {
  if (event.kind === "session_start") return event.harness === PLAIN_PROGRAM;
  const putsIt = (each: TimelineEvent) =>
    each.session_key === event.session_key &&
    each.data.waiting &&
    Math.abs(Date.parse(event.ts) - Date.parse(each.ts)) < SAME_QUESTION_MS;
  return event.route === "terminal" && event.data.waiting === true && !logged.some(putsIt);
}

/** All agents' recent events, with the starts of plain programs and the questions on any screen. */
export async function feedEvents(limit: number, signal: AbortSignal): Promise<TimelineEvent[]> {
  const items = await newest([...SHOWN_KINDS, "session_start", "state"], READ_FOR_EACH_SHOWN * limit, signal);
  const logged = items.filter((event) => event.kind !== "session_start" && event.kind !== "state");
  const shown = items.filter((event) => logged.includes(event) || isNews(event, logged));
  return withoutRepeats(shown).slice(0, limit);
}

function inWords(event: TimelineEvent): string {
  if (event.data.waiting && event.data.about) return `Approve ${event.data.about}`;
  if (event.data.waiting && event.data.asks) return `Asks: ${event.data.asks}`;
  if (event.kind === "tool_call") return `${event.tool ?? "tool"} ${event.detail}`;
  if (event.kind === "tool_result") return `↳ ${event.reason || event.detail || event.tool || "no output"}`;
  return event.kind === "prompt" ? `› ${event.detail}` : event.detail || words(event.kind);
}

export const summarise = (event: TimelineEvent) => literal(inWords(event));
