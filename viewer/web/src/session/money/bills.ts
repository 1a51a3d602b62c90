// Add responses up by kind of token and by turn. Each response is in exactly one line, so the lines make the total.

import type { CostByKind, Session } from "../../api/rows";
import { countWhile } from "../../common/sorting";
import { lifetime, subagentPath, type Family } from "../story/rows";
import type { Story, Turn } from "../story/story";
import { spansTurns } from "../time/cost";
import type { Response } from "./fetching";

export type Kind = keyof CostByKind;
export const KINDS: Record<Kind, string> = {
  input: "Input",
  output: "Output",
  cache_read: "Cache read",
  cache_write: "Cache write",
  fees: "Search fees",
  undivided: "Not divided",
};
export const ALL_KINDS = Object.keys(KINDS) as Kind[];
const TOKEN_KINDS = ["input", "output", "cache_read", "cache_write"] as const;

/** The sum of some responses. */
export class Bill {
  /** In dollars. It is null until a response has a price. */
  cost: number | null = null;
  readonly byKind: CostByKind = { input: 0, output: 0, cache_read: 0, cache_write: 0, fees: 0, undivided: 0 };
  readonly tokens: Partial<Record<Kind, number>> = {};
  readonly unpricedModels = new Set<string | null>();
  unpriced = 0;
  /** Whether a harness reported a cost, so that its division by kind is an estimate. */
  isEstimated = false;

  constructor(responses: Response[] = []) {
    for (const response of responses) this.add(response);
  }

  add(response: Response): void {
    if (!response.by_kind) {
      this.unpriced++;
      this.unpricedModels.add(response.model);
      return;
    }
    this.cost = (this.cost ?? 0) + response.cost_usd!;
    for (const kind of ALL_KINDS) this.byKind[kind] += response.by_kind[kind];
    if (response.by_kind.undivided) return;
    for (const kind of TOKEN_KINDS) this.tokens[kind] = (this.tokens[kind] ?? 0) + (response[`${kind}_tokens`] ?? 0);
    this.isEstimated ||= response.reported;
  }
}

/** A turn with the subagents that it started, or what belongs to no one turn. */
export interface Line {
  key: string;
  place: Place;
  first: Response;
  bill: Bill;
  /** Each is with its own subagents, and is part of `bill`. */
  subagents: Map<Session, Bill>;
}

type Place = Turn | "outside" | "summed";

function placesOfUsage({ entries, turns }: Story): Map<string, Place> {
  const places = new Map<string, Place>();
  for (const { items, turn } of entries)
    for (const item of items) {
      if (item.kind !== "usage") continue;
      if (!turn) places.set(item.id, item.summed ? "summed" : "outside");
      else places.set(item.id, turns.length > 1 && spansTurns(item, turn) ? "summed" : turn);
    }
  return places;
}

/** The lines are in the order of the turns, and what is in no turn comes last. */
export function linesOf(responses: Response[], story: Story, family: Family): Line[] {
  const { turns } = story;
  const places = placesOfUsage(story);
  const turnAt = (time: number): Place =>
    turns[countWhile(turns.length, (at) => Math.floor(turns[at]!.start) <= time) - 1] ?? "outside";
  const lines = new Map<Place, Line>();
  for (const response of responses) {
    const subagent = family.get(subagentPath(response.session_key, story.session, family).at(-1) ?? "");
    // The story may be a moment behind, and another tool's summary is in none of its turns.
    const ownPlace = () => places.get(response.event_id) ?? (response.summed ? "summed" : turnAt(response.at));
    const place = subagent ? turnAt(lifetime(subagent).start) : ownPlace();
    const key = typeof place === "string" ? place : `turn ${place.number}`;
    if (!lines.has(place)) lines.set(place, { key, place, first: response, bill: new Bill(), subagents: new Map() });
    const line = lines.get(place)!;
    line.bill.add(response);
    if (subagent && !line.subagents.has(subagent)) line.subagents.set(subagent, new Bill());
    if (subagent) line.subagents.get(subagent)!.add(response);
  }
  const order = ({ place }: Line) => (typeof place === "string" ? turns.length + 1 : place.number);
  return [...lines.values()].sort((a, b) => order(a) - order(b));
}
