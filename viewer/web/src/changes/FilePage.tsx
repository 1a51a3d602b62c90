// Who touched this file: the writes to one path in every worktree and clone, newest first.

import { editKey, type Write } from "../api/changes";
import { get } from "../api/client";
import { LONG_PAUSE_MS, useLive } from "../api/live";
import { dayAndClock } from "../common/format";
import { useListKeys } from "../common/keys";
import { Problem, SearchField } from "../common/parts";
import { Link, setQuery, useTitle, withQuery } from "../common/router";
import { changesPath, historyPath } from "./links";
import { ChangeBadge, LineCounts, UNSEEN } from "./parts";

const TITLE = "Who touched this file?";
const PAGE_LENGTH = 100;

function Item({ write }: { write: Write }) {
  const worker = [write.agent, write.harness, write.session_key !== write.root_key && "subagent"];
  const place = [write.repository, write.branch, [write.host, write.checkout].filter(Boolean).join(":")];
  return (
    <li>
      <div>
        <Link href={changesPath(write.session_key, write.path, write.event_id)}>{write.title || write.session_id}</Link>
        <ChangeBadge {...write} />
        <LineCounts {...write} />
      </div>
      <p class="muted">
        <time dateTime={write.ts}>{dayAndClock(write.ts)}</time>
        {[...worker, ...place].filter(Boolean).map((fact) => (
          <>
            {" · "}
            <bdi>{fact}</bdi>
          </>
        ))}
      </p>
    </li>
  );
}

export function FilePage({ query }: { query: URLSearchParams }) {
  const path = query.get("path")?.trim() ?? "";
  const repository = query.get("repository");
  // A cursor belongs to the path that it was given for.
  const cursor = query.get("of") === path ? query.get("cursor") : null;
  const { data, error } = useLive(
    JSON.stringify([path, repository, cursor]),
    async (signal) => (path ? get("file", { path, repository, cursor, limit: PAGE_LENGTH }, signal) : null),
    LONG_PAUSE_MS,
  );
  const older = data?.next && { path, repository: repository ?? "", of: path, cursor: data.next };
  useTitle(path || TITLE);
  useListKeys(".writes a");
  return (
    <main class="file-page">
      <div class="heading">
        <h1>{TITLE}</h1>
        <p class="muted">Writes in every worktree and clone, newest first. {UNSEEN}</p>
      </div>
      <div class="filters" role="search">
        <SearchField query={query} name="path" label="Path" placeholder="A path, such as src/cart.py" />
        {repository && (
          <button
            type="button"
            class="set"
            title="Look in every repository"
            onClick={() => setQuery({ repository: "" })}
          >
            <bdi>{repository}</bdi> ✕
          </button>
        )}
      </div>
      <Problem message={error} />
      {!!data?.items.length && (
        <ol class="writes">
          {data.items.map((write) => (
            <Item key={editKey(write)} write={write} />
          ))}
        </ol>
      )}
      {data !== undefined && !data?.items.length && (
        <p class="nothing muted">
          {path && "No write to that file is recorded. "}
          Type a path from the root of a repository, or an absolute one.
        </p>
      )}
      <p class="paging">
        {cursor && <Link href={historyPath(path, repository)}>Newest writes</Link>}
        {older && <Link href={withQuery("/file", Object.entries(older))}>Older writes</Link>}
      </p>
    </main>
  );
}
