// A button that counts a press only if it has been in its place, with its meaning, for long enough to be seen.
//
// A person who has decided to press takes a moment to do so. If another question, or another agent's button, arrives
// under the finger in that moment, the press was not meant for it.

import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { useRerender } from "../common/rerender";

const STEADY_MS = 600;
const LOOK_EVERY_MS = 100;
const SLACK_PX = 2;

interface Place {
  inWindow: number[];
  /** Scrolling, which is the person's own doing, does not change this. */
  inLayout: number[];
}

function placeOf(element: HTMLElement): Place {
  const { x, y } = element.getBoundingClientRect();
  let [left, top] = [0, 0];
  for (let each: Element | null = element; each instanceof HTMLElement; each = each.offsetParent) {
    left += each.offsetLeft;
    top += each.offsetTop;
  }
  // A page that gets shorter can scroll by itself.
  return { inWindow: [x, y], inLayout: [left, top, document.documentElement.scrollHeight] };
}

const differ = (a: number[], b: number[]) => a.some((value, index) => Math.abs(value - b[index]!) > SLACK_PX);

class Steadiness {
  private static watched = new Set<Steadiness>();
  private static timer = 0;
  isSteady = false;
  /** Whether it was unsteady at any time since the pointer or the key went down. */
  isPressSpoilt = false;
  private place: Place;
  private frame = 0;
  private settling = 0;

  constructor(
    private element: HTMLElement,
    private onChange: () => void,
  ) {
    this.place = placeOf(element);
    this.unsettle();
    document.addEventListener("visibilitychange", this.unsettle);
    Steadiness.watched.add(this);
    Steadiness.timer ||= window.setInterval(() => Steadiness.watched.forEach((each) => each.look()), LOOK_EVERY_MS);
  }

  unsettle = (): void => {
    const wasSteady = this.isSteady;
    this.isSteady = false;
    this.isPressSpoilt = true;
    this.stopSettling();
    // The time counts from the frame that shows the change, which a busy page can be late with.
    this.frame = requestAnimationFrame(() => (this.settling = window.setTimeout(this.settle, STEADY_MS)));
    if (wasSteady) this.onChange();
  };

  private settle = (): void => {
    this.isSteady = true;
    this.onChange();
  };

  look(): void {
    const [before, now] = [this.place, placeOf(this.element)];
    this.place = now;
    if (differ(before.inWindow, now.inWindow) && differ(before.inLayout, now.inLayout)) this.unsettle();
  }

  private stopSettling(): void {
    cancelAnimationFrame(this.frame);
    clearTimeout(this.settling);
  }

  stop(): void {
    this.stopSettling();
    document.removeEventListener("visibilitychange", this.unsettle);
    Steadiness.watched.delete(this);
    if (Steadiness.watched.size) return;
    clearInterval(Steadiness.timer);
    Steadiness.timer = 0;
  }
}

interface Props {
  /** It names what a press would do. */
  meaning: string;
  isOff: boolean;
  onPress: () => void;
  onTooSoon: () => void;
  children: ComponentChildren;
}

function Button({ isOff, onPress, onTooSoon, children }: Props) {
  const button = useRef<HTMLButtonElement>(null);
  const steadiness = useRef<Steadiness>(null);
  const isDown = useRef(false);
  const rerender = useRerender();
  useLayoutEffect(() => {
    const watching = (steadiness.current = new Steadiness(button.current!, rerender));
    return () => watching.stop();
  }, []);
  const goDown = () => {
    steadiness.current!.look();
    steadiness.current!.isPressSpoilt = !steadiness.current!.isSteady;
    isDown.current = true;
  };
  const click = (event: MouseEvent) => {
    steadiness.current!.look();
    // A screen reader clicks with no pointer and no key.
    const counts = steadiness.current!.isSteady && !(isDown.current && steadiness.current!.isPressSpoilt);
    isDown.current = false;
    if (!isOff && event.detail < 2) (counts ? onPress : onTooSoon)();
  };
  return (
    <button
      ref={button}
      type="button"
      aria-disabled={isOff || !steadiness.current?.isSteady}
      onPointerDown={goDown}
      onMouseDown={(event) => event.preventDefault()} // Taking the focus would close a phone's keyboard, and move it.
      onKeyDown={(event) => ["Enter", " "].includes(event.key) && (event.repeat ? event.preventDefault() : goDown())}
      onClick={click}
    >
      {children}
    </button>
  );
}

/** A new meaning gets a new element, which inherits neither the focus nor a press that has begun. */
export const SteadyButton = (props: Props) => <Button key={props.meaning} {...props} />;
