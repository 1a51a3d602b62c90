// Light or dark: the system's choice, unless the reader picks the other.

import { useEffect, useState } from "preact/hooks";

const STORAGE_KEY = "agenttrail.theme";
const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
const system = () => (systemIsDark.matches ? "dark" : "light");
const root = document.documentElement;

try {
  const saved = localStorage.getItem(STORAGE_KEY);
  if (saved === "light" || saved === "dark") root.dataset.theme = saved;
} catch {} // Storage can be turned off.

export function ThemeButton() {
  const [, update] = useState(0);
  const changed = () => update((count) => count + 1);
  useEffect(() => {
    systemIsDark.addEventListener("change", changed);
    return () => systemIsDark.removeEventListener("change", changed);
  }, []);
  const other = (root.dataset.theme || system()) === "dark" ? "light" : "dark";
  const toggle = () => {
    root.dataset.theme = other === system() ? "" : other; // Going back means following the system again.
    changed();
    try {
      localStorage.setItem(STORAGE_KEY, root.dataset.theme);
    } catch {}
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
