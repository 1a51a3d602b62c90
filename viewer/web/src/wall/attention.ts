// Which agents need a person, as the collector sees it, shared by the wall, the tab's title and the notifications.

import { useEffect, useState } from "preact/hooks";
import { get } from "../api/client";
import type { Need } from "../api/rows";
import { LONG_PAUSE_MS, useLive } from "../api/live";
import { sessionPath, setTitleCount } from "../common/router";

const TOLD = "agenttrail.told";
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

/** Return whether no tab has told of this notice yet, and note that one now has. */
function claim(name: string): boolean {
  const told: string[] = JSON.parse(localStorage.getItem(TOLD) ?? "[]");
  if (told.includes(name)) return false;
  localStorage.setItem(TOLD, JSON.stringify([...told, name].slice(-MOST_REMEMBERED)));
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

let newest: number | undefined; // The latest notice that this page has met. What it finds on loading is not news.

function tell(needs: Need[]): void {
  const known = newest;
  newest = Math.max(known ?? 0, ...needs.map((need) => need.notice ?? 0));
  if (known === undefined || !isOn()) return;
  for (const need of needs) {
    const name = `${need.notice} ${need.root_key}`;
    if (need.notice && need.notice > known && claim(name)) notify(need, name);
  }
}

/** Keep the title's count, and notify of each new notice. Return the switch, or nothing if the browser has none. */
export function useAlerts(): { on: boolean; blocked: boolean; toggle: () => void } | undefined {
  const needs = useNeeds();
  const [, refresh] = useState({});
  useEffect(() => {
    setTitleCount(needs?.length ?? 0);
    if (needs) tell(needs);
  }, [needs]);
  if (!canNotify()) return;
  const toggle = async () => {
    if (isOn()) localStorage.setItem(MUTED, "yes");
    else if ((await Notification.requestPermission()) === "granted") localStorage.removeItem(MUTED);
    refresh({});
  };
  return { on: isOn(), blocked: Notification.permission === "denied", toggle };
}
