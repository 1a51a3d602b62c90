// Build small sessions for the tests, which give all times in seconds.

import type { EventKind, Session, State } from "../src/api/rows";
import type { Span } from "../src/common/span";
import type { Item } from "../src/session/story/outline";
import { buildStory, type Story } from "../src/session/story/story";

export const HOUR = 3600;

/** Its id is its kind and its time, as in `prompt@0`. */
export function event(kind: EventKind, seconds: number, fields: Partial<Item> = {}): Item {
  return {
    id: `${kind}@${seconds}`,
    firstId: null,
    number: 1,
    ts: seconds * 1000,
    seq: 0,
    kind,
    status: "ok",
    route: "log",
    tool: null,
    duration: null,
    turnId: null,
    callId: null,
    cost: null,
    sender: null,
    source: null,
    waited: null,
    childSessionId: null,
    summed: null,
    ...fields,
  };
}

const partOfCall =
  (kind: EventKind) =>
  (callId: string | null, seconds: number, fields: Partial<Item> = {}) =>
    event(kind, seconds, { callId, tool: "Bash", ...fields });

export const call = partOfCall("tool_call");
export const result = partOfCall("tool_result");
export const request = partOfCall("permission_request");
export const decision = partOfCall("permission_decision");

export const story = (...items: Item[]): Story => buildStory("main", items);

/** It has only the fields that the story and the time split read. */
export const session = (state: State, fields: Partial<Session> = {}) => ({ key: "main", state, ...fields }) as Session;

export const subagent = (key: string, start: number, end: number, fields: Partial<Session> = {}) =>
  session("ended", {
    key,
    session_id: key,
    relation: "subagent",
    parent_key: "main",
    started_at: new Date(start * 1000).toISOString(),
    last_activity_at: new Date(end * 1000).toISOString(),
    ...fields,
  });

export const span = (start: number, end: number): Span => ({ start: start * 1000, end: end * 1000 });

/** Write a span as in `2-5`. */
export const seconds = ({ start, end }: Span) => `${start / 1000}-${end / 1000}`;
