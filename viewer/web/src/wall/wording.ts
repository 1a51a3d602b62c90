// How the wall words an agent's state.

import type { Session } from "../api/rows";
import { duration } from "../common/format";
import type { Agent } from "./agents";

export const timeInState = (status: Session, now: number) =>
  duration(Math.max(1, Math.round((now - Date.parse(status.state_since)) / 1000))).replace(".0", "");

export const reasonOf = ({ status }: Agent) =>
  `${status.relation === "subagent" ? "Subagent: " : ""}${status.state_reason || (status.state === "idle" ? "Its turn is over" : "")}`;

export const isBetweenTurns = ({ status }: Agent) => status.state === "idle" || status.state === "ended";

/** The last sentence of a reply, which is where an agent asks what to do next. */
export const lastWords = (reply: string | null) =>
  reply
    ?.trim()
    .split(/\n|(?<=[.!?])\s+(?=\p{Lu})|(?<=[。！？])/u)
    .findLast((sentence) => /[\p{L}\p{N}]/u.test(sentence)) ?? "";
