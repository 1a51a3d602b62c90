// What a card shows of an agent that has no terminal.

import type { RefObject } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Session, TimelineEvent } from "../api/rows";
import { clock } from "../common/format";
import { StatusBadge } from "../common/parts";
import { Link, sessionPath } from "../common/router";
import { isAttended, useHeld } from "../common/steady";
import { recentEvents, summarise } from "./recent";

/**
 * While `isHeld`, the items stay where they are, though a reply or a question above takes some of the list's room.
 * Return what to call as the pointer or the focus arrives: by the next render, they may have moved already.
 */
function usePinned(list: RefObject<HTMLOListElement | null>, isHeld: boolean): () => number {
  const top = () => list.current!.querySelector("li")?.offsetTop ?? 0;
  const pinnedAt = useRef<number | null>(null);
  const pin = () => (pinnedAt.current ??= top());
  useLayoutEffect(() => {
    if (!isHeld) pinnedAt.current = null;
    list.current!.style.setProperty("--shift", isHeld ? `${pin() - top()}px` : "");
  });
  return pin;
}

export function LatestEvents({ session, most }: { session: Session; most: number }) {
  const list = useRef<HTMLOListElement>(null);
  const [latest, setLatest] = useState<TimelineEvent[]>([]);
  useEffect(() => {
    const abort = new AbortController();
    // The header already reports an outage.
    recentEvents(most, abort.signal, session.key).then(setLatest, () => {});
    return () => abort.abort();
  }, [session]);
  const isHeld = isAttended("a", list.current);
  const events = useHeld(latest, isHeld);
  const pin = usePinned(list, isHeld);
  return (
    <ol class="latest" ref={list} onPointerOver={pin} onFocusIn={pin}>
      {events.toReversed().map((event) => (
        <li key={event.id} data-kind={event.kind}>
          <time class="muted">{clock(event.ts)}</time>
          <StatusBadge status={event.status} />
          <Link href={sessionPath(session.key, event.id)}>{summarise(event)}</Link>
        </li>
      ))}
    </ol>
  );
}
