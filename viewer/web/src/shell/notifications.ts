// The browser's notifications, and the count in the tab's title.

import { useLayoutEffect } from "preact/hooks";
import { useRerender } from "../common/rerender";
import { needsAPerson, type InboxItem } from "../api/useInbox";
import { agentPath, follow, setTitleCount } from "../common/router";

const NOTIFIED = "agenttrail.told";
const MUTED = "agenttrail.muted";
const MOST_REMEMBERED = 200;
const REPLY_SHOWN = 120; // A desktop cuts a longer text at its end, which is the part that matters.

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

function notify(item: InboxItem, name: string): void {
  const hasFinished = item.group === "unread";
  const title = `${item.agent}: ${hasFinished ? "finished" : item.state}${item.ticket ? ` (${item.ticket})` : ""}`;
  const reply = hasFinished && item.last_reply && [...item.last_reply];
  const body = reply ? (reply.length > REPLY_SHOWN ? "…" : "") + reply.slice(-REPLY_SHOWN).join("") : item.state_reason;
  try {
    // Tabs that race give the same tag, which the browser shows once.
    new Notification(title, { body, tag: name }).onclick = () => {
      focus();
      follow(agentPath(item.key));
    };
  } catch {} // Chrome on Android grants the permission, but lets only a service worker use it.
}

// The number of the latest notice that this page has seen. Those that it finds on loading bring no notification.
let newest: number | undefined;

function notifyOfNew(inbox: InboxItem[]): void {
  const previous = newest;
  newest = Math.max(previous ?? 0, ...inbox.map((item) => item.notice ?? 0));
  if (previous === undefined || !isOn()) return;
  for (const item of inbox) {
    const name = `${item.notice} ${item.root_key}`;
    if (item.notice && item.notice > previous && claim(name)) notify(item, name);
  }
}

/** Keep the title's count, and notify of each new notice. Return the switch, or nothing if the browser has none. */
export function useAlerts(inbox?: InboxItem[]): { on: boolean; blocked: boolean; toggle: () => void } | undefined {
  const rerender = useRerender();
  useLayoutEffect(() => {
    setTitleCount(inbox?.filter(needsAPerson).length ?? 0);
    if (inbox) notifyOfNew(inbox);
  }, [inbox]);
  if (!canNotify()) return;
  const toggle = async () => {
    if (isOn()) localStorage.setItem(MUTED, "yes");
    else if ((await Notification.requestPermission()) === "granted") localStorage.removeItem(MUTED);
    rerender();
  };
  return { on: isOn(), blocked: Notification.permission === "denied", toggle };
}
