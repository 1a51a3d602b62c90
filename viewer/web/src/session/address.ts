// The part of the session page's state that is in its URL: the range, the entry in focus, and the text in Find.

import { useEffect, useRef } from "preact/hooks";
import { currentPlace } from "../common/place";
import { setQuery } from "../common/router";
import type { Span } from "../common/span";

const WRITE_EVERY_MS = 350; // Browsers limit how often a page may change its address.

/** An event by its id, or else the first entry at or after a time. With no `session`, it is the page's own. */
export interface Target {
  session?: string | null;
  event?: string | null;
  at?: number;
  /** The event is known to be stored, so it is waited for if the page does not have it yet. */
  stored?: boolean;
}

export function readAddress(): { range: Span | null; backwards: boolean; target: Target | null; query: string } {
  const query = new URLSearchParams(location.search);
  const time = (name: string) => Date.parse(query.get(name) ?? "");
  const start = time("from");
  const end = time("to");
  const at = time("at");
  const target = { session: query.get("in"), event: query.get("event"), at: Number.isNaN(at) ? undefined : at };
  return {
    range: start <= end ? { start, end } : null,
    backwards: start > end,
    target: target.event || target.at ? target : null,
    query: query.get("q") ?? "",
  };
}

/** Keep the URL in step, unless `focus` is yet to be found. */
export function useAddress(range: Span | null, focus: Target | null | undefined, q: string): void {
  const place = currentPlace();
  const writtenAt = useRef(-Infinity);
  const iso = (time: number | undefined) => (time === undefined ? "" : new Date(time).toISOString());
  const query = {
    from: iso(range?.start),
    to: iso(range?.end),
    event: focus?.event ?? "",
    in: focus?.session ?? "",
    q,
  };
  useEffect(() => {
    if (focus === undefined) return;
    const write = () => {
      if (currentPlace() !== place) return;
      setQuery({ ...query, at: "" });
      writtenAt.current = performance.now();
    };
    const timer = setTimeout(write, writtenAt.current + WRITE_EVERY_MS - performance.now());
    return () => clearTimeout(timer);
  }, [JSON.stringify(query), focus === undefined]);
}
