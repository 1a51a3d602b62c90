// When a tool call waited for a person and when it ran. The strip and the time split both draw from this.

import type { Session } from "../../api/rows";
import type { Span } from "../../common/span";
import { isAutomatic } from "./decisions";
import { AWAY_MS, isBusy, outcomeOf, startOf, type Entry, type Story, type Turn } from "./story";

export type Progress = "asking" | "running";

/** A wait or a run that is still going on ends at infinity. */
export interface Timing {
  progress: Progress | undefined;
  wait: Span | undefined;
  run: Span | undefined;
}

export const isUnderWay = (turn: Turn, story: Story, session: Session) =>
  isBusy(session) && !turn.closing && turn === story.turns.at(-1);

/** What a call with no outcome is still doing, if its session may yet give it one. */
export function progressOf(entry: Entry, story: Story, session: Session): Progress | undefined {
  if (outcomeOf(entry) || !(entry.turn ? isUnderWay(entry.turn, story, session) : isBusy(session))) return undefined;
  if (entry.request && !entry.decision && (entry.request.callId || session.state === "waiting")) return "asking";
  return entry.call && "running";
}

/** When a finished call ran. Without a recorded duration, that is from its approval or its start to its result. */
function finishedRun({ call, result, decision }: Entry): Span | undefined {
  if (!result || (result.status === "denied" && !result.duration)) return undefined;
  if (result.duration !== null) return { start: startOf(result), end: result.ts };
  const start = Math.min(result.ts, (decision ?? call ?? result).ts);
  return { start, end: result.ts - start > AWAY_MS ? start : result.ts };
}

/** When a call waited for a person who has since answered. An automatic decision makes nobody wait. */
export function finishedWait(entry: Entry): Span | undefined {
  const { request, decision, result } = entry;
  if (decision && isAutomatic(entry)) return { start: decision.ts, end: decision.ts };
  if (decision && decision.duration !== null) return { start: startOf(decision), end: decision.ts };
  if (decision && request) return { start: request.ts, end: decision.ts };
  if (result?.waited) return { start: entry.start, end: entry.start + result.waited };
  if (decision) return { start: decision.ts, end: decision.ts };
  return request && result && { start: request.ts, end: Math.max(request.ts, startOf(result)) };
}

export function timingOf(entry: Entry, story: Story, session: Session): Timing {
  const progress = progressOf(entry, story, session);
  return {
    progress,
    wait: progress === "asking" ? { start: entry.request!.ts, end: Infinity } : finishedWait(entry),
    run: progress === "running" ? { start: (entry.decision ?? entry.call!).ts, end: Infinity } : finishedRun(entry),
  };
}
