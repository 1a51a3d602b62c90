import type { InboxItem } from "../api/useInbox";
import { useAlerts } from "./notifications";

/** The switch for notifications. It is on every page, so it also keeps the count in the tab's title. */
export function Bell({ inbox }: { inbox: InboxItem[] | undefined }) {
  const alerts = useAlerts(inbox);
  if (!alerts) return null;
  const label = "Notify me when an agent needs me or has finished";
  const hint = alerts.blocked ? "This browser blocks notifications here. Allow them in its site settings." : label;
  return (
    <button
      type="button"
      class="tool-button bell"
      aria-label={label}
      aria-pressed={alerts.on}
      title={hint}
      onClick={alerts.toggle}
    >
      <svg viewBox="0 0 16 16" width="16" aria-hidden="true">
        <path d="M2.5 12h11L12 9.5V6a4 4 0 0 0-8 0v3.5Z" />
        <path d={alerts.on ? "M6.5 14.5h3" : "M6.5 14.5h3M2 1.5l12 13"} />
      </svg>
    </button>
  );
}
