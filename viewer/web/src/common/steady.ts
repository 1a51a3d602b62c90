// Nothing moves under the pointer or the keyboard's focus.
//
// These are asked while rendering, and the pages that use them render every second, which is how a hold ends.

import { useRef } from "preact/hooks";

const AFTER_TOUCH_MS = 3000; // A finger does not hover, but one that has just touched or scrolled is about to again.

const touch = { target: null as Element | null, at: -Infinity, wasLast: false };

function notePointer(event: PointerEvent): void {
  touch.wasLast = event.pointerType === "touch";
  if (touch.wasLast) Object.assign(touch, { target: event.target, at: performance.now() });
}

addEventListener("pointerdown", notePointer, { capture: true, passive: true });
addEventListener("pointermove", notePointer, { capture: true, passive: true });

/** Whether a person is pointing at an element that matches `selector`, or has the keyboard's focus in one. */
export function isAttended(selector: string, within: ParentNode | null = document): boolean {
  if (!within || document.hidden) return false;
  const focused = document.hasFocus() && document.activeElement;
  const holds = (element: Element | null) => !!element?.closest(selector) && within.contains(element);
  if (focused && holds(focused) && focused.matches(":focus-visible")) return true;
  // After a tap, the element stays `:hover` until the next one.
  if (touch.wasLast) return holds(touch.target) && performance.now() - touch.at < AFTER_TOUCH_MS;
  return !!within.querySelector(`:is(${selector}):hover`);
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
