// Land on the match in the entry that Find has gone to: fetch the text that is missing, mark the match, and scroll to it.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { TimelineEvent } from "../../api/rows";
import { mark, ShownText } from "../../search/marks";
import { missingFrom, placesIn } from "../../search/matches";
import type { Reading, Sought } from "../reading";
import { useDetails } from "../story/details";
import { visibleItems, type Entry } from "../story/story";
import { fetchWhole, isCut, wholeOf } from "./Body";

const EXCERPT_MARGIN = 80;

const landed = new WeakSet<Sought>(); // A row is built again whenever it scrolls into view, and must then stay put.

/** The text around the best match, as the collector has it. */
function excerptOf(events: TimelineEvent[], terms: string[]): string {
  const text = events.flatMap(({ body, detail, tool }) => [body, detail, tool]).join("\n");
  const { start = 0, end = 0 } = placesIn(text, terms)[0]?.[0] ?? {};
  const before = text.slice(Math.max(0, start - EXCERPT_MARGIN), start);
  const after = text.slice(end, end + EXCERPT_MARGIN);
  return end ? before.split("\n").at(-1) + text.slice(start, end) + after.split("\n")[0] : "";
}

/** Scroll each box within the row that hides the range. Return how far down the row the range then is. */
function uncover({ startContainer, startOffset, endContainer, endOffset }: StaticRange, row: Element): number {
  const range = new Range();
  range.setStart(startContainer, startOffset);
  range.setEnd(endContainer, endOffset);
  const start = () => range.getClientRects()[0] ?? range.getBoundingClientRect();
  for (let box = startContainer.parentElement!; box !== row; box = box.parentElement!) {
    const { top, left, right } = box.getBoundingClientRect();
    box.scrollTop += start().top - top - box.clientHeight / 2;
    if (start().left < left || start().right > right) box.scrollLeft += start().left - left - box.clientWidth / 4;
  }
  return start().top - row.getBoundingClientRect().top;
}

/** The places in the events' own text, or else in the line that sums them up. A linked event's come first. */
function placesWithin(root: Element, { events, first, terms }: Sought): StaticRange[][] {
  const within = (selector: string) => {
    const shown = new ShownText(root.querySelectorAll(selector));
    return placesIn(shown.text, terms).map((place) => place.map((match) => shown.rangeOf(match)));
  };
  const bodyOf = (id: string) => `[data-event="${CSS.escape(id)}"]`;
  const inBodies = within([...events.map(bodyOf), ".excerpt > span"].join());
  if (!inBodies.length) return within(":scope > *").slice(0, 1);
  const linked = first ? root.querySelector(bodyOf(first)) : null;
  const before = inBodies.findIndex(([range]) => linked?.contains(range!.startContainer));
  return before > 0 ? [...inBodies.slice(before), ...inBodies.slice(0, before)] : inBodies;
}

function Marker({ entry, sought, reading }: { entry: Entry; sought: Sought; reading: Reading }) {
  const self = useRef<HTMLParagraphElement>(null);
  const details = useDetails(entry.session, entry.items);
  const events = entry.items.filter((item) => sought.events.includes(item.id)).flatMap((item) => details(item) ?? []);
  const loaded = entry.items.every((item) => (details(item)?.number ?? 0) >= item.number);
  const version = `${loaded} ${visibleItems(entry).map((item) => item.number)}`;
  const [fetched, setFetched] = useState<{ sought: Sought }>();
  const [excerpt, setExcerpt] = useState("");

  useLayoutEffect(() => {
    let wanted = loaded;
    const cut = events.filter((event) => isCut(wholeOf(event)));
    if (wanted) Promise.all(cut.map(fetchWhole)).then(() => wanted && setFetched({ sought }));
    return () => void (wanted = false);
  }, [sought, version]);

  useLayoutEffect(() => {
    if (fetched?.sought !== sought) return;
    const root = self.current!.parentElement!;
    let summary: Element | null | undefined;
    const show = () => {
      // Markdown's own characters, a link's address and some kinds of event are searched but not drawn.
      const hidden = missingFrom(new ShownText(root.querySelectorAll(":scope > :not(.excerpt)")).text, sought.terms);
      const needed = excerptOf(events.map(wholeOf), hidden);
      if (needed !== excerpt) return setExcerpt(needed);
      const places = placesWithin(root, sought);
      const place = places[sought.place % places.length] ?? [];
      mark("landed", place);
      summary = place[0]?.startContainer.parentElement!.closest("summary");
      summary?.classList.add("unclipped");
      if (sought.restored) return;
      const depth = place[0] ? uncover(place[0], root.closest("li")!) : 0;
      if (!landed.has(sought)) reading.land({ key: entry.key, to: "upper", depth }, places.length);
      landed.add(sought);
    };
    const frame = requestAnimationFrame(show); // By then the folds have opened, and the whole text is drawn.
    return () => {
      cancelAnimationFrame(frame);
      mark("landed", []);
      summary?.classList.remove("unclipped");
    };
  }, [fetched, sought, excerpt]);

  return (
    <p ref={self} class="aside excerpt" hidden={!excerpt}>
      In its source: <span dir="auto">{excerpt}</span>
    </p>
  );
}

/** It goes around every entry's content, and does nothing unless that entry holds what is sought. */
export function Landing(props: { entry: Entry; reading: Reading; children: ComponentChildren }) {
  const { entry, reading } = props;
  const { sought } = reading;
  const here = sought?.session === entry.session && entry.items.some((item) => sought.events.includes(item.id));
  return (
    <>
      {props.children}
      {here && <Marker {...{ entry, sought, reading }} />}
    </>
  );
}
