// Keep a list of sessions up to date, fetching a long one whole only now and then.

const SHORT_LIST = 1000;
const WHOLE_EVERY_MS = 5 * 60e3;
const LATELY = "1h"; // Half an hour of silence ends a session, so time alone changes none that was closed before this.

export interface SessionSource<T> {
  fetch(narrowed: { changed_after?: number; since?: string }): Promise<T[]>;
  /** How many there are, if that is quick to learn. */
  count?(): Promise<number>;
}

export interface SessionList<T> {
  byKey: Map<string, T>;
  wholeAt: number;
}

/** `since` is the revision that `previous` covers. If `isInDoubt`, rows may also have changed or gone unwritten. */
export async function updateList<T extends { key: string }>(
  source: SessionSource<T>,
  previous: SessionList<T> | undefined,
  since: number,
  isInDoubt: boolean,
  now: number,
): Promise<SessionList<T>> {
  const keyed = (rows: T[]) => rows.map((row): [string, T] => [row.key, row]);
  const changed = async (held: SessionList<T>, ...more: T[]) => ({
    ...held,
    byKey: new Map([...held.byKey, ...keyed(more), ...keyed(await source.fetch({ changed_after: since }))]),
  });
  if (previous && since) {
    if (!isInDoubt) return changed(previous);
    if (source.count && previous.byKey.size > SHORT_LIST && Math.abs(now - previous.wholeAt) < WHOLE_EVERY_MS) {
      const list = await changed(previous, ...(await source.fetch({ since: LATELY })));
      if (list.byKey.size === (await source.count())) return list;
    }
  }
  return { byKey: new Map(keyed(await source.fetch({}))), wholeAt: now };
}
