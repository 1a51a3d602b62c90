// The address bar is the state of every page.

import type { AnchorHTMLAttributes } from "preact";
import { useEffect, useLayoutEffect } from "preact/hooks";
import { useRerender } from "./rerender";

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
  return new URL(location.href);
}

/** Change the query in place. An empty value removes its parameter. */
export function setQuery(changes: Record<string, string>): void {
  const url = new URL(location.href);
  for (const [name, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(name, value);
    else url.searchParams.delete(name);
  }
  history.replaceState(history.state, "", url);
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

export function Link(props: AnchorHTMLAttributes<HTMLAnchorElement> & { href: string }) {
  const follow = (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    history.pushState(null, "", props.href);
    announceChange();
  };
  return <a {...props} onClick={follow} />;
}

/** The page that a path names, and the id of the session or recording that it shows. */
export function placeOf(path: string): { place: string; id: string } {
  const [, place, encoded] = path.match(/^\/(\w*)\/?(.*)/)!;
  // Unlike `decodeURIComponent`, this does not throw on a malformed escape.
  const id = new URLSearchParams(`id=${encoded!.replace(/[+&]/g, encodeURIComponent)}`).get("id")!;
  return { place: place!, id };
}
