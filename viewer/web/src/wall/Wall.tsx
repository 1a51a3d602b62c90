// Every active agent on one page, beside what they did last.

import { useCollisions } from "../api/changes";
import { useHarnesses } from "../api/harnesses";
import type { Session } from "../api/rows";
import { clock } from "../common/format";
import { recentEvents } from "./recent";
import { useLive } from "../api/live";
import { StatusBadge } from "../common/parts";
import { differIn, grouped, groupingIn, passesPlaces } from "../common/rows/places";
import { Link, sessionPath } from "../common/router";
import { isOver } from "../timeline/filtering";
import "./wall.css";
import { useNeeds } from "./attention";
import { Card, summarise } from "./Card";

const LINGERS_MS = 60e3; // A terminal's card stays this long after its end, so that one can see how it ended.
const FEED_LENGTH = 40;

const isActive = (session: Session) => session.terminal_live || !isOver(session.state);

function Feed({ sessions, query }: { sessions: Session[]; query: URLSearchParams }) {
  const helpers = new Set(sessions.filter((each) => each.helper).map((each) => each.key));
  const latest = useLive("feed", (signal) => recentEvents(FEED_LENGTH, signal)).data ?? [];
  const events = latest.filter((event) => !helpers.has(event.session_key) && passesPlaces(event, query));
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

/** Return the cards: first those that need a person, then the others, oldest first. */
function cardsOf(sessions: Session[], needs: Session[], now: number): { place: string; session: Session }[] {
  // A terminal can run several sessions in turn. Its card keeps one place, and shows the newest of them.
  const placeOf = (session: Session) => session.recording_id ?? session.key;
  const byTerminal = new Map<string, Session | null>();
  for (const session of sessions.toReversed()) {
    const recent = now - Date.parse(session.last_activity_at) < LINGERS_MS;
    const place = placeOf(session);
    if (session.recording_id && !byTerminal.has(place)) byTerminal.set(place, null);
    const shown = session.relation !== "subagent" && (isActive(session) || (recent && session.recording_id));
    if (shown && !byTerminal.get(place)?.terminal_live) byTerminal.set(place, session);
  }
  // A card fetches its events whenever its row is a new object. A row in `sessions` is replaced only when it
  // changes, so prefer it to the same row in `needs`.
  const stableRow = (need: Session) =>
    sessions.find((each) => each.key === need.key && each.state === need.state) ?? need;
  const first = new Map(needs.map((need) => [placeOf(need), stableRow(need)]));
  // A new agent's card goes after the other active ones, so that it moves none that someone is watching.
  const others = [...byTerminal]
    .flatMap(([place, session]) => (session && !first.has(place) ? [{ place, session }] : []))
    .sort((a, b) => Number(isActive(b.session)) - Number(isActive(a.session)));
  return [...first].map(([place, session]) => ({ place, session })).concat(others);
}

export function Wall({ sessions, query, now }: { sessions: Session[]; query: URLSearchParams; now: number }) {
  const needs = useNeeds() ?? [];
  const example = useHarnesses().find((harness) => harness.is_example);
  const everyCard = cardsOf(sessions, needs, now);
  const active = everyCard.map((card) => card.session);
  const cards = everyCard.filter((card) => passesPlaces(card.session, query));
  const withHost = differIn(active, "host");
  const collisions = useCollisions(sessions.some((each) => each.changes?.files) ? {} : null);
  const workingSubagents = (session: Session) =>
    sessions.filter(
      (each) =>
        each.parent_key === session.key && each.relation === "subagent" && !each.helper && each.state === "working",
    ).length;
  return (
    <section class="wall">
      <div class="heading">
        <h1>Active now</h1>
        {needs.length > 0 && <p class="needed">{needs.length === 1 ? "1 needs you" : `${needs.length} need you`}</p>}
        {cards.length < everyCard.length && (
          <p class="muted">{everyCard.length - cards.length} hidden by the filters below</p>
        )}
        {!everyCard.length && (
          <p class="muted">
            No agent is active. Start one as <code>agenttrail run -- {example?.command ?? "COMMAND"}</code> to watch its
            terminal here.
          </p>
        )}
      </div>
      {cards.length > 0 && (
        <div class="wall-body">
          <div class="cards">
            {grouped(cards, groupingIn(query), (card) => card.session).flatMap(([name, members]) => [
              name && (
                <h2 class="group-name" key={`group ${name}`}>
                  {name}
                </h2>
              ),
              ...members.map(({ place, session }) => (
                <Card
                  withHost={withHost}
                  key={place}
                  {...{ session, collisions, now }}
                  workingSubagents={workingSubagents(session)}
                />
              )),
            ])}
          </div>
          <Feed sessions={sessions} query={query} />
        </div>
      )}
    </section>
  );
}
