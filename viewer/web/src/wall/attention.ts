// Which agents need a person, as the collector sees it, shared by the wall, the tab's title and the notifications.

import { useEffect } from "preact/hooks";
import { useRerender } from "../common/rerender";
import { get } from "../api/client";
import type { Need } from "../api/rows";
import { LONG_PAUSE_MS, useLive } from "../api/live";
import { sessionPath, setTitleCount } from "../common/router";

const NOTIFIED = "agenttrail.told";
const MUTED = "agenttrail.muted";
const MOST_REMEMBERED = 200;

export const useNeeds = (): Need[] | undefined =>
  useLive("attention", async (signal) => (await get("attention", {}, signal)).items, LONG_PAUSE_MS).data;

function canNotify(): boolean {
  try {
    return "Notification" in window && isSecureContext && !!localStorage;
  } catch {
    return false; // Storage can be turned off.
  }
}

const isOn = () => canNotify() && Notification.permission === "granted" && !localStorage.getItem(MUTED);

/** Claim a notice for this tab, so that only one tab shows it. Return false if it is already claimed. */
function claim(name: string): boolean {
  const notified: string[] = JSON.parse(localStorage.getItem(NOTIFIED) ?? "[]");
  if (notified.includes(name)) return false;
  localStorage.setItem(NOTIFIED, JSON.stringify([...notified, name].slice(-MOST_REMEMBERED)));
  return true;
}

function notify(need: Need, name: string): void {
  const title = `${need.agent}: ${need.state}${need.ticket ? ` (${need.ticket})` : ""}`;
  // Tabs that race give the same tag, which the browser shows once.
  const shown = new Notification(title, { body: need.state_reason, tag: name });
  shown.onclick = () => {
    focus();
    location.assign(sessionPath(need.key));
  };
}

// The number of the latest notice that this page has seen. Those that it finds on loading bring no notification.
let newest: number | undefined;

function notifyOfNew(needs: Need[]): void {
  const previous = newest;
  newest = Math.max(previous ?? 0, ...needs.map((need) => need.notice ?? 0));
  if (previous === undefined || !isOn()) return;
  for (const need of needs) {
    const name = `${need.notice} ${need.root_key}`;
    if (need.notice && need.notice > previous && claim(name)) notify(need, name);
  }
}

/** Keep the title's count, and notify of each new notice. Return the switch, or nothing if the browser has none. */
export function useAlerts(): { on: boolean; blocked: boolean; toggle: () => void } | undefined {
  const needs = useNeeds();
  const rerender = useRerender();
  useEffect(() => {
    setTitleCount(needs?.length ?? 0);
    if (needs) notifyOfNew(needs);
  }, [needs]);
  if (!canNotify()) return;
  const toggle = async () => {
    if (isOn()) localStorage.setItem(MUTED, "yes");
    else if ((await Notification.requestPermission()) === "granted") localStorage.removeItem(MUTED);
    rerender();
  };
  return { on: isOn(), blocked: Notification.permission === "denied", toggle };
}
