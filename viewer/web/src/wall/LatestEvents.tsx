// What a card shows of an agent that has no terminal.

import { useEffect, useRef, useState } from "preact/hooks";
import type { Session, TimelineEvent } from "../api/rows";
import { clock } from "../common/format";
import { StatusBadge } from "../common/parts";
import { Link, sessionPath } from "../common/router";
import { isAttended, useHeld } from "../common/steady";
import { recentEvents, summarise } from "./recent";

export function LatestEvents({ session, most }: { session: Session; most: number }) {
  const list = useRef<HTMLOListElement>(null);
  const [latest, setLatest] = useState<TimelineEvent[]>([]);
  useEffect(() => {
    const abort = new AbortController();
    // The header already reports an outage.
    recentEvents(most, abort.signal, session.key).then(setLatest, () => {});
    return () => abort.abort();
  }, [session]);
  const events = useHeld(latest, isAttended("a", list.current));
  return (
    <ol class="latest" ref={list}>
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
