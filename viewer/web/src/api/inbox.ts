// Tell the collector what a person has seen. Each request names the row's turn, so that a later one stays unread.

import { send } from "./client";
import type { Session } from "./rows";

const mark = (action: "read" | "dismiss", { key, turn_ended_at, state_since }: Session) =>
  send("POST", `sessions/${encodeURIComponent(key)}/${action}`, { turn_ended_at, state_since });

export const markRead = (session: Session) => mark("read", session);

/** Mark it as read, and take it out of those that need a person if it has failed or is lost. */
export const dismiss = (session: Session) => mark("dismiss", session);
