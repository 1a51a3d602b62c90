// Which agents the wall shows, and in what order. It is all pure, and so is tested without a browser.

import type { Session } from "../api/rows";
import type { Group, InboxItem } from "../api/useInbox";
import { grouped, type PlaceFacet } from "../common/rows/places";
import { isOver } from "../timeline/filtering";

const LINGERS_MS = 60e3; // A terminal's card stays this long after its end, so that one can see how it ended.

export const GROUPS: Group[] = ["waiting", "trouble", "unread", "rest"];

export interface Agent {
  /** A terminal can run several sessions in turn, and keeps one place on the wall through them all. */
  place: string;
  session: Session;
  /** The row whose state is shown. It is a subagent's while that needs a person. */
  status: Session;
  group: Group;
  /** The terminal that shows this session, unless it has gone on to another. */
  recording: string | null;
  workingSubagents: number;
}

/** An agent where the wall has put it. `heading` names its repository, or whatever else the wall is grouped by. */
export interface Slot {
  agent: Agent;
  heading: string;
  /** It was dismissed or forgotten during a hold, and only its room is kept. */
  isVacant?: boolean;
}

const isActive = (session: Session) => session.terminal_live || !isOver(session.state);

/** The rows and the inbox are fetched apart, so either may be behind. `item` counts only if the row bears it out. */
function standing(session: Session, item?: InboxItem, row?: Session): Pick<Agent, "status" | "group"> {
  if (item && !(row && row.state_since > item.state_since)) {
    const status = row?.state === item.state && row.state_since === item.state_since ? row : item;
    if (item.group !== "unread" && !status.dismissed) return { status, group: item.group };
  }
  return { status: session, group: session.state === "waiting" ? "waiting" : session.unread ? "unread" : "rest" };
}

/**
 * Return first the inbox's agents in its order, and then the others, oldest first, so that a new one moves none.
 * `sessions` are the newest first. The one with the key `chosen` is included even if it is long over.
 */
export function agentsOf(sessions: Session[], inbox: InboxItem[], now: number, chosen?: string): Agent[] {
  const items = new Map(inbox.map((item, index) => [item.root_key, { item, index }]));
  const wanted = new Set(inbox.map((item) => item.key));
  const rows = new Map<string, Session>();
  const subagents = new Map<string, number>();
  const onScreen = new Map<string, Session>();
  const firstSeen = new Map<string, number>();
  const candidates: Session[] = [];
  for (const [index, session] of sessions.toReversed().entries()) {
    const { key, root_key: root, recording_id: recording } = session;
    if (wanted.has(key)) rows.set(key, session);
    if (session.relation === "subagent") {
      if (!session.helper && session.state === "working") subagents.set(root, (subagents.get(root) ?? 0) + 1);
      continue;
    }
    if (recording && !firstSeen.has(recording)) firstSeen.set(recording, index);
    const lingers = !!recording && !session.dismissed && now - Date.parse(session.last_activity_at) < LINGERS_MS;
    const hasNews = session.unread || (items.has(key) && items.get(key)!.item.group !== "unread");
    if (!(isActive(session) || lingers || hasNews || key === chosen)) continue;
    if (recording && !onScreen.get(recording)?.terminal_live) onScreen.set(recording, session);
    firstSeen.set(key, index);
    candidates.push(session);
  }
  // The parent of a subagent that needs a person may not be stored.
  const known = new Set(candidates.map((session) => session.key));
  for (const item of inbox) if (!known.has(item.root_key) && item.key !== item.root_key) candidates.push(item);

  const agents = candidates.flatMap((session): Agent[] => {
    const item = items.get(session.root_key)?.item;
    const { status, group } = standing(session, item, item && rows.get(item.key));
    const recording = onScreen.get(session.recording_id ?? "") === session ? session.recording_id : null;
    if (session.recording_id && !recording && group === "rest" && session.key !== chosen) return [];
    const workingSubagents = subagents.get(session.key) ?? 0;
    return [{ place: recording ?? session.key, session, status, group, recording, workingSubagents }];
  });
  const rank = ({ group }: Agent) => GROUPS.indexOf(group);
  const turn = ({ session, group }: Agent) =>
    group === "rest" ? Number(!isActive(session)) : (items.get(session.root_key)?.index ?? inbox.length);
  const age = ({ place }: Agent) => firstSeen.get(place) ?? sessions.length;
  return agents.sort((a, b) => rank(a) - rank(b) || turn(a) - turn(b) || age(a) - age(b));
}

/** Where few agents are in view at once, `isNewsFirst` takes those with news out of their groups, to the top. */
export function slotsOf(agents: Agent[], grouping: PlaceFacet | null, isNewsFirst: boolean): Slot[] {
  const news = agents.filter(({ group }) => isNewsFirst && group !== "rest");
  const groups = grouped(agents.slice(news.length), grouping, (agent) => agent.session);
  return [
    ...news.map((agent) => ({ agent, heading: agent.group === "unread" ? "Unread" : "Need you" })),
    ...groups.flatMap(([heading, members]) => members.map((agent) => ({ agent, heading }))),
  ];
}

/** Keep each of `held` where it is, with its latest facts, and add the newcomers among `fresh` at the end. */
export function inPlace(held: Slot[], fresh: Slot[], rowOf: (key: string) => Session | undefined): Slot[] {
  const left = new Set(fresh);
  const take = (matches: (agent: Agent) => boolean) => {
    const found = fresh.find((slot) => left.has(slot) && matches(slot.agent));
    if (found) left.delete(found);
    return found?.agent;
  };
  // A session that joins a terminal changes its place, and a terminal that goes on to another session keeps its own.
  const byPlace = held.map((slot) => take(({ place }) => place === slot.agent.place));
  const kept = held.map(({ agent, heading, isVacant: wasVacant }, index): Slot => {
    const latest = byPlace[index] ?? take(({ session }) => session.key === agent.session.key);
    if (latest) return { agent: latest, heading };
    const row = rowOf(agent.session.key);
    const isElsewhere = fresh.some((slot) => slot.agent.session.key === agent.session.key);
    const session = row ?? agent.session;
    const isVacant = wasVacant || !row || row.dismissed || agent.group === "unread" || isElsewhere;
    return { agent: { ...agent, session, status: session, group: "rest" }, heading, isVacant };
  });
  return [...kept, ...left];
}
