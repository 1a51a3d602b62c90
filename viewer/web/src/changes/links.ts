// The addresses of changes.

import type { Moment } from "../api/changes";
import { sessionPath, withQuery } from "../common/router";

/** A session's Changes tab, at a file or at one edit of it. */
export const changesPath = (key: string, file = "", edit = "") =>
  withQuery(`${sessionPath(key)}/changes`, Object.entries({ file, edit }));

/** The transcript of a session, at something that it or one of its subagents did. */
export const transcriptPath = (key: string, { session_key, event_id }: Moment) =>
  withQuery(sessionPath(key), Object.entries({ event: event_id, in: session_key === key ? "" : session_key }));

export const historyPath = (path: string, repository: string | null) =>
  withQuery("/file", Object.entries({ path, repository: repository ?? "" }));
