// Single-key shortcuts.

import { useLayoutEffect, useRef } from "preact/hooks";

const SEARCH = "input[type=search]";
const TAKES_KEYS = "input:not([type=checkbox], [type=range]), textarea:not([readonly]), select, dialog[open]";

/** Call a handler when its key is pressed alone, outside fields and dialogs. */
export function useKeys(handlers: Record<string, () => void>): void {
  const latest = useRef(handlers);
  latest.current = handlers;
  useLayoutEffect(() => {
    const listener = (event: KeyboardEvent) => {
      const handler = latest.current[event.key];
      const modified = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
      if (!handler || modified || event.defaultPrevented || (event.target as Element).closest(TAKES_KEYS)) return;
      event.preventDefault();
      handler();
    };
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  }, []);
}

/** On a list page, j and k move the focus through the links that match `items`, / to the search, and Enter back. */
export function useListKeys(items: string): void {
  const step = (direction: 1 | -1) => {
    const all = [...document.querySelectorAll<HTMLElement>(items)];
    const side = direction > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
    const beyond = all.filter((item) => document.activeElement!.compareDocumentPosition(item) & side);
    const next = beyond.at(direction > 0 ? 0 : -1);
    next?.focus({ preventScroll: true });
    next?.closest("tr, li, article")?.scrollIntoView({ block: "nearest" });
  };
  useLayoutEffect(() => {
    const listener = (event: KeyboardEvent) => {
      if (event.key !== "Enter" || event.isComposing || !(event.target as Element).matches(SEARCH)) return;
      event.preventDefault();
      step(1);
    };
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  }, []);
  useKeys({
    j: () => step(1),
    k: () => step(-1),
    "/": () => document.querySelector<HTMLInputElement>(SEARCH)?.focus(),
  });
}
