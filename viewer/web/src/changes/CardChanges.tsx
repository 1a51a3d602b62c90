// What a card on the wall says of its session's changes.

import type { Collision } from "../api/changes";
import type { Session } from "../api/rows";
import { plural } from "../common/format";
import { Link } from "../common/router";
import { changesPath } from "./links";
import { CollisionNote, involving, LineCounts, Totals } from "./parts";

const COLLISIONS_SHOWN = 2;

export function CardChanges({ session, collisions }: { session: Session; collisions: Collision[] }) {
  const { changes, key } = session;
  const own = involving(collisions, session);
  if (!changes && !own.length) return null;
  return (
    <div class="card-changes">
      {changes && (
        <p>
          <Link href={changesPath(key)}>
            <Totals totals={changes} />
          </Link>
          {changes.files > 0 && <LineCounts {...changes} />}
        </p>
      )}
      {own.slice(0, COLLISIONS_SHOWN).map((collision) => (
        <CollisionNote {...{ collision, session }} />
      ))}
      {own.length > COLLISIONS_SHOWN && (
        <p class="collision">
          <Link href={changesPath(key)}>{plural(own.length - COLLISIONS_SHOWN, "more collision")}</Link>
        </p>
      )}
    </div>
  );
}
