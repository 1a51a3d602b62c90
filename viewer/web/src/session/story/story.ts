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

/** If its end has a duration, that is its length, so that it is the same wherever it is shown. */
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
/** Two routes stamp the same moment a little differently. */
export const CLOCK_SLACK_MS = 1000;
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

export const isBusy = ({ state }: Pick<Session, "state">) => BUSY_STATES.includes(state);
/** An event that has a duration is stamped with the time at which it ended. */
export const startOf = (item: Item) => item.ts - (item.duration ?? 0);
export const isTool = (entry: Entry) => !!(entry.call ?? entry.result);
/** Whether an event is a call, its result, or a question or decision about one. */
export const isCallPart = (item: Item) => CALL_PARTS.has(item.kind);
/** Whether an event is a command that a person typed, and not one that ran inside a call. */
export const isOwnCommand = (item: Item) => item.kind === "command" && !item.callId;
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
const isOfLaterTurn = (item: Item, turn: Turn | undefined) =>
  !!(turn?.closing && turn.id && item.turnId) && !namesTurn(item, turn);

/** The entry that says what a turn is about. A compaction may come before its prompt. */
export const openingOf = ({ entries }: Turn) =>
  entries.find((entry) => isInput(leadItem(entry))) ?? entries.find((entry) => leadItem(entry).kind !== "usage");

/** Some harnesses make a turn of a person's own command or of a compaction. It asks the model for no reply. */
export const consistsOf = ({ entries }: Turn, ...kinds: EventKind[]) =>
  entries.length > 1 && entries.every((entry) => ["turn_end", "usage", ...kinds].includes(leadItem(entry).kind));

function opensTurn(item: Item, turn: Turn | undefined): boolean {
  if (turn && namesTurn(item, turn)) return false;
  if (isInput(item)) return true;
  return (!turn || !!turn.closing) && (isReply(item) || ONLY_IN_TURNS.has(item.kind));
}

/** Return the turn that the next event belongs to, if any. The event may open, lengthen or close it. */
function advanceTurn(turns: Turn[], item: Item): Turn | undefined {
  let turn = turns.at(-1);
  if (opensTurn(item, turn)) {
    turn = { number: turns.length + 1, id: item.turnId, start: item.ts, end: item.ts, entries: [] };
    turns.push(turn);
  }
  // A turn that has ended still takes late events that name it, but they do not lengthen it.
  if (!turn || (turn.closing && (!namesTurn(item, turn) || OUTSIDE_TURNS.has(item.kind)))) return undefined;
  if (item.kind === "turn_end") turn.closing = item;
  if ((!turn.closing || turn.closing === item) && !OUTSIDE_TURNS.has(item.kind)) turn.end = item.ts;
  return turn;
}

/**
 * Move a turn's start back to what began it. A notification or a command need not lead to a turn, so it is taken into
 * one only afterwards. `loose` are the entries that lie between the turn and the one before.
 */
function findStart(turn: Turn, loose: Entry[]): void {
  const { closing, entries } = turn;
  const recorded = closing && closing.duration !== null ? startOf(closing) : undefined;
  const first = entries[0] && leadItem(entries[0]);
  const isUnprompted = !!first && !isInput(first);
  const beginsIt = (entry: Entry) => {
    const item = leadItem(entry);
    if (recorded !== undefined && item.ts >= recorded) return true;
    if (!isUnprompted || first.ts - item.ts > AWAY_MS) return false;
    if (item.turnId && turn.id) return namesTurn(item, turn);
    return entry === loose.at(-1) && (first === closing || item.kind === "message");
  };
  const taken = loose.slice(loose.findLastIndex((entry) => !beginsIt(entry)) + 1);
  for (const entry of taken) entry.turn = turn;
  turn.entries = [...taken, ...entries];
  turn.start = recorded ?? (taken[0] ? startOf(leadItem(taken[0])) : turn.start);
}

function phantomReason(turn: Turn): string | undefined {
  const { closing, entries } = turn;
  if (!closing || closing.status === "error" || consistsOf(turn, "command", "compaction")) return undefined;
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
  const looseAfter: Entry[][] = []; // The entries that are in no turn, by the number of the turn before them.

  /** The entry of the call that an event is about. Without an id, that is its tool's latest call, if unfinished. */
  const callOf = (item: Item) => {
    if (item.callId) return byCallId.get(item.callId);
    const latest = isCallPart(item) ? latestByTool.get(item.tool) : undefined;
    return latest?.result ? undefined : latest;
  };

  for (const item of items) {
    const last = entries.at(-1);
    const turn = advanceTurn(turns, item);
    const part = CALL_PARTS.get(item.kind);
    // Usage, and what was observed during a call, join the entry before them without lengthening it.
    const joinsLast =
      item.kind === "usage"
        ? !isOfLaterTurn(item, last?.turn)
        : item.kind === "state" && !!last && isCallOrPermission(last);
    let entry = joinsLast ? last : callOf(item);
    if (!entry || (part && entry[part])) {
      entry = { key: `${session}/${item.id}`, session, items: [item], start: item.ts, end: item.ts, turn };
      entries.push(entry);
      if (turn) turn.entries.push(entry);
      else if (!OUTSIDE_TURNS.has(item.kind)) (looseAfter[turns.length] ??= []).push(entry);
      if (item.callId) byCallId.set(item.callId, entry);
      if (part) latestByTool.set(item.tool, entry);
    } else entry.items.push(item);
    if (part) entry[part] = item;
    if (!joinsLast) entry.end = item.ts;
  }
  for (const turn of turns) {
    findStart(turn, looseAfter[turn.number - 1] ?? []);
    turn.phantom = phantomReason(turn);
  }
  return { session, items, entries, turns };
}

/** The entry that holds the event with this id. */
export const entryWith = (story: Story | undefined, id: string | null | undefined) =>
  id ? story?.entries.find((entry) => entry.items.some((item) => item.id === id || item.firstId === id)) : undefined;

/** The first entry at or after a time, or else the last. */
export const entryAt = (story: Story | undefined, time: number) =>
  story?.entries.find((entry) => entry.start >= time) ?? story?.entries.at(-1);
