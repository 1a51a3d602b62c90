// The agents that need a person or have something unread, in the collector's order.

import { get, type RowOf } from "./client";
import { LONG_PAUSE_MS, useLive, type Live } from "./live";

export type InboxItem = RowOf<"inbox">;
export type Group = InboxItem["group"];

export const needsAPerson = ({ group }: { group: Group }) => group === "waiting" || group === "trouble";

/** Unless it `isWanted`, it fetches nothing. */
export function useInbox(isWanted = true): Live<InboxItem[]> {
  const load = async (signal: AbortSignal) => (await get("inbox", {}, signal)).items;
  return useLive(String(isWanted), isWanted ? load : null, LONG_PAUSE_MS);
}
