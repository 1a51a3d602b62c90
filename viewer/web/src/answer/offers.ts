// What each run under `--control` takes at this moment. It comes from the bridge's own screen, and never from events.

import type { components } from "../api/schema";
import { keepSocket } from "../signIn/key";
import { Signal, useSignal } from "./signal";

export type Offer = components["schemas"]["Offer"];

/** By run. It is null while the socket is down, since an offer that may be stale must not be shown. */
const offers = new Signal<Map<string, Offer> | null>(null);
let isListening = false;

function receive(runs: Offer[]): void {
  const kept = (offer: Offer) => {
    const known = offers.value?.get(offer.run);
    return known && JSON.stringify(known) === JSON.stringify(offer) ? known : offer;
  };
  offers.set(new Map(runs.map((offer) => [offer.run, kept(offer)])));
}

function listen(): void {
  if (isListening) return;
  isListening = true;
  keepSocket("/api/control/live", (socket) => {
    socket.onmessage = (message) => receive(JSON.parse(message.data).runs);
    socket.onclose = () => offers.set(null);
  });
}

/** Return the run's offer: undefined if it makes none, and null if that is not known. */
export function useOffer(run: string | null): Offer | undefined | null {
  if (run) listen();
  return useSignal(offers, (all) => (run ? all && all.get(run) : undefined));
}

/** Events say which run a session's card shows, and any sender can change them. The bridges' own word outranks them. */
export function useIsClaimedByAnother(session: string, run: string | null): boolean {
  return useSignal(offers, (all) => {
    const claims = [...(all?.values() ?? [])].filter((offer) => offer.session === session);
    return claims.some((offer) => offer.run !== run);
  });
}
