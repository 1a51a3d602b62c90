// Small pieces that the Changes tab, the cards and a file's history share.

import type { ChangedFile, ChangeTotals, Collision } from "../api/changes";
import type { Session } from "../api/rows";
import { plural } from "../common/format";
import { Link } from "../common/router";
import { changesPath } from "./links";

export const UNSEEN = "Edits made by shell commands are not seen.";
export const TEST_WORDS = { passed: "passed", failed: "failed", running: "running", unknown: "ran" };

export function LineCounts({ added, removed }: { added: number; removed: number }) {
  return (
    <span class="line-counts" title={`${plural(added, "line")} added, ${removed.toLocaleString("en")} removed`}>
      <span class="plus">+{added.toLocaleString("en")}</span> <span class="minus">−{removed.toLocaleString("en")}</span>
    </span>
  );
}

export function ChangeBadge({ change }: Pick<ChangedFile, "change">) {
  return change === "modified" ? null : <span class="badge">{change}</span>;
}

/** Such as "3 files · 1 commit · tests failed". */
export function Totals({ totals }: { totals: ChangeTotals }) {
  const counts = Object.entries({ file: totals.files, commit: totals.commits, "pull request": totals.pull_requests })
    .filter(([, count]) => count)
    .map(([noun, count]) => plural(count, noun));
  return (
    <>
      {counts.join(" · ")}
      {totals.tests && counts.length > 0 && " · "}
      {totals.tests && <span class={`tests-${totals.tests}`}>tests {TEST_WORDS[totals.tests]}</span>}
    </>
  );
}

/** A collision names each family by its root, or by another member if the root is not stored. */
const isOwn = (key: string, session: Session) => key === session.root_key || key === session.key;

export const involving = (collisions: Collision[], session: Session) =>
  collisions.filter((collision) => collision.sessions.some(({ key }) => isOwn(key, session)));

export function CollisionNote({ collision, session }: { collision: Collision; session: Session }) {
  const { path, sessions } = collision;
  const own = sessions.find(({ key }) => isOwn(key, session))!;
  const others = sessions.filter((each) => each !== own);
  // Agents in one folder have the same name.
  const nameOf = (other: typeof own) =>
    sessions.some((each) => each !== other && each.agent === other.agent)
      ? `${other.agent} (${other.key.slice(0, 8)})`
      : other.agent;
  return (
    <p class="collision">
      <b>Collision</b> in <bdi class="path">{path}</bdi>:{" "}
      <Link href={changesPath(own.key, path, own.event_id)}>this session's diff</Link>
      {others.map((other) => (
        <>
          {" · "}
          <Link
            href={changesPath(other.key, path, other.event_id)}
            title={[other.title, other.branch, other.host].filter(Boolean).join(" · ")}
          >
            <bdi>{nameOf(other)}</bdi>'s diff
          </Link>
        </>
      ))}
    </p>
  );
}
