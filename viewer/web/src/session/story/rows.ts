// What the transcript lists: a session's entries, with each subagent under the call that started it.

import type { Session } from "../../api/rows";
import type { Stories } from "./outline";
import { overlaps, type Span } from "../../common/span";
import type { Entry } from "./story";

export interface SubagentRow {
  key: string;
  subagent: Session;
}

export type Row = Entry | SubagentRow;
/** A session and its subagents, by key. */
export type Family = ReadonlyMap<string, Session>;

export const isEntry = (row: Row): row is Entry => "items" in row;

export const lifetime = (session: Session): Span => ({
  start: Date.parse(session.started_at),
  end: Date.parse(session.last_activity_at),
});

export const subagentsOf = (key: string, family: Family) =>
  [...family.values()]
    .filter((each) => each.relation === "subagent" && each.parent_key === key && each.key !== key)
    .sort((a, b) => lifetime(a).start - lifetime(b).start);

/** The subagents that must be open for this session's entries to show on the page of `root`. */
export function subagentPath(key: string, root: string, family: Family): string[] {
  const path: string[] = [];
  for (let at = family.get(key); at && at.key !== root && !path.includes(at.key); at = family.get(at.parent_key ?? ""))
    path.push(at.key);
  return path;
}

/** A session with its subagents at any depth. */
export function withSubagents(session: Session, family: Family): Session[] {
  const all = new Set([session]);
  for (const each of all) for (const subagent of subagentsOf(each.key, family)) all.add(subagent);
  return [...all];
}

/** The first session's row, with the cost of all of them. */
export function rolledUp(sessions: Session[]): Session {
  const priced = sessions.filter((each) => each.cost_usd !== null);
  return {
    ...sessions[0]!,
    cost_usd: priced.length ? priced.reduce((sum, each) => sum + each.cost_usd!, 0) : null,
    unpriced_responses: sessions.reduce((sum, each) => sum + each.unpriced_responses, 0),
  };
}

/** Where no call is known to have started a subagent, it goes after the last entry before its start. */
function subagentsByEntry(entries: Entry[], subagents: Session[]): Map<Entry | undefined, Session[]> {
  const byCall = new Map<string, Entry>();
  const byChild = new Map<unknown, Entry>();
  for (const entry of subagents.length ? entries : []) {
    if (entry.call?.callId) byCall.set(entry.call.callId, entry);
    if (entry.result?.childSessionId && !byChild.has(entry.result.childSessionId))
      byChild.set(entry.result.childSessionId, entry);
  }
  const places = new Map<Entry | undefined, Session[]>();
  for (const subagent of subagents) {
    const { start } = lifetime(subagent);
    const entry =
      byCall.get(subagent.spawn_call_id ?? "") ??
      byChild.get(subagent.session_id) ??
      entries.findLast((each) => each.start <= start);
    places.set(entry, [...(places.get(entry) ?? []), subagent]);
  }
  return places;
}

export function rowsOf(root: string, stories: Stories, family: Family, open: string[], range: Span | null): Row[] {
  const rows: Row[] = [];
  const add = (key: string) => {
    const entries = stories.get(key)?.entries ?? [];
    const places = subagentsByEntry(entries, subagentsOf(key, family));
    const addSubagentsAfter = (entry?: Entry) => {
      for (const subagent of places.get(entry) ?? []) {
        if (subagent.key === root || (range && !overlaps(lifetime(subagent), range))) continue;
        rows.push({ key: subagent.key, subagent });
        if (open.includes(subagent.key)) add(subagent.key);
      }
    };
    addSubagentsAfter();
    for (const entry of entries) {
      if (!range || overlaps(entry, range)) rows.push(entry);
      if (places.size) addSubagentsAfter(entry);
    }
  };
  add(root);
  return rows;
}
