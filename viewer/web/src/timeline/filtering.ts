// Which sessions the filters in the address let through, and how they are counted.

import type { Session, State } from "../api/rows";
import { plural } from "../common/format";
import { isIn, isPlace, passesPlaces, PLACES } from "../common/rows/places";

export const FACETS: Record<string, (session: Session) => (string | null)[]> = {
  harness: (session) => [session.harness],
  agent: (session) => [session.agent],
  ticket: (session) => [session.ticket],
  state: (session) => [session.state],
  model: (session) => session.models,
  outcome: (session) => [session.outcome],
  category: (session) => [session.category],
};
/** `whole` is a facet and a value, as in `model:opus`. It chooses whole sessions, as a row of the comparison does. */
export const FILTERS = ["q", ...PLACES, ...Object.keys(FACETS), "since", "until", "whole"];
export const UNIT_MS: Record<string, number> = { m: 60e3, h: 3600e3, d: 86400e3 };

export const filtersIn = (query: URLSearchParams) => [...query].filter(([name]) => FILTERS.includes(name));

export const isOver = (state: State) => state === "ended" || state === "failed" || state === "lost";

export function endOf(session: Session, now: number): number {
  return session.open_until ? Date.parse(session.open_until) : Math.max(Date.parse(session.last_activity_at), now);
}

/** Read an age, as in `6h`, a time or a local date. NaN means no bound, since every comparison with it is false. */
function parseMoment(text: string | null, now: number, timeOfDate: string): number {
  const age = text?.match(/^(\d{1,5})([mhd])$/);
  if (age) return now - Number(age[1]) * UNIT_MS[age[2]!]!;
  return Date.parse(text?.replace(/^\d{4}-\d\d-\d\d$/, `$&T${timeOfDate}`) ?? "");
}

export function bounds(query: URLSearchParams, now: number): { since: number; until: number } {
  return {
    since: parseMoment(query.get("since"), now, "00:00"),
    until: parseMoment(query.get("until"), now, "23:59:59.999"),
  };
}

export function rangeProblem(query: URLSearchParams, now: number): string | undefined {
  const moments = bounds(query, now);
  if (moments.since > moments.until) return "The range ends before it starts. Change one of its times.";
  const unread = (["since", "until"] as const).find((name) => query.get(name) && Number.isNaN(moments[name]));
  return unread && `“${query.get(unread)}” is neither a time nor an age such as 6h, so it does not limit the range.`;
}

export function inRange(sessions: Session[], query: URLSearchParams, now: number): Session[] {
  const { since, until } = bounds(query, now);
  if (since > until) return [];
  return sessions.filter((each) => !(endOf(each, now) < since || Date.parse(each.started_at) > until));
}

export const hasFacet = (session: Session, name: string, value: string) =>
  isPlace(name) ? isIn(session, name, value) : Object.hasOwn(FACETS, name) && FACETS[name]!(session).includes(value);

export const passesFacets = (session: Session, query: URLSearchParams) =>
  passesPlaces(session, query) &&
  Object.keys(FACETS).every((name) => !query.get(name) || hasFacet(session, name, query.get(name)!));

/** Leave out the helpers, unless the address unfolds them. */
export const listed = (sessions: Session[], query: URLSearchParams) =>
  query.has("helpers") ? sessions : sessions.filter((each) => !each.helper);

export function parseWhole(text: string): { facet: string; value: string } {
  const [facet, ...rest] = text.split(":");
  return { facet: facet!, value: rest.join(":") };
}

/** Sessions with their subagents. Every page counts a family as one session, which is its root. */
export class Families {
  private readonly byKey: Map<string, Session>;

  constructor(private readonly sessions: Session[]) {
    this.byKey = new Map(sessions.map((session) => [session.key, session]));
  }

  rootOf(session: Session): Session {
    const ancestry = new Set([session]);
    for (const each of ancestry)
      if (each.relation === "subagent") ancestry.add(this.byKey.get(each.parent_key ?? "") ?? each);
    return [...ancestry].at(-1)!;
  }

  rootsAmong(some: Session[]): Session[] {
    return some.filter((each) => this.rootOf(each) === each);
  }

  /** Every member of the families to which these belong. */
  membersWith(some: Session[]): Session[] {
    const roots = new Set(some.map((each) => this.rootOf(each)));
    return this.sessions.filter((each) => roots.has(this.rootOf(each)));
  }

  /** Apply the address's `whole` to the sessions that pass its other filters. */
  chosenBy(passing: Session[], query: URLSearchParams, has = hasFacet): Session[] {
    return query
      .getAll("whole")
      .map(parseWhole)
      .reduce(
        (chosen, { facet, value }) =>
          this.membersWith(this.membersWith(chosen).filter((each) => has(each, facet, value))),
        passing,
      );
  }

  /** For example, "3 of 20 sessions and 2 subagents". */
  count(some: Session[], all = some): string {
    const roots = this.rootsAmong(some).length;
    const total = this.rootsAmong(all).length;
    const subagents = some.length > roots ? ` and ${plural(some.length - roots, "subagent")}` : "";
    return `${roots < total ? `${roots.toLocaleString("en")} of ` : ""}${plural(total, "session")}${subagents}`;
  }
}
