import type { Session } from "../api/rows";
import { Link, sessionPath } from "../common/router";
import { changesPath } from "./links";
import { Totals } from "./parts";

/** The links between a session's transcript and its changes. */
export function Tabs({ session, onChanges }: { session: Session; onChanges: boolean }) {
  const { key, changes } = session;
  return (
    <nav class="tabs" aria-label="Views of the session">
      <Link href={sessionPath(key)} aria-current={onChanges ? undefined : "page"}>
        Transcript
      </Link>
      <Link href={changesPath(key)} aria-current={onChanges ? "page" : undefined}>
        Changes
      </Link>
      {changes && (
        <span class="muted">
          <Totals totals={changes} />
        </span>
      )}
    </nav>
  );
}
