// Light or dark: the system's choice, unless the reader picks the other.

import { useEffect } from "preact/hooks";
import { useRerender } from "../common/rerender";
import { readStored, writeStored } from "../common/stored";

const STORAGE_KEY = "agenttrail.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const system = () => (systemIsDark.matches ? "dark" : "light");
const root = document.documentElement;

const saved = readStored(STORAGE_KEY);
if (saved === "light" || saved === "dark") root.dataset.theme = saved;

export function ThemeButton() {
  const rerender = useRerender();
  useEffect(() => {
    systemIsDark.addEventListener("change", rerender);
    return () => systemIsDark.removeEventListener("change", rerender);
  }, []);
  const other = (root.dataset.theme || system()) === "dark" ? "light" : "dark";
  const toggle = () => {
    root.dataset.theme = other === system() ? "" : other; // Going back means following the system again.
    rerender();
    writeStored(STORAGE_KEY, root.dataset.theme);
  };
  const label = `Use the ${other} theme`;
  return (
    <button type="button" class="tool-button" aria-label={label} title={label} onClick={toggle}>
      <svg viewBox="0 0 16 16" width="15" aria-hidden="true">
        <circle cx="8" cy="8" r="6.5" fill="none" stroke="currentColor" stroke-width="1.5" />
        <path d="M8 1.5a6.5 6.5 0 0 1 0 13Z" fill="currentColor" />
      </svg>
    </button>
  );
}
