// Find in a session and its subagents.

import { useLayoutEffect, useRef } from "preact/hooks";
import type { Session } from "../../api/rows";
import { useKeys } from "../../common/keys";
import { useKept } from "../../common/place";
import { useMarks } from "../../search/marks";
import { termsOf } from "../../search/matches";
import { IconButton } from "../icons";
import type { Reading } from "../reading";
import type { Family } from "../story/rows";
import { useHits, type Hit } from "./hits";

const LONGEST_QUERY = 500;

const number = (count: number) => count.toLocaleString("en");

export function Find({ session, family, reading }: { session: Session; family: Family; reading: Reading }) {
  const { sought, places, focused, arrival } = reading;
  const query = reading.query.trim();
  const input = useRef<HTMLInputElement>(null);
  const { hits, error } = useHits(session, family, reading.stories, query, reading.range);
  // Null until the search has gone anywhere. It is kept, so that Back and a reload do not go there again.
  const [current, setCurrent] = useKept<{ session?: string; event?: string } | null>("match", null);
  useKeys({
    "/": () => {
      input.current!.focus();
      input.current!.select();
    },
  });
  useMarks(".transcript .entry > div", query);

  const go = (hit: Hit | undefined, preferred?: string | null) => {
    setCurrent({ session: hit?.[0].session_key, event: hit?.[0].id });
    if (!hit) return;
    const [{ kind, ts, seq, data, session_key }] = hit;
    const terms = termsOf(query);
    const events = hit.map((event) => event.id);
    if (kind === "terminal_line") reading.showLine(Date.parse(ts), { recording: String(data.recording), seq, terms });
    else reading.find({ session: session_key, events, first: preferred ?? undefined, terms, place: 0 });
  };
  const indexOf = (key: string | undefined, ids: unknown[]) =>
    hits?.findIndex((hit) => hit.some((event) => event.session_key === key && ids.includes(event.id))) ?? -1;
  const at = indexOf(current?.session, [current?.event]);
  const step = (by: 1 | -1) => hits && go(hits.at(at < 0 ? Math.min(by, 0) : (at + by) % hits.length));
  const stepWithin = (by: 1 | -1) =>
    sought && places > 1 && reading.find({ ...sought, place: (sought.place + by + places) % places });

  // A new search goes to its first hit, and a link to an entry stays there. Later results change only the count.
  const answered = !!hits && !error && !reading.pendingTarget;
  useLayoutEffect(() => {
    if (!answered || current) return;
    const linked = () => indexOf(focused?.session, focused?.items.map((item) => item.id) ?? []);
    go(hits[arrival ? linked() : 0], arrival?.event);
  }, [answered, current]);
  const type = (text: string) => {
    if (text.trim() !== query) setCurrent(null);
    reading.setQuery(text);
  };

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Enter" && !event.isComposing) (event.altKey ? stepWithin : step)(event.shiftKey ? -1 : 1);
    if (event.key === "Escape") {
      type("");
      input.current!.blur();
    }
  };
  const count = hits?.length ?? 0;
  const tally = at >= 0 ? `${number(at + 1)} of ${number(count)}` : count ? `${number(count)} found` : "No match";
  return (
    <div class="find" role="search">
      <input
        ref={input}
        type="search"
        aria-label="Find in session"
        placeholder={reading.range ? "Find in the range" : "Find in session"}
        maxLength={LONGEST_QUERY}
        value={reading.query}
        onInput={(event) => type(event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      <output title={error}>{query && (!hits ? "…" : error ? "Search failed" : tally)}</output>
      {at >= 0 && sought && places > 1 && (
        <button type="button" class="link" title="Next match in this entry (Alt+Enter)" onClick={() => stepWithin(1)}>
          {number(sought.place + 1)}/{number(places)} here
        </button>
      )}
      {query ? (
        <>
          <IconButton icon="up" label="Previous match" disabled={!count} onClick={() => step(-1)} />
          <IconButton icon="chevron" label="Next match" disabled={!count} onClick={() => step(1)} />
        </>
      ) : (
        <kbd aria-hidden="true">/</kbd>
      )}
    </div>
  );
}
