// What all the agents did last.

import { useLive } from "../api/live";
import type { Session } from "../api/rows";
import { clock } from "../common/format";
import { StatusBadge } from "../common/parts";
import { Link, sessionPath } from "../common/router";
import { passesPlaces } from "../common/rows/places";
import { isAttended, useHeld } from "../common/steady";
import { recentEvents, summarise } from "./recent";

const FEED_LENGTH = 40;

export function Feed({ sessions, query }: { sessions: Session[]; query: URLSearchParams }) {
  const helpers = new Set(sessions.filter((each) => each.helper).map((each) => each.key));
  const latest = useLive("feed", (signal) => recentEvents(FEED_LENGTH, signal)).data ?? [];
  const passing = latest.filter((event) => !helpers.has(event.session_key) && passesPlaces(event, query));
  const events = useHeld(passing, isAttended(".feed a"));
  return (
    <aside class="feed" aria-label="Recent activity">
      <h2>Recent activity</h2>
      <ol>
        {events.map((event) => (
          <li key={event.session_key + event.id}>
            <Link href={sessionPath(event.session_key, event.id)}>
              <span class="muted">
                <span>
                  {clock(event.ts)} · {event.agent}
                </span>{" "}
                <StatusBadge status={event.status} />
              </span>
              <span>{summarise(event)}</span>
            </Link>
          </li>
        ))}
      </ol>
    </aside>
  );
}
