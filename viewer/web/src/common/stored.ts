// What this browser remembers. Local storage can be turned off, and a choice then lasts as long as the page.

import { useState } from "preact/hooks";

export function readStored(key: string): string | null {
  try {
    return localStorage.getItem(key);
  } catch {
    return null;
  }
}

/** Null removes the key. */
export function writeStored(key: string, value: string | null): void {
  try {
    if (value === null) localStorage.removeItem(key);
    else localStorage.setItem(key, value);
  } catch {}
}

/** Like `useState` for a switch, which is remembered. */
export function useStored(name: string, initially: boolean): [boolean, (value: boolean) => void] {
  const key = `agenttrail.${name}`;
  const [value, setValue] = useState(() => (readStored(key) ?? String(initially)) === "true");
  const choose = (chosen: boolean) => {
    setValue(chosen);
    writeStored(key, String(chosen));
  };
  return [value, choose];
}
