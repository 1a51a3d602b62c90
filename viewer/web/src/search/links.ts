// Links that carry a search along, so that the page they open lands on its match.

import type { TimelineEvent } from "../api/rows";
import { replayPath, sessionPath, withQuery } from "../common/router";

/** A session, at its first match. */
export const foundPath = (session: string, q: string) => sessionPath(session, "", q);

/** An event or a terminal line, at the match in it. */
export function hitPath(event: TimelineEvent, q: string): string {
  if (event.kind !== "terminal_line") return sessionPath(event.session_key, event.id, q);
  return withQuery(replayPath(String(event.data.recording)), Object.entries({ at: event.ts, line: `${event.seq}`, q }));
}
