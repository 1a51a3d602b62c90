// The sessions that a page lists, kept fresh.

import { useEffect, useRef, useState } from "preact/hooks";
import { useSessions } from "../api/hooks";
import { useConnected } from "../api/live";
import { usePerSession } from "../api/perSession";
import type { Session } from "../api/rows";
import { useNow } from "../common/rerender";
import { Families, hasFacet, inRange, parseWhole, passesFacets } from "./filtering";

const PATIENCE_MS = 500; // The list stays as it was for this long after the search changes, so that it does not flash.

/**
 * `finds` gives a session that matches the searches for its hits, and any other nothing.
 * `standIn` is what to say in place of a list, while a search has no answer.
 */
function useSearch(text: string) {
  const { data, error } = useSessions(text ? { q: text } : null);
  const connected = useConnected();
  const answered = !text || !!data;
  const finds = useRef<((key: string) => string[] | undefined) | null>(null);
  const [overdue, setOverdue] = useState(false);
  useEffect(() => {
    setOverdue(false);
    if (answered) return;
    const timer = setTimeout(() => setOverdue(true), PATIENCE_MS);
    return () => clearTimeout(timer);
  }, [answered]);

  if (answered) finds.current = (key) => (text ? data!.get(key)?.searches : []);
  else if (error || overdue || connected === false) finds.current = null;
  const waiting =
    connected === false ? "The collector is not answering. The search will run when it is back." : "Searching…";
  return {
    finds: finds.current,
    searching: !answered && !error,
    standIn: finds.current ? undefined : error ? "The search failed." : waiting,
    error,
  };
}

/** `atAnyTime` pass every filter but the time range, and `shown` pass that too. */
export function useSelection(query: URLSearchParams) {
  const all = useSessions({});
  const search = useSearch(query.get("q")?.trim() ?? "");
  const now = useNow();
  const sessions = [...(all.data?.values() ?? [])].sort((a, b) => b.started_at.localeCompare(a.started_at));
  const families = new Families(sessions);
  const passing = sessions.filter((session) => passesFacets(session, query) && search.finds?.(session.key));
  // The comparison also counts a session under a model that was set but never answered, which its row does not name.
  const byModel = query.getAll("whole").some((each) => parseWhole(each).facet === "model");
  const shares = usePerSession("models", byModel ? families.membersWith(passing) : []);
  const has = (session: Session, facet: string, value: string) =>
    facet === "model" ? shares.rowsOf(session).some(({ model }) => model === value) : hasFacet(session, facet, value);
  const standIn = search.standIn ?? (shares.complete ? undefined : "Searching…");
  return {
    sessions,
    families,
    atAnyTime: families.chosenBy(passing, query, has),
    shown: families.chosenBy(inRange(passing, query, now), query, has),
    searchesIn: (session: Session) => search.finds?.(session.key) ?? [],
    searching: search.searching || !shares.complete,
    /** It is false while `shown` may lack sessions that match. */
    known: !standIn,
    ifEmpty: standIn ?? "No session matches these filters.",
    now,
    loaded: !!all.data,
    error: all.error ?? search.error ?? shares.error,
  };
}
