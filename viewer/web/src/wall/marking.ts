// Marking a session as read. Only what a person does may lead here, and never a choice that the page makes.

import { useEffect } from "preact/hooks";
import { markRead } from "../api/inbox";
import type { Session } from "../api/rows";
import { currentPlace } from "../common/place";

/** If this fails the session stays unread, as the page then shows, and the header reports any outage. */
export function noteOpened(session: Session): void {
  if (session.unread) markRead(session).catch(() => {});
}

/**
 * Mark the session that an address names, once its tab is in view. A turn that ends later is left unread, since
 * nobody may be there to see it, until they follow a link to the session again.
 */
export function useOpened(address: string | null, session: Session | undefined): void {
  useEffect(() => {
    if (!address || !session) return;
    if (!document.hidden) return noteOpened(session);
    const onShown = () => noteOpened(session);
    document.addEventListener("visibilitychange", onShown, { once: true });
    return () => document.removeEventListener("visibilitychange", onShown);
  }, [address, !session, currentPlace()]);
}
