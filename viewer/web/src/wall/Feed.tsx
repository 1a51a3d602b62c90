// What all the agents did last.

import { useLive } from "../api/live";
import type { Session, TimelineEvent } from "../api/rows";
import { clock } from "../common/format";
import { StatusBadge } from "../common/parts";
import { Memo } from "../common/rerender";
import { Link, sessionPath } from "../common/router";
import { passesPlaces } from "../common/rows/places";
import { isAttended, useHeld } from "../common/steady";
import { feedEvents, summarise } from "./recent";

const FEED_LENGTH = 40;

function whyEmpty(latest: TimelineEvent[] | undefined, error: unknown): string {
  if (!latest) return error ? "The activity could not be loaded." : "Loading…";
  if (latest.length) return "The filter hides all of the latest activity.";
  return "Nothing lately. Prompts, replies, calls and questions show here as they happen. A terminal's output does not.";
}

export function Feed({ sessions, query }: { sessions: Session[]; query: URLSearchParams }) {
  const helpers = new Set(sessions.filter((each) => each.helper).map((each) => each.key));
  const { data, error } = useLive("feed", (signal) => feedEvents(FEED_LENGTH, signal));
  const latest = data?.filter((event) => !helpers.has(event.session_key));
  const passing = latest?.filter((event) => passesPlaces(event, query)) ?? [];
  const events = useHeld(passing, isAttended(".feed a"));
  return (
    <aside class="feed" aria-label="Recent activity">
      <h2>Recent activity</h2>
      {!events.length && <p class="muted">{whyEmpty(latest, error)}</p>}
      <ol>
        {events.map((event) => (
          <li key={event.session_key + event.id}>
            <Memo on={[event.ts, event.agent, event.status, summarise(event)]}>
              {() => (
                <Link href={sessionPath(event.session_key, event.id)}>
                  <span class="muted">
                    <span>
                      {clock(event.ts)} · <bdi>{event.agent}</bdi>
                    </span>{" "}
                    <StatusBadge status={event.status} />
                  </span>
                  <span>{summarise(event)}</span>
                </Link>
              )}
            </Memo>
          </li>
        ))}
      </ol>
    </aside>
  );
}
