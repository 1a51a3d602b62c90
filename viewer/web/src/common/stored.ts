import { useState } from "preact/hooks";

/** A choice that this browser remembers. Where storage is refused, it lasts as long as the page. */
export function useStored(name: string, initially: boolean): [boolean, (value: boolean) => void] {
  const key = `agenttrail.${name}`;
  const [value, setValue] = useState(() => {
    try {
      return (localStorage.getItem(key) ?? String(initially)) === "true";
    } catch {
      return initially;
    }
  });
  const choose = (chosen: boolean) => {
    setValue(chosen);
    try {
      localStorage.setItem(key, String(chosen));
    } catch {}
  };
  return [value, choose];
}
