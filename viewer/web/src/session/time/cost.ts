// What one turn cost.

import type { Item } from "../story/outline";
import type { Story, Turn } from "../story/story";

/** Some harnesses sum a whole session's usage. A sum is one turn's own only if it was timed, or names it before its end. */
export function spansTurns(item: Item, turn: Turn): boolean {
  if (!item.summed || item.duration !== null) return false;
  return !item.turnId || (!!turn.closing && item.ts >= turn.end);
}

/** In dollars, or null if none of the turn's own usage has a price. */
export function costOf(turn: Turn, story: Story): number | null {
  const costs = turn.entries
    .flatMap((entry) => entry.items)
    .filter((item) => story.turns.length === 1 || !spansTurns(item, turn))
    .flatMap((item) => item.cost ?? []);
  return costs.length ? costs.reduce((sum, cost) => sum + cost) : null;
}
