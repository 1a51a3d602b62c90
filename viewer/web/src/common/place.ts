// Where the reader was on a page: how far it was scrolled, and what was unfolded. Back, Forward and a reload return
// there, and a link starts afresh.
//
// A history entry holds only an id, since browsers limit how often an entry may change, and an entry that Back has
// left cannot be changed at all. The places are in memory, and in session storage while the page is away.

import { useLayoutEffect } from "preact/hooks";
import { useRerender } from "./rerender";

const STORAGE_KEY = "agenttrail.places";
const LAST_KEY = "agenttrail.lastPlace";
const MOST_PLACES = 100; // No browser's history of one tab is longer.
const TAKING_OVER = ["pointerdown", "keydown", "wheel"];

/** Its values must survive JSON. Writing one costs nothing, and renders nothing. */
export type Place = Record<string, unknown>;

function load(): Map<string, Place> {
  try {
    // Chromium empties the entry if its address changed while the reload was under way.
    const [navigation] = performance.getEntriesByType("navigation") as PerformanceNavigationTiming[];
    const last = sessionStorage.getItem(LAST_KEY);
    if (navigation?.type === "reload" && !history.state && last) history.replaceState({ place: last }, "");
    return new Map(JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "[]"));
  } catch {
    return new Map(); // Storage can be turned off, and a place then lasts until a reload.
  }
}

function save(): void {
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify([...places].slice(-MOST_PLACES)));
    sessionStorage.setItem(LAST_KEY, history.state?.place ?? "");
  } catch {}
}

const places = load();
history.scrollRestoration = "manual"; // The browser would scroll before the page has its data.
addEventListener("pagehide", save);
document.addEventListener("visibilitychange", save); // A hidden tab can be discarded with no further event.

/** The place of the present history entry. Take it while rendering: a later handler may run under another entry. */
export function currentPlace(): Place {
  const id: string = history.state?.place ?? Math.random().toString(36).slice(2);
  if (id !== history.state?.place) history.replaceState({ place: id }, "");
  if (!places.has(id)) places.set(id, {});
  return places.get(id)!;
}

/** An object that is kept in the place under `name`, and is changed where it is. */
export const kept = <T extends object>(name: string, initially: T) => (currentPlace()[name] ??= initially) as T;

/** Like `useState`, but kept in the place under `name`. */
export function useKept<T>(name: string, initially: T): [T, (value: T | ((old: T) => T)) => void] {
  const place = currentPlace();
  const rerender = useRerender();
  const read = () => (name in place ? (place[name] as T) : initially);
  const keep = (value: T | ((old: T) => T)) => {
    place[name] = value instanceof Function ? value(read()) : value;
    rerender();
  };
  return [read(), keep];
}

/** Keep the window's scroll position. A page grows as its data comes, so hold it there until the reader takes over. */
export function useKeptScroll(): void {
  const place = currentPlace();
  useLayoutEffect(() => {
    const wanted = Number(place.scrollY ?? 0);
    const listening = new AbortController();
    const options = { signal: listening.signal, passive: true };
    let held: { top: number; height: number } | null = null;
    const hold = () => {
      scrollTo(0, wanted);
      held = { top: scrollY, height: document.body.offsetHeight };
    };
    const growth = new ResizeObserver(hold);
    const release = () => {
      growth.disconnect();
      held = null;
    };
    const onScroll = () => {
      if (held && (held.top === scrollY || held.height !== document.body.offsetHeight)) return;
      release();
      place.scrollY = scrollY;
    };

    hold();
    if (wanted) growth.observe(document.body);
    else release();
    addEventListener("scroll", onScroll, options);
    for (const name of TAKING_OVER) addEventListener(name, release, options);
    return () => {
      release();
      listening.abort();
    };
  }, [place]);
}
