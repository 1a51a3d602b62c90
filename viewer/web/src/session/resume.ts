// The shell command that carries on with a session.

import type { Harness, Session } from "../api/rows";

const UNPRINTABLE = /[\p{C}\p{Zl}\p{Zp}]/u; // A terminal would act on these, or hide them, whatever the quoting.

/** Quotes and backslashes go outside the single quotes, where sh, bash, zsh and fish all read them alike. */
const quoted = (word: string) => (/^[\w./-]+$/.test(word) ? word : `'${word.replace(/['\\]/g, "'\\$&'")}'`);

export function resumeCommand(session: Session, harnesses: Harness[]): string | null {
  const { session_id: id, project, relation } = session;
  const command = harnesses.find((harness) => harness.name === session.harness)?.resume;
  if (!command || relation === "subagent" || id.startsWith("-") || UNPRINTABLE.test(id)) return null;
  const enter = project?.startsWith("/") && !UNPRINTABLE.test(project) ? `cd ${quoted(project)} && ` : "";
  return `${enter}${command} ${quoted(id)}`;
}
