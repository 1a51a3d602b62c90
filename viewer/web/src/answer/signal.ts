// A value that lives outside any component, so that it outlasts a card which is moved or made anew.

import { useLayoutEffect } from "preact/hooks";
import { useRerender } from "../common/rerender";

export class Signal<T> {
  private listeners = new Set<() => void>();

  constructor(public value: T) {}

  set(value: T): void {
    this.value = value;
    this.listeners.forEach((listener) => listener());
  }

  listen(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }
}

/** Return a part of the value, and render the component again only when that part changes. */
export function useSignal<T, Part>(signal: Signal<T>, pick: (value: T) => Part): Part {
  const rerender = useRerender();
  const part = pick(signal.value);
  useLayoutEffect(() => signal.listen(() => pick(signal.value) !== part && rerender()));
  return part;
}
