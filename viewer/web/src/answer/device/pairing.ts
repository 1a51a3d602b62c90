// Pair this browser through a link. Its secret is in the fragment, which reaches no server, proxy or link preview.

import type { components } from "../../api/schema";
import { setKey, TOKEN_HEADER } from "../../signIn/key";
import { Signal } from "../signal";
import { checkDevice } from "./device";
import { newKeys, saveIdentity } from "./vault";

const SECRET = /#pair=([\w.-]*)/;
// The first that matches counts, since a browser also claims to be the ones that it descends from.
const SYSTEMS = { iPhone: "iPhone", iPad: "iPad", Android: "Android", Mac: "Mac", Windows: "Windows", Linux: "Linux" };
const BROWSERS = {
  Edg: "Edge",
  Firefox: "Firefox",
  FxiOS: "Firefox",
  Chrom: "Chrome",
  CriOS: "Chrome",
  Safari: "Safari",
};
const NO_STORAGE = "This browser cannot keep a key, as in some private windows. The link has not been used.";
const NO_ANSWER = "The collector is not answering. Open the link again when it is back.";

export type Pairing = { is: "under way" | "insecure" } | { is: "done"; name: string } | { is: "failed"; why: string };

export const pairing = new Signal<Pairing | undefined>(undefined);

function suggestedName(): string {
  const pick = (names: object) => Object.entries(names).find(([mark]) => navigator.userAgent.includes(mark))?.[1];
  return [pick(BROWSERS) ?? "Browser", pick(SYSTEMS)].filter(Boolean).join(" on ");
}

async function pair(secret: string): Promise<Pairing> {
  if (!isSecureContext) return { is: "insecure" };
  const keys = await newKeys().catch(() => undefined);
  if (!keys) return { is: "failed", why: NO_STORAGE };
  const response = await fetch("/pair", {
    method: "POST",
    headers: { [TOKEN_HEADER]: secret, "Content-Type": "application/json" },
    body: JSON.stringify({ public_key: keys.publicKey, name: suggestedName() }),
    redirect: "error",
  });
  const reply = await response.json();
  if (!response.ok) return { is: "failed", why: reply.detail ?? `The collector answered ${response.status}.` };
  const { id, name, key } = reply as components["schemas"]["PairReply"];
  await saveIdentity({ id, privateKey: keys.privateKey });
  setKey(key);
  await checkDevice();
  return { is: "done", name };
}

/** Start to pair if the text is a pairing link, and say whether it is. */
export function pairWith(link: string): boolean {
  const secret = link.match(SECRET)?.[1];
  if (secret === undefined) return false;
  pairing.set({ is: "under way" });
  pair(secret).then(
    (outcome) => pairing.set(outcome),
    () => pairing.set({ is: "failed", why: NO_ANSWER }),
  );
  return true;
}

function pairFromAddress(): void {
  if (pairWith(location.hash)) history.replaceState(history.state, "", location.pathname + location.search);
}

pairFromAddress();
addEventListener("hashchange", pairFromAddress);
