// Add up the models' shares of sessions. Null means that nothing was recorded, and never counts as zero.

import type { Session, ModelTotals } from "../api/rows";

export interface SessionShare extends ModelTotals {
  session: Session;
  root: Session; // The session itself, or the one whose subagent it is.
  folded: boolean; // It is a helper's, of which only the cost counts.
}

export interface Rate {
  failed: number;
  of: number;
}

export interface Totals {
  name: string | null;
  roots: Session[];
  cost: number | null;
  costIsPartial: boolean;
  costedSessions: number; // Those whose whole cost is known.
  costPerSession: number | null;
  turnSeconds: number | null;
  sessionSeconds: number | null;
  failedSessions: Rate;
  failedTurns: Rate;
  failedCalls: Rate;
}

const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

function median(values: number[]): number | null {
  const ordered = values.toSorted((a, b) => a - b);
  const middle = (values.length - 1) / 2;
  return values.length ? (ordered[Math.floor(middle)]! + ordered[Math.ceil(middle)]!) / 2 : null;
}

function totalsOf(name: string | null, parts: SessionShare[]): Totals {
  // A helper that names no parent is its own root, and no session of a person's.
  const roots = [...new Set(parts.filter((part) => !(part.folded && part.root.helper)).map((part) => part.root))];
  const unfolded = parts.filter((part) => !part.folded);
  const costOf = (some: SessionShare[]) => sum(some.map((part) => part.cost_usd ?? 0));
  const count = (field: "turns" | "failed_turns" | "tool_results" | "failed_tool_results") =>
    sum(unfolded.map((part) => part[field]));
  // A model that gave no response has no cost of its own. That is a gap only if its session's cost is unknown too.
  const incomplete = parts.filter(
    (part) => part.unpriced_responses || (part.cost_usd ?? part.session.cost_usd) === null,
  );
  const uncosted = new Set(incomplete.map((part) => part.root));
  const costedSessions = roots.filter((root) => !uncosted.has(root)).length;
  const failed = roots.filter(({ state, outcome }) => state === "failed" || state === "lost" || outcome === "failed");
  return {
    name,
    roots,
    cost: costedSessions || parts.some((part) => part.cost_usd !== null) ? costOf(parts) : null,
    costIsPartial: incomplete.length > 0,
    costedSessions,
    costPerSession: costedSessions ? costOf(parts.filter((part) => !uncosted.has(part.root))) / costedSessions : null,
    turnSeconds: median(unfolded.flatMap((part) => part.turn_seconds)),
    sessionSeconds: median(roots.map((root) => root.duration_s).filter(Boolean)),
    failedSessions: { failed: failed.length, of: roots.length },
    failedTurns: { failed: count("failed_turns"), of: count("turns") },
    failedCalls: { failed: count("failed_tool_results"), of: count("tool_results") },
  };
}

export function totalsBy(parts: SessionShare[], nameOf: (part: SessionShare) => string | null): Totals[] {
  const groups = new Map<string | null, SessionShare[]>(parts.map((part) => [nameOf(part), []]));
  for (const part of parts) groups.get(nameOf(part))!.push(part);
  return [...groups].map(([name, members]) => totalsOf(name, members));
}
