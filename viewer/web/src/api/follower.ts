// Keep a copy of one session's events up to date, by fetching only those that were stored since the last fetch.
//
// The store gives an event a new, higher number whenever it changes, so a changed event simply comes again.

/** The events that were stored after a given number. */
export interface Changes<E> {
  events: E[];
  /** The number to fetch after next time. */
  last: number;
  /** Whether there may be more to fetch straight away. */
  more: boolean;
  /** The session's key. */
  key: string;
  /** How many events the session has in all, if the route says. */
  count?: number;
}

/** One form in which the API gives a session's events. */
export interface Source<E> {
  fetch(session: string, after: number, signal?: AbortSignal): Promise<Changes<E>>;
  /** The ids that an event had before the store merged it with a copy from another route. */
  formerIds(event: E): unknown[];
  compare(a: E, b: E): number;
}

export interface Followed<E> {
  key: string;
  last: number;
  /** They are in time order. The array is a new one only when an event has changed. */
  events: E[];
}

function merged<E extends { id: string }>(source: Source<E>, held: E[], changed: E[]): E[] {
  if (!changed.length) return held;
  const outdated = new Set(held.length ? changed.flatMap((event) => [event.id, ...source.formerIds(event)]) : []);
  return held
    .filter((event) => !outdated.has(event.id))
    .concat(changed)
    .sort(source.compare);
}

/** Return `previous` brought up to date. `session` is an id or a key. */
export async function catchUp<E extends { id: string }>(
  source: Source<E>,
  session: string,
  previous: Followed<E> | undefined,
  signal?: AbortSignal,
): Promise<Followed<E>> {
  const { key, last, more, count, events: changed } = await source.fetch(session, previous?.last ?? 0, signal);
  const events = merged(source, previous?.events ?? [], changed);
  // Changes cannot tell of an event that has gone, or mend a copy of another session or another store.
  if (previous && (key !== previous.key || last < previous.last || (count ?? events.length) !== events.length))
    return catchUp(source, session, undefined, signal);
  return more ? catchUp(source, session, { key, last, events }, signal) : { key, last, events };
}
