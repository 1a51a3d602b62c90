// Find in a session and its subagents. The collector searches, since the page holds only the text that is on show.

import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { getAll } from "../api/client";
import type { Session, TimelineEvent } from "../api/rows";
import { useKeys } from "../common/keys";
import { IconButton } from "./icons";
import type { Reading } from "./reading";

const TYPING_MS = 200;
const LONGEST_QUERY = 500;

/** A pattern for any of a search's terms, which are words or quoted phrases. */
export function termsOf(text: string): RegExp | null {
  const terms = [...text.matchAll(/"([^"]+)"(?!\S)|(\S+)/g)].map((match) => match[1] ?? match[2]!);
  return terms.length ? new RegExp(terms.map((term) => term.replace(/[^\w\s]/g, escaped)).join("|"), "gi") : null;
}

const escaped = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** Mark the terms wherever they show within `selector`, without touching the elements that Preact keeps. */
function useHighlights(selector: string, text: string): void {
  useEffect(() => {
    const root = document.querySelector(selector);
    const terms = termsOf(text);
    if (!root || !terms || !CSS.highlights) return;
    const mark = () => {
      const found = new Highlight();
      const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
      for (let node; (node = walker.nextNode());)
        for (const { index, 0: match } of node.nodeValue!.matchAll(terms)) {
          const ends = { startOffset: index, endOffset: index + match.length };
          found.add(new StaticRange({ startContainer: node, endContainer: node, ...ends }));
        }
      CSS.highlights.set("found", found);
    };
    const observer = new MutationObserver(mark);
    observer.observe(root, { childList: true, subtree: true, characterData: true });
    mark();
    return () => {
      observer.disconnect();
      CSS.highlights.delete("found");
    };
  }, [text]);
}

/** One hit for each entry, oldest first. Where there is a log, the terminal's lines would only repeat it. */
async function search({ key: session, harness }: Session, q: string, signal: AbortSignal): Promise<TimelineEvent[]> {
  const rows = await getAll("search", { session, q, subagents: true, body_limit: 0 }, signal);
  const events = rows.filter((row) => row.kind !== "terminal_line" || harness === "terminal");
  return [...new Map(events.map((row) => [`${row.session_key}/${row.call_id ?? row.id}`, row])).values()].reverse();
}

export function Find(props: { session: Session; reading: Reading; text: string; onText: (text: string) => void }) {
  const { reading } = props;
  const text = props.text.trim();
  const input = useRef<HTMLInputElement>(null);
  const [found, setFound] = useState({ text: "", hits: [] as TimelineEvent[], error: "" });
  const [current, setCurrent] = useState<TimelineEvent | null>(null);
  // Each focus of the field searches again, since the session may have grown.
  const [visits, setVisits] = useState(0);
  useKeys({
    "/": () => {
      input.current!.focus();
      input.current!.select();
    },
  });
  useHighlights(".transcript", text);

  useEffect(() => {
    const abort = new AbortController();
    const run = () =>
      search(props.session, text, abort.signal).then(
        (hits) => setFound({ text, hits, error: "" }),
        (error) => abort.signal.aborted || setFound({ text, hits: [], error: error.message }),
      );
    const timer = setTimeout(() => (text ? run() : setFound({ text, hits: [], error: "" })), TYPING_MS);
    return () => {
      clearTimeout(timer);
      abort.abort();
    };
  }, [text, visits]);

  const hits = useMemo(() => {
    const { start = 0, end = Infinity } = reading.range ?? {};
    return found.hits.filter((hit) => Date.parse(hit.ts) >= start && Date.parse(hit.ts) <= end);
  }, [found, reading.range]);
  const at = hits.findIndex((hit) => hit.id === current?.id && hit.session_key === current.session_key);
  const go = (hit: TimelineEvent | undefined) => {
    setCurrent(hit ?? null);
    if (hit?.kind === "terminal_line") reading.showScreen(Date.parse(hit.ts));
    else if (hit) reading.seek({ session: hit.session_key, event: hit.id });
  };
  const step = (by: 1 | -1) => go(hits.at(at < 0 ? Math.min(by, 0) : (at + by) % hits.length));
  useEffect(() => go(hits[0]), [found.text]);

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === "Enter" && !event.isComposing) step(event.shiftKey ? -1 : 1);
    if (event.key === "Escape") {
      props.onText("");
      input.current!.blur();
    }
  };
  const count = hits.length.toLocaleString("en");
  const tally = at >= 0 ? `${at + 1} of ${count}` : hits.length ? `${count} found` : "No match";
  return (
    <div class="find" role="search">
      <input
        ref={input}
        type="search"
        aria-label="Find in session"
        placeholder={reading.range ? "Find in the range" : "Find in session"}
        maxLength={LONGEST_QUERY}
        value={props.text}
        onInput={(event) => props.onText(event.currentTarget.value)}
        onFocus={() => setVisits(visits + 1)}
        onKeyDown={onKeyDown}
      />
      <output title={found.error}>{text && (found.text !== text ? "…" : found.error ? "Search failed" : tally)}</output>
      {text ? (
        <>
          <IconButton icon="up" label="Previous match" disabled={!hits.length} onClick={() => step(-1)} />
          <IconButton icon="chevron" label="Next match" disabled={!hits.length} onClick={() => step(1)} />
        </>
      ) : (
        <kbd aria-hidden="true">/</kbd>
      )}
    </div>
  );
}
