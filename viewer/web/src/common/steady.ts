// Nothing moves under the pointer or the keyboard's focus.
//
// These are asked while rendering, and the pages that use them render every second, which is how a hold ends.

import { useRef } from "preact/hooks";

const AFTER_TOUCH_MS = 3000; // A finger does not hover, but one that has just touched or scrolled is about to again.

/** `over` has the element under the pointer and its ancestors, which outlast it if the page replaces it. */
const pointer = { over: [] as Element[], until: Infinity };

function notePointer(event: PointerEvent): void {
  const isTouch = event.pointerType === "touch";
  if (event.type === "pointerout" && (isTouch || event.relatedTarget)) return;
  pointer.over = event.type === "pointerout" ? [] : event.composedPath().filter((each) => each instanceof Element);
  pointer.until = isTouch ? performance.now() + AFTER_TOUCH_MS : Infinity;
}

for (const name of ["pointerover", "pointerout"] as const) addEventListener(name, notePointer, true);

/** Whether a person is pointing at an element that matches `selector`, or has the keyboard's focus in one. */
export function isAttended(selector: string, within: Node | null = document): boolean {
  if (!within || document.hidden) return false;
  const focused = document.hasFocus() && document.activeElement;
  if (focused && within.contains(focused) && focused.closest(selector) && focused.matches(":focus-visible"))
    return true;
  return (
    performance.now() < pointer.until && pointer.over.some((each) => each.matches(selector) && within.contains(each))
  );
}

/** Return `value`, or while `isHeld` the one from before the hold. `renew` may bring that up to date. */
export function useHeld<T>(value: T, isHeld: boolean, renew: (held: T) => T = (held) => held): T {
  const shown = useRef(value);
  shown.current = isHeld ? renew(shown.current) : value;
  return shown.current;
}

/** Whether `value` differs from the last render's. */
export function useChanged(value: string): boolean {
  const last = useRef(value);
  const hasChanged = last.current !== value;
  last.current = value;
  return hasChanged;
}
