// The address bar is the state of every page.

import type { AnchorHTMLAttributes } from "preact";
import { useEffect, useLayoutEffect } from "preact/hooks";
import { useRerender } from "./rerender";

// WebKit refuses over 100 changes of address in 10 s, which a held key soon makes. So after a burst they are paced.
const BURST = 20;
const WRITE_EVERY_MS = 300;

/** `unwritten` is the address while the address bar is behind. Each write moves `busyUntil` on. */
const pacing = { unwritten: null as string | null, busyUntil: 0, timer: 0 };
const address = () => new URL(pacing.unwritten ?? location.href);

function writeAddress(): void {
  if (!pacing.unwritten) return;
  history.replaceState(history.state, "", pacing.unwritten);
  pacing.unwritten = null;
  pacing.busyUntil = Math.max(pacing.busyUntil, performance.now()) + WRITE_EVERY_MS;
}

// Back and Forward leave the entry that it was meant for.
addEventListener("popstate", (event) => event.isTrusted && (pacing.unwritten = null));

function announceChange(): void {
  dispatchEvent(new Event("popstate"));
}

export function useLocation(): URL {
  const rerender = useRerender();
  // Listen before the first paint, or an early change of address would be missed.
  useLayoutEffect(() => {
    addEventListener("popstate", rerender);
    return () => removeEventListener("popstate", rerender);
  }, []);
  return address();
}

/** Change the query in place. An empty value removes its parameter. */
export function setQuery(changes: Record<string, string>): void {
  const url = address();
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  pacing.unwritten = url.href;
  const wait = pacing.busyUntil - BURST * WRITE_EVERY_MS - performance.now();
  clearTimeout(pacing.timer);
  if (wait > 0) pacing.timer = window.setTimeout(writeAddress, wait);
  else writeAddress();
  announceChange();
}

const title = { name: "", count: 0 };

function retitle(change: Partial<typeof title>): void {
  const { name, count } = Object.assign(title, change);
  document.title = `${count ? `(${count}) ` : ""}${name && `${name} · `}agenttrail`;
}

export function useTitle(name: string): void {
  useEffect(() => retitle({ name }), [name]);
}

/** Put the number of agents that need a person before the title of every page. */
export const setTitleCount = (count: number) => retitle({ count });

/** A path with a query, from which empty values are left out. */
export function withQuery(path: string, parameters: [name: string, value: string][]): string {
  const query = String(new URLSearchParams(parameters.filter(([, value]) => value)));
  return query ? `${path}?${query}` : path;
}

/** The session, at one of its events if that is given, and with `text` to find in it. */
export function sessionPath(key: string, eventId = "", text = ""): string {
  return withQuery(`/sessions/${key}`, Object.entries({ event: eventId, q: text }));
}

/** The session, scrolled to its first entry at or after a time. */
export const momentPath = (key: string, at: string) => `${sessionPath(key)}?at=${at}`;

export function replayPath(recording: string, at?: string): string {
  return `/recordings/${encodeURIComponent(recording)}${at ? `?at=${at}` : ""}`;
}

/** The wall, with that session's agent chosen. */
export const agentPath = (key: string) => withQuery("/", [["session", key]]);

/** Go to an address of ours, as a link does. */
export function follow(path: string): void {
  writeAddress();
  history.pushState(null, "", path);
  announceChange();
}

/** Show something over the page, by a parameter of its address. Back removes it, and the page keeps its place. */
export function openOverlay(name: string, value: string): void {
  writeAddress();
  const url = address();
  url.searchParams.set(name, value);
  history.pushState({ ...history.state, overlay: name }, "", url);
  announceChange();
}

export function closeOverlay(name: string): void {
  if (history.state?.overlay === name) history.back();
  else setQuery({ [name]: "" });
}

export function Link(props: AnchorHTMLAttributes<HTMLAnchorElement> & { href: string }) {
  const onClick = (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    follow(props.href);
  };
  return <a {...props} onClick={onClick} />;
}

/** The page that a path names, the id of the session or recording that it shows, and the session's tab. */
export function placeOf(path: string): { place: string; id: string; tab?: string } {
  const [, place, encoded, tab] = path.match(/^\/(\w*)\/?(.*?)(?:\/(changes)\/?)?$/)!;
  // Unlike `decodeURIComponent`, this does not throw on a malformed escape.
  const id = new URLSearchParams(`id=${encoded!.replace(/[+&]/g, encodeURIComponent)}`).get("id")!;
  return { place: place!, id, tab };
}
