// The browser's key: how it arrives, how requests and sockets carry it, and what happens when it is refused.

import { Backoff } from "../api/backoff";
import type { SignInReply } from "../api/rows";
import { isDeviceKey, KEYS, savedKeys, saveKey, takeReturnAddress } from "./storage";

const KEY_HEADER = "Agenttrail-Key";
export const TOKEN_HEADER = "Agenttrail-Token";
const SUBPROTOCOL = "agenttrail";
const RECHECK_MS = 10_000;
const REVOKED = "The collector no longer accepts this browser's key. Its token may have been replaced.";
const DEVICE_REVOKED = "This device has been revoked, or the collector's token has been replaced.";

let key = savedKeys()[0];
let reason: string | undefined;
let pendingSearch: Promise<void> | undefined;
const listeners = new Set<() => void>();

export const isSignedIn = () => key !== undefined;

/** Why the browser is signed out, unless it simply never signed in. */
export const signedOutReason = () => reason;

export function onKeyChange(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function setKey(next: string | undefined, why?: string): void {
  if (next === key) return;
  key = next;
  reason = why;
  if (next) saveKey(next);
  listeners.forEach((listener) => listener());
}

/** Read and remove a `meta` tag that the collector put in the page. */
function takeTag(name: string): string | undefined {
  const tag = document.querySelector<HTMLMetaElement>(`meta[name=agenttrail-${name}]`);
  tag?.remove();
  return tag?.content;
}

/** Finish signing in through a link, and leave nothing of it in the address. */
function finishHandover(): void {
  const url = new URL(location.href);
  if (!url.searchParams.has("token") && !url.searchParams.has("handover")) return;
  url.searchParams.delete("token");
  url.searchParams.delete("handover");
  const namesNoPage = url.href === `${location.origin}/`;
  const saved = takeReturnAddress();
  history.replaceState(null, "", (namesNoPage && saved) || url);
  reason = takeTag("refusal");
  setKey(takeTag("key") ?? key);
}

// A redirect would take the key along to wherever it led.
const fetchWith = (used: string, path: string, options: RequestInit = {}) =>
  fetch(path, { ...options, headers: { ...options.headers, [KEY_HEADER]: used }, redirect: "error" });

/** Change to the first saved key that the collector accepts, or else sign out. It rejects if there is no answer. */
function findKey(): Promise<void> {
  const tryEach = async () => {
    const refused = key;
    for (const each of savedKeys().filter((each) => each !== refused)) {
      const { ok } = await fetchWith(each, "/api/grafana");
      if (key !== refused) return; // The reader signed in meanwhile.
      if (ok) return setKey(each);
    }
    if (key === refused) setKey(undefined, isDeviceKey(refused) ? DEVICE_REVOKED : REVOKED);
  };
  return (pendingSearch ??= tryEach().finally(() => (pendingSearch = undefined)));
}

/** Fetch with the key. An answer of 401 means that the browser is now signed out. */
export async function signedFetch(path: string, options?: RequestInit): Promise<Response> {
  const used = key;
  if (!used) return new Response(null, { status: 401 });
  const response = await fetchWith(used, path, options);
  if (response.status !== 401) return response;
  if (key === used) await findKey();
  return key && key !== used ? fetchWith(key, path, options) : response;
}

/** Keep a socket open for as long as the browser is signed in. `prepare` is given each new one. */
export function keepSocket(path: string, prepare: (socket: WebSocket) => void): void {
  const backoff = new Backoff();
  let socket: WebSocket | undefined;
  const open = () => {
    if (socket || !key) return;
    socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}${path}`, [SUBPROTOCOL, key]);
    socket.addEventListener("open", () => backoff.reset());
    socket.addEventListener("close", () => {
      socket = undefined;
      setTimeout(open, backoff.next());
    });
    prepare(socket);
  };
  onKeyChange(() => (key ? open() : socket?.close()));
  open();
}

/** Sign in with the token, or with a link that holds it. Return why not, if it fails. */
export async function signIn(pasted: string): Promise<string | undefined> {
  const query = pasted.trim().match(/[?&](token=[^&#\s]*)/)?.[1];
  try {
    const token = encodeURIComponent(new URLSearchParams(query).get("token") ?? pasted.trim());
    const response = await fetch("/sign-in", { method: "POST", headers: { [TOKEN_HEADER]: token }, redirect: "error" });
    const reply = await response.json();
    if (!response.ok) return reply.detail ?? `The collector answered ${response.status}.`;
    setKey((reply as SignInReply).key);
  } catch {
    return "The collector is not answering. Try again when it is back.";
  }
}

finishHandover();
addEventListener("storage", (event) => (event.key ?? KEYS) === KEYS && setKey(savedKeys()[0]));
// The collector that knows one of our keys may come back to this address.
setInterval(() => key || findKey().catch(() => {}), RECHECK_MS);
