// Every active agent on one page: as cards beside what they did last, or as a list beside the card of one.

import { useCollisions } from "../api/changes";
import { useHarnesses } from "../api/harnesses";
import type { Session } from "../api/rows";
import type { InboxItem } from "../api/useInbox";
import { useKeys } from "../common/keys";
import { useMedia } from "../common/media";
import { Problem } from "../common/parts";
import { follow, Link, setQuery, withQuery } from "../common/router";
import { differIn, groupingIn, passesPlaces, PLACES } from "../common/rows/places";
import { isAttended, useChanged, useHeld } from "../common/steady";
import { agentsOf, inPlace, slotsOf, type Agent, type Slot } from "./agents";
import { Card } from "./Card";
import { chooseView, useChosen, useFollowed, useNamedKey, useNextNews, useView } from "./choosing";
import { Enlarged, ENLARGED } from "./Enlarged";
import { Feed } from "./Feed";
import { Heading } from "./Heading";
import { List } from "./list/List";
import { noteOpened, useOpened } from "./marking";
import { tellApart } from "./namesakes";
import "./wall.css";

const SIDE_BY_SIDE = "(min-width: 860px)";
// Whatever lies below the cards moves when they do.
const MOVED_BY_CARDS = ".cards, .wall ~ *";

interface Props {
  sessions: Session[];
  inbox: InboxItem[];
  query: URLSearchParams;
  now: number;
}

export function Wall({ sessions, inbox, query, now }: Props) {
  const harnesses = useHarnesses();
  const isWide = useMedia(SIDE_BY_SIDE);
  const reference = query.get("session");
  const { key: namedKey, error } = useNamedKey(reference, sessions);
  const withNamed = agentsOf(sessions, inbox, now, namedKey);
  const opened = withNamed.find(({ session }) => session.root_key === namedKey);
  const { followed: named, stop } = useFollowed(reference, opened, withNamed);
  const everyAgent = withNamed.filter((agent) => agent !== opened || agent === named || agent.group !== "rest");
  const agents = everyAgent.filter((agent) => passesPlaces(agent.session, query));
  useOpened(reference, opened?.session);

  const isInUse = isAttended(".list-view, .wall-body, .wall ~ *");
  const view = useView(query, agents.length, isInUse);
  const grouping = groupingIn(query) ?? (view === "list" ? "repository" : null);
  const fresh = slotsOf(agents, grouping, view === "list" && !isWide);
  const isRearranged = useChanged(JSON.stringify([view, isWide, grouping, PLACES.map((facet) => query.get(facet))]));
  const renew = (held: Slot[]) => inPlace(held, fresh, (key) => sessions.find((each) => each.key === key));
  const slots = useHeld(fresh, !isRearranged && isAttended(view === "list" ? ".roster" : MOVED_BY_CARDS), renew);
  const inUse = useHeld(fresh, !isRearranged && isInUse, renew);
  const automatic = useChosen(agents, named, isInUse ? inUse.map((slot) => slot.agent) : null);
  const chosen = named ?? (isWide && (!reference || error) ? automatic : undefined);

  const addressOf = (session: string) => withQuery("/", [...new Map([...query, ["session", session]])]);
  const choose = ({ session }: Agent) => {
    stop();
    if (session.key === reference) noteOpened(session);
    // On a phone the card takes the list's place, so Back must lead to the list.
    else if (isWide) setQuery({ session: session.key });
    else follow(addressOf(session.key));
  };
  const nextNews = useNextNews();
  useKeys({
    v: () => chooseView(view === "list" ? "cards" : "list"),
    n: () => {
      const next = nextNews(agents, named);
      if (next) choose(next);
    },
  });

  const active = everyAgent.map((agent) => agent.session);
  const tags = tellApart(active);
  const withHost = differIn(active, "host");
  const collisions = useCollisions(active.some((each) => each.changes?.files) ? {} : null);
  const cardOf = (agent: Agent) => ({ agent, tag: tags.get(agent.session.key), collisions, harnesses, now, withHost });
  const enlarged = query.get(ENLARGED);
  const isOutOfOrder = slots.some((slot, index) => slot.agent.place !== fresh[index]?.agent.place);
  const isEmpty = !slots.length && !chosen;
  return (
    <section class={`wall${named && !isWide ? " one-agent" : ""}`}>
      {everyAgent.length > 0 || !isEmpty ? (
        <Heading {...{ agents, view, isOutOfOrder }} hidden={everyAgent.length - agents.length} onView={chooseView} />
      ) : (
        <div class="heading">
          <h1>Active now</h1>
          <p class="muted">
            No agent is active. Start one as{" "}
            <code>agenttrail run -- {harnesses.find((each) => each.is_example)?.command ?? "COMMAND"}</code> to watch
            its terminal here.
          </p>
        </div>
      )}
      <Problem message={error} />
      {!isEmpty && view === "list" && (
        <List {...{ slots, tags, chosen, isWide, withHost, now }} isHeld={isInUse && !isRearranged} onChoose={choose}>
          {chosen && (
            <section class="slot" aria-label="The chosen agent" tabIndex={-1}>
              {!isWide && <Link href={addressOf("")}>← All agents</Link>}
              <Card key={chosen.place} {...cardOf(chosen)} isChosen onDismissed={() => setQuery({ session: "" })} />
            </section>
          )}
        </List>
      )}
      {slots.length > 0 && view === "cards" && (
        <div class="wall-body">
          <div class="cards">
            {slots.flatMap(({ agent, heading, isVacant }, index) => [
              heading && heading !== slots[index - 1]?.heading && (
                <h2 class="group-name" key={`above ${agent.place}`}>
                  {heading}
                </h2>
              ),
              <div class="slot" key={agent.place} tabIndex={-1}>
                {isVacant ? (
                  <p class="vacant muted">{agent.session.agent} has left the wall.</p>
                ) : (
                  <Card {...cardOf(agent)} />
                )}
              </div>,
            ])}
          </div>
          <Feed sessions={sessions} query={query} />
        </div>
      )}
      {enlarged && <Enlarged key={enlarged} recording={enlarged} sessions={sessions} />}
    </section>
  );
}
