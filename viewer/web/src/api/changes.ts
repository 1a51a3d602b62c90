// What sessions changed, who wrote to a file, and where sessions collide.

import { get } from "./client";
import { LONG_PAUSE_MS, useLive, type Live } from "./live";
import type { components } from "./schema";

type Schemas = components["schemas"];

export type Changes = Schemas["SessionChanges"];
export type ChangeTotals = Schemas["ChangeTotals"];
export type ChangedFile = Schemas["FileRow"];
export type Edit = Schemas["EditRow"];
export type Write = Schemas["WriteRow"];
export type Collision = Schemas["CollisionRow"];
export type Moment = Pick<Edit, "session_key" | "event_id" | "ts">;

export const editKey = (edit: Moment) => `${edit.session_key}/${edit.event_id}`;

/** Give each edit the diff that `previous` has for it. Another copy of an edit can take its place, with other lines. */
function withKnownDiffs(changes: Changes, previous: Changes): Changes {
  const version = (edit: Edit) => JSON.stringify({ ...edit, diff: null });
  const known = new Map(previous.items.flatMap((file) => file.edits.map((edit) => [version(edit), edit])));
  const items = changes.items.map((file) => ({
    ...file,
    edits: file.edits.map((edit) => known.get(version(edit)) ?? edit),
  }));
  return { ...changes, items };
}

/** Only the first reply carries diffs, so a later edit has none. An edit stays the same object until it changes. */
export function useChanges(session: string): Live<Changes> {
  return useLive<Changes>(session, async (signal, previous, since, isInDoubt) => {
    if (previous && since && !isInDoubt) {
      const changed = await get("sessions", { session, changed_after: since, limit: 1 }, signal);
      if (!changed.items.length) return previous;
    }
    const changes = await get("sessions/{session}/changes", { session, diffs: !previous }, signal);
    return previous ? withKnownDiffs(changes, previous) : changes;
  });
}

export async function fetchDiff(edit: Edit): Promise<string> {
  const { items } = await get("events", { session: edit.session_key, id: [edit.event_id] });
  return items[0]?.body ?? "";
}

/** The collisions of one session's family, or all of them. With null it fetches nothing. */
export function useCollisions(parameters: { session?: string } | null): Collision[] {
  const load = async (signal: AbortSignal) => (await get("collisions", { ...parameters }, signal)).items;
  return useLive(JSON.stringify(parameters), parameters && load, LONG_PAUSE_MS).data ?? [];
}
