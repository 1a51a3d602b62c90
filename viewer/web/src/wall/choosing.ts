// Which view the wall has, and which agent is beside the list.

import { useRef } from "preact/hooks";
import { useSessions } from "../api/hooks";
import type { Session } from "../api/rows";
import { setQuery } from "../common/router";
import { useChanged } from "../common/steady";
import { readStored, writeStored } from "../common/stored";
import { GROUPS, type Agent } from "./agents";
import type { View } from "./Heading";

const STORAGE_KEY = "agenttrail.wall";
const MOST_CARDS = 6; // With more agents than this, the wall opens on the list.

const asView = (name: string | null) => (name === "list" || name === "cards" ? name : null);

/** The address decides, then what this browser chose last, and then the number of agents. */
export function useView(query: URLSearchParams, agents: number, isHeld: boolean): View {
  // It does not go back by itself, or a number near the limit would flip it again and again.
  const hasBeenCrowded = useRef(false);
  hasBeenCrowded.current ||= agents > MOST_CARDS && !isHeld;
  if (query.get("session")) return "list";
  return asView(query.get("view")) ?? asView(readStored(STORAGE_KEY)) ?? (hasBeenCrowded.current ? "list" : "cards");
}

export function chooseView(view: View): void {
  writeStored(STORAGE_KEY, view);
  setQuery(view === "cards" ? { view, session: "" } : { view });
}

/** The root of the session that the address names. The collector also knows ids, their starts, and former keys. */
export function useNamedKey(reference: string | null, sessions: Session[]): { key?: string; error?: string } {
  const row = reference ? sessions.find(({ key }) => key === reference) : undefined;
  const { data, error } = useSessions(reference && !row ? { session: reference } : null);
  const key = (row ?? data?.values().next().value)?.root_key;
  return { key, error: key ? undefined : error };
}

/** A person who watches a terminal goes on watching it when it starts another session, until they `stop`. */
export function useFollowed(reference: string | null, named: Agent | undefined, agents: Agent[]) {
  const watched = useRef<string | null>(null);
  if (useChanged(reference ?? "")) watched.current = null;
  watched.current = named?.recording ?? watched.current;
  const followed = agents.find(({ recording }) => recording && recording === watched.current) ?? named;
  return { followed, stop: () => (watched.current = null) };
}

/** Return a function that gives the agent with news after `from`. An unread one leaves their number as it is opened. */
export function useNextNews(): (agents: Agent[], from: Agent | undefined) => Agent | undefined {
  const last = useRef<Agent>(undefined);
  return (agents, from) => {
    const news = agents.filter(({ group }) => group !== "rest");
    const index = news.findIndex(({ place }) => place === from?.place);
    const isAmongUnread = index < 0 && last.current?.group === "unread";
    const next = isAmongUnread ? news.find(({ group }) => group === "unread") : news[index + 1];
    return (last.current = next ?? news[0]);
  };
}

/** With none named, the page shows the most urgent agent, and stays with it until another is more urgent. */
export function useChosen(agents: Agent[], named: Agent | undefined, held: Agent[] | null): Agent | undefined {
  const last = useRef<Agent>(undefined);
  const isLast = ({ place, session }: Agent) =>
    place === last.current?.place || session.key === last.current?.session.key;
  const first = agents[0];
  const staying = (held ?? agents).find(isLast);
  const isOutranked = !held && staying && first && GROUPS.indexOf(first.group) < GROUPS.indexOf(staying.group);
  last.current = named ?? (isOutranked ? first : (staying ?? first));
  return last.current;
}
