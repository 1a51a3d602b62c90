// A session's story: its events, gathered into entries and turns.
//
// This is the only place in the front end that pairs a call with its result and a prompt with the end of its turn.
// The transcript, the strip and the time split all read the story.

import type { EventKind, Session, State } from "../../api/rows";
import type { Span } from "../../common/span";
import type { Item } from "./outline";

/** One row of the transcript: a single event, or all that belongs to one tool call. */
export interface Entry extends Span {
  key: string;
  session: string;
  items: Item[];
  turn: Turn | undefined;
  call?: Item;
  result?: Item;
  /** The question whether the call may run. */
  request?: Item;
  decision?: Item;
}

export interface Turn extends Span {
  /** The first turn is number 1. */
  number: number;
  id: string | null;
  entries: Entry[];
  /** Its `turn_end` event. */
  closing?: Item;
  /** If the turn only seems to have been completed, this says why. */
  phantom?: string;
}

export interface Story {
  session: string;
  items: Item[];
  entries: Entry[];
  turns: Turn[];
}

/** After this much silence we assume that nobody is there. The state `ended` uses the same limit. */
export const AWAY_MS = 30 * 60_000;
const CLOCK_SLACK_MS = 1000; // Two routes stamp the same moment a little differently.
const CALL_PARTS = new Map<EventKind, "call" | "result" | "request" | "decision">([
  ["tool_call", "call"],
  ["tool_result", "result"],
  ["permission_request", "request"],
  ["permission_decision", "decision"],
]);
const ONLY_IN_TURNS = new Set<EventKind>(["thought", "tool_call", "turn_end"]);
const OUTSIDE_TURNS = new Set<EventKind>(["session_start", "session_end", "config", "state"]);
const ROUTES_WITH_REPLIES = ["log", "acp"];
const BUSY_STATES: State[] = ["working", "waiting", "looping", "stalled"];

export const isBusy = (session: Session) => BUSY_STATES.includes(session.state);
/** An event that has a duration is stamped with the time at which it ended. */
export const startOf = (item: Item) => item.ts - (item.duration ?? 0);
export const isTool = (entry: Entry) => !!(entry.call ?? entry.result);
/** Whether an event is a call, its result, or a question or decision about one. */
export const isCallPart = (item: Item) => CALL_PARTS.has(item.kind);
export const isCallOrPermission = (entry: Entry) => !!(entry.call ?? entry.result ?? entry.request ?? entry.decision);
/** Usage and observations are shown only where they have an entry of their own. */
export const visibleItems = (entry: Entry) =>
  entry.items.filter((item, index) => !index || (item.kind !== "usage" && item.kind !== "state"));
/** The event that stands for an entry. */
export const leadItem = (entry: Entry) => entry.call ?? entry.result ?? entry.items[0]!;
/** How a call ended: with its result, or with the refusal that means there will be none. */
export const outcomeOf = (entry: Entry) =>
  entry.result ?? (entry.decision && entry.decision.status !== "ok" ? entry.decision : undefined);

const isInput = (item: Item) => item.kind === "prompt" || (item.kind === "message" && item.sender === "parent");
const isReply = (item: Item) => item.kind === "message" && !item.sender;
const namesTurn = (item: Item, turn: Turn) => !!item.turnId && item.turnId === turn.id;

function opensTurn(item: Item, turn: Turn | undefined, last: Entry | undefined): boolean {
  // Some harnesses end a turn after a person's own command. That is no turn of the agent's, and needs no reply.
  if (item.kind === "turn_end" && last && !last.turn && ["command", "compaction"].includes(leadItem(last).kind))
    return false;
  if (turn && namesTurn(item, turn)) return false;
  if (isInput(item)) return true;
  return (!turn || !!turn.closing) && (isReply(item) || ONLY_IN_TURNS.has(item.kind));
}

/** Return the turn that the next event belongs to, if any. The event may open, lengthen or close it. */
function advanceTurn(turns: Turn[], item: Item, last: Entry | undefined): Turn | undefined {
  let turn = turns.at(-1);
  if (opensTurn(item, turn, last)) {
    const start = item.kind === "turn_end" ? Math.max(startOf(item), turn?.end ?? 0) : item.ts;
    turn = { number: turns.length + 1, id: item.turnId, start, end: item.ts, entries: [] };
    turns.push(turn);
  }
  // A turn that has ended still takes late events that name it, but they do not lengthen it.
  if (!turn || (turn.closing && (!namesTurn(item, turn) || OUTSIDE_TURNS.has(item.kind)))) return undefined;
  if (item.kind === "turn_end") turn.closing = item;
  if ((!turn.closing || turn.closing === item) && !OUTSIDE_TURNS.has(item.kind)) turn.end = item.ts;
  return turn;
}

function phantomReason({ closing, entries }: Turn): string | undefined {
  if (!closing || closing.status === "error") return undefined;
  const isUnanswered = (entry: Entry) => entry.call && (outcomeOf(entry)?.ts ?? Infinity) > closing.ts + CLOCK_SLACK_MS;
  if (entries.some(isUnanswered)) return "a tool call was left unanswered";
  // An agent that was stopped in the middle of its calls had no chance to say more.
  const replied = (entry: Entry) => isReply(leadItem(entry)) || (closing.status !== "ok" && isTool(entry));
  const silent = ROUTES_WITH_REPLIES.includes(closing.route) && !entries.some(replied);
  return silent ? "the agent gave no reply" : undefined;
}

/** `items` must be in time order. */
export function buildStory(session: string, items: Item[]): Story {
  const entries: Entry[] = [];
  const turns: Turn[] = [];
  const byCallId = new Map<string, Entry>();
  const latestByTool = new Map<string | null, Entry>();

  /** The entry of the call that an event is about. Without an id, that is its tool's latest call, if unfinished. */
  const callOf = (item: Item) => {
    if (item.callId) return byCallId.get(item.callId);
    const latest = isCallPart(item) ? latestByTool.get(item.tool) : undefined;
    return latest?.result ? undefined : latest;
  };

  for (const item of items) {
    const last = entries.at(-1);
    const turn = advanceTurn(turns, item, last);
    const part = CALL_PARTS.get(item.kind);
    // Usage, and what was observed during a call, join the entry before them without lengthening it.
    const joinsLast = item.kind === "usage" || (item.kind === "state" && !!last && isCallOrPermission(last));
    let entry = joinsLast ? last : callOf(item);
    if (!entry || (part && entry[part])) {
      entry = { key: `${session}/${item.id}`, session, items: [item], start: item.ts, end: item.ts, turn };
      entries.push(entry);
      turn?.entries.push(entry);
      if (item.callId) byCallId.set(item.callId, entry);
      if (part) latestByTool.set(item.tool, entry);
    } else entry.items.push(item);
    if (part) entry[part] = item;
    if (!joinsLast) entry.end = item.ts;
  }
  for (const turn of turns) turn.phantom = phantomReason(turn);
  return { session, items, entries, turns };
}

/** The entry that holds the event with this id. */
export const entryWith = (story: Story | undefined, id: string | null | undefined) =>
  id ? story?.entries.find((entry) => entry.items.some((item) => item.id === id || item.firstId === id)) : undefined;

/** The first entry at or after a time, or else the last. */
export const entryAt = (story: Story | undefined, time: number) =>
  story?.entries.find((entry) => entry.start >= time) ?? story?.entries.at(-1);
