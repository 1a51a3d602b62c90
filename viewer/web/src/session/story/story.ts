// A session's events as entries and turns. All that belongs to a tool call is gathered in one entry.

import type { Session } from "../../api/rows";
import type { Item } from "./outline";

export interface Span {
  start: number;
  end: number;
}

export interface Entry extends Span {
  key: string;
  session: string;
  items: Item[];
  turn: Turn | undefined;
  call?: Item;
  result?: Item;
  request?: Item;
  decision?: Item;
}

export interface Turn extends Span {
  number: number;
  id: string | null;
  entries: Entry[];
  closing?: Item;
  /** Why the turn only seems to have been completed. */
  phantom?: string;
}

export interface Story {
  session: string;
  items: Item[];
  entries: Entry[];
  turns: Turn[];
}

/** After this much silence nobody is taken to be there, as for the state `ended`. */
export const AWAY_MS = 30 * 60_000;
const CLOCK_SLACK_MS = 1000; // Two routes stamp the same moment a little differently.
const PARTS = new Map<string, "call" | "result" | "request" | "decision">([
  ["tool_call", "call"],
  ["tool_result", "result"],
  ["permission_request", "request"],
  ["permission_decision", "decision"],
]);
const IN_TURNS = new Set(["thought", "tool_call", "turn_end"]);
const OUTSIDE_TURNS = new Set(["session_start", "session_end", "config", "state"]);
const ROUTES_WITH_REPLIES = ["log", "acp"];
const BUSY = ["working", "waiting", "looping", "stalled"];

export const isBusy = (session: Session) => BUSY.includes(session.state);
export const overlaps = (a: Span, b: Span) => a.start <= b.end && a.end >= b.start;
export const began = (item: Item) => item.ts - (item.took ?? 0);
export const isTool = (entry: Entry) => !!(entry.call ?? entry.result);
/** Whether an event is a call, its result, or a question or decision about one. */
export const isPart = (item: Item) => PARTS.has(item.kind);
export const hasParts = (entry: Entry) => !!(entry.call ?? entry.result ?? entry.request ?? entry.decision);
export const shownIn = (entry: Entry) =>
  entry.items.filter((item, index) => !index || (item.kind !== "usage" && item.kind !== "state"));
/** The event that stands for an entry. */
export const lead = (entry: Entry) => entry.call ?? entry.result ?? entry.items[0]!;
/** What a call came to: its result, or the refusal that means there will be none. */
export const answer = (entry: Entry) =>
  entry.result ?? (entry.decision && entry.decision.status !== "ok" ? entry.decision : undefined);

const isInput = (item: Item) => item.kind === "prompt" || (item.kind === "message" && item.sender === "parent");
const isReply = (item: Item) => item.kind === "message" && !item.sender;

function opensTurn(item: Item, turn: Turn | undefined, last: Entry | undefined): boolean {
  // Some harnesses wrap a person's own command in a turn, to which no reply is due.
  if (item.kind === "turn_end" && last && !last.turn && ["command", "compaction"].includes(lead(last).kind))
    return false;
  if (turn && item.turnId && item.turnId === turn.id) return false;
  if (isInput(item)) return true;
  return (!turn || !!turn.closing) && (isReply(item) || IN_TURNS.has(item.kind));
}

function phantom({ closing, entries }: Turn): string | undefined {
  if (!closing || closing.status === "error") return undefined;
  const unanswered = entries.some((each) => each.call && (answer(each)?.ts ?? Infinity) > closing.ts + CLOCK_SLACK_MS);
  if (unanswered) return "a tool call was left unanswered";
  // An agent that was stopped in the middle of its calls had no chance to say more.
  const replied = (entry: Entry) => isReply(lead(entry)) || (closing.status !== "ok" && isTool(entry));
  const silent = ROUTES_WITH_REPLIES.includes(closing.route) && !entries.some(replied);
  return silent ? "the agent gave no reply" : undefined;
}

/** `items` are in time order. Usage, and what was observed during a call, join the entry before them unseen. */
export function tell(session: string, items: Item[]): Story {
  const [entries, turns]: [Entry[], Turn[]] = [[], []];
  const [byCall, byTool] = [new Map<string, Entry>(), new Map<string | null, Entry>()];
  for (const item of items) {
    let turn = turns.at(-1);
    const last = entries.at(-1);
    if (opensTurn(item, turn, last)) {
      const start = item.kind === "turn_end" ? Math.max(began(item), turn?.end ?? 0) : item.ts;
      turns.push((turn = { number: turns.length + 1, id: item.turnId, start, end: item.ts, entries: [] }));
    }
    if (turn?.closing && (!item.turnId || item.turnId !== turn.id || OUTSIDE_TURNS.has(item.kind))) turn = undefined;
    if (turn && item.kind === "turn_end") turn.closing = item;
    if (turn && (!turn.closing || turn.closing === item) && !OUTSIDE_TURNS.has(item.kind)) turn.end = item.ts;

    const part = PARTS.get(item.kind);
    const rides = item.kind === "usage" || (item.kind === "state" && !!last && hasParts(last));
    let entry = rides ? last : item.callId ? byCall.get(item.callId) : undefined;
    if (part && !item.callId && !byTool.get(item.tool)?.result) entry = byTool.get(item.tool);
    if (!entry || (part && entry[part])) {
      entry = { key: `${session}/${item.id}`, session, items: [item], start: item.ts, end: item.ts, turn };
      entries.push(entry);
      turn?.entries.push(entry);
      if (item.callId) byCall.set(item.callId, entry);
      if (part) byTool.set(item.tool, entry);
    } else entry.items.push(item);
    if (part) entry[part] = item;
    if (!rides) entry.end = item.ts;
  }
  for (const turn of turns) turn.phantom = phantom(turn);
  return { session, items, entries, turns };
}

export const entryWith = (story: Story | undefined, id: string | null | undefined) =>
  id ? story?.entries.find((entry) => entry.items.some((item) => item.id === id || item.firstId === id)) : undefined;

/** What an entry with no answer is still doing, if its session may yet give one. */
export function progress(entry: Entry, story: Story, session: Session): "asking" | "running" | undefined {
  if (answer(entry) || !isBusy(session)) return undefined;
  if (entry.turn && (entry.turn.closing || entry.turn !== story.turns.at(-1))) return undefined;
  if (entry.request && !entry.decision && (entry.request.callId || session.state === "waiting")) return "asking";
  return entry.call && "running";
}

/** When a finished call ran. Without a recorded duration, that is from the call to its result. */
export function ran({ call, result, decision }: Entry): Span | undefined {
  if (!result || (result.status === "denied" && !result.took)) return undefined;
  if (result.took !== null) return { start: began(result), end: result.ts };
  const start = Math.min(result.ts, (decision ?? call ?? result).ts);
  return { start, end: result.ts - start > AWAY_MS ? start : result.ts };
}

/** When a call waited for a person's answer, which has come. */
export function waited(entry: Entry): Span | undefined {
  const { request, decision, result } = entry;
  if (decision) return { start: decision.took === null && request ? request.ts : began(decision), end: decision.ts };
  if (result?.waited) return { start: entry.start, end: entry.start + result.waited };
  return request && result && { start: request.ts, end: Math.max(request.ts, began(result)) };
}
