// Which sessions the filters in the URL let through.

import type { Session, State } from "../api/rows";
import { useNow } from "../common/rerender";
import { useSessions } from "../api/hooks";

export const FACETS: Record<string, (session: Session) => (string | null)[]> = {
  harness: (session) => [session.harness],
  agent: (session) => [session.agent],
  ticket: (session) => [session.ticket],
  state: (session) => [session.state],
  model: (session) => session.models,
  outcome: (session) => [session.outcome],
  category: (session) => [session.category],
};
export const UNIT_MS: Record<string, number> = { m: 60e3, h: 3600e3, d: 86400e3 };

export const isOver = (state: State) => state === "ended" || state === "failed" || state === "lost";

export function endOf(session: Session, now: number): number {
  return session.open_until ? Date.parse(session.open_until) : Math.max(Date.parse(session.last_activity_at), now);
}

/** Read an age, as in `6h`, or a time. NaN means no bound, since every comparison with it is false. */
export function parseMoment(text: string | null, now: number): number {
  const age = text?.match(/^(\d{1,5})([mhd])$/);
  return age ? now - Number(age[1]) * UNIT_MS[age[2]!]! : Date.parse(text ?? "");
}

export function bounds(query: URLSearchParams, now: number): { since: number; until: number } {
  return { since: parseMoment(query.get("since"), now), until: parseMoment(query.get("until"), now) };
}

/** Leave out the helpers, unless the URL unfolds them. */
export const listed = (sessions: Session[], query: URLSearchParams) =>
  query.has("helpers") ? sessions : sessions.filter((each) => !each.helper);

/** `atAnyTime` pass every filter but the time range, and `shown` pass that too. */
export function useSelection(query: URLSearchParams) {
  const text = query.get("q")?.trim() ?? "";
  const all = useSessions({});
  const matching = useSessions(text ? { q: text } : null);
  const now = useNow();
  const sessions = [...(all.data?.values() ?? [])].sort((a, b) => b.started_at.localeCompare(a.started_at));
  const searching = !!text && !matching.data && !matching.error;
  const atAnyTime = sessions.filter(
    (session) =>
      Object.entries(FACETS).every(([name, values]) => !query.get(name) || values(session).includes(query.get(name))) &&
      (!text || searching || matching.data?.has(session.key)),
  );
  const { since, until } = bounds(query, now);
  const shown = atAnyTime.filter((each) => !(endOf(each, now) < since || Date.parse(each.started_at) > until));
  return { sessions, atAnyTime, shown, searching, now, loaded: !!all.data, error: all.error ?? matching.error };
}
