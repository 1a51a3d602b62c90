// What a session and its subagents changed: an overview, and every file's diffs in order.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { editKey, useChanges, useCollisions } from "../api/changes";
import type { ChangedFile, Changes, Collision, Edit } from "../api/changes";
import type { Session } from "../api/rows";
import { dayAndClock, plural } from "../common/format";
import { useKeys } from "../common/keys";
import { useMedia } from "../common/media";
import { Problem } from "../common/parts";
import { kept, useKept } from "../common/place";
import { Link, setQuery, useLocation } from "../common/router";
import { Windowed, type Scroll } from "../common/Windowed";
import type { Family } from "../session/story/rows";
import { Diff } from "./Diff";
import type { Line } from "./lines";
import { historyPath, transcriptPath } from "./links";
import { collides, Overview } from "./Overview";
import { ChangeBadge, CollisionNote, involving, LineCounts } from "./parts";
import { fileKey, findTarget, ROW_LINES, rowsOf, type Row } from "./rows";
import { useDiffs } from "./useDiffs";

const SIDE_BY_SIDE = "(min-width: 900px)";
const ROW_PX = 140;
const OVERVIEW = { kind: "overview", key: "overview" } as const;

interface Props {
  session: Session;
  family: Family;
}

function FileHeading({ session, file, collisions }: { session: Session; file: ChangedFile; collisions: Collision[] }) {
  return (
    <>
      <div class="file-heading">
        <h2>
          <bdi class="path">{file.path}</bdi>
        </h2>
        <LineCounts {...file} />
        <ChangeBadge {...file} />
        {file.partial && <span class="badge">counts may be off</span>}
        {file.renamed_from && (
          <span class="muted">
            from <bdi class="path">{file.renamed_from}</bdi>
          </span>
        )}
        {file.outside && session.repository && <span class="badge">outside the repository</span>}
        <Link href={historyPath(file.path, file.outside ? null : session.repository)}>Who touched this file?</Link>
      </div>
      {collisions.map((collision) => collides(file, collision) && <CollisionNote {...{ collision, session }} />)}
    </>
  );
}

function remarkOn(edit: Edit, lines: Line[] | undefined): string {
  if (!lines) return "Loading…";
  if (edit.partial) return "The log has only a part of this edit, so it may have changed more lines.";
  return lines.length ? "" : "No lines are recorded for this edit.";
}

function EditView({ session, family, row, want }: Props & { row: Row & { kind: "edit" }; want: (edit: Edit) => void }) {
  const { edit, file, lines } = row;
  const author = edit.session_key === session.key ? undefined : family.get(edit.session_key);
  const remark = remarkOn(edit, lines);
  useLayoutEffect(() => void (lines || want(edit)), [row]);
  return (
    <>
      <div class="edit-heading">
        <time dateTime={edit.ts}>{dayAndClock(edit.ts)}</time>
        <span>{edit.tool}</span>
        {file.edits.length > 1 && <LineCounts {...edit} />}
        {file.edits.length > 1 && <ChangeBadge {...edit} />}
        {author && (
          <span class="author">
            subagent: <bdi>{author.title || author.session_id}</bdi>
          </span>
        )}
        <Link href={transcriptPath(session.key, edit)}>Show in the transcript</Link>
      </div>
      {remark && <p class="edit-remark muted">{remark}</p>}
      {!!lines?.length && <Diff path={file.path} lines={lines} first={0} last={ROW_LINES} />}
    </>
  );
}

function Review({ session, family, changes, collisions }: Props & { changes: Changes; collisions: Collision[] }) {
  const { items } = changes;
  const query = useLocation().searchParams;
  const roomy = useMedia(SIDE_BY_SIDE);
  const [unfolded, setUnfolded] = useKept<string[]>("unfolded diffs", []);
  const { linesFor, want, version } = useDiffs();
  const rows = useMemo(
    () => [...(roomy ? [] : [OVERVIEW]), ...rowsOf(items, linesFor, unfolded)],
    [items, version, unfolded.length, roomy],
  );
  const target = findTarget(items, query.get("file"), query.get("edit"));
  // The list goes where the address says when that is first found, and again each time that a file is chosen.
  const [choices, setChoices] = useState(0);
  const scroll = useMemo<Scroll | undefined>(() => target && { key: target.key, to: 0 }, [target?.key, choices]);
  const choose = (file: ChangedFile | undefined) => {
    if (!file) return;
    setQuery({ file: file.path, edit: "" });
    setChoices((count) => count + 1);
  };
  const at = target ? items.indexOf(target.file) : -1;
  useKeys({ j: () => choose(items[at + 1]), k: () => choose(items[at - 1]) });

  const aside = useRef<HTMLElement>(null);
  const scrolled = kept<{ top?: number }>("changes overview", {});
  useLayoutEffect(() => aside.current?.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" }), [scroll]);
  useLayoutEffect(() => void (scrolled.top && aside.current?.scrollTo(0, scrolled.top)), []);

  const overview = <Overview {...{ session, changes, collisions, choose, roomy }} chosen={target?.file} />;
  const content = (row: (typeof rows)[number]) => {
    switch (row.kind) {
      case "overview":
        return overview;
      case "file":
        return <FileHeading {...{ session, collisions }} file={row.file} />;
      case "edit":
        return <EditView {...{ session, family, row, want }} />;
      case "lines":
        return <Diff path={row.file.path} lines={row.lines} first={row.first} last={row.first + ROW_LINES} />;
      case "fold":
        return (
          <button type="button" class="more" onClick={() => setUnfolded([...unfolded, editKey(row.edit)])}>
            Show all {plural(row.lines.length, "line")}
          </button>
        );
    }
  };
  const chosenKeys = target ? [fileKey(target.file), target.edit && editKey(target.edit)] : [];
  const missing = !target && query.get("file");
  return (
    <>
      <Problem message={missing ? `No edit of ${missing} is recorded in this session.` : undefined} />
      <div class="review">
        {(roomy || !items.length) && (
          <aside ref={aside} aria-label="Overview" onScroll={() => (scrolled.top = aside.current!.scrollTop)}>
            {overview}
          </aside>
        )}
        {items.length > 0 && (
          <Windowed rows={rows} label="Diffs" class="diffs" estimatedHeight={ROW_PX} scroll={scroll}>
            {(row, index) => (
              <li
                key={row.key}
                data-row={row.kind}
                data-chosen={chosenKeys.includes(row.key) || undefined}
                data-last={(rows[index + 1]?.kind ?? "file") === "file" || undefined}
              >
                {content(row)}
              </li>
            )}
          </Windowed>
        )}
      </div>
    </>
  );
}

export function ChangesTab({ session, family }: Props) {
  const { data: changes, error } = useChanges(session.key);
  const ofFamily = involving(useCollisions({ session: session.key }), session);
  // A subagent's tab has only some of its family's files.
  const collisions = ofFamily.filter((collision) => changes?.items.some((file) => collides(file, collision)));
  return (
    <>
      <Problem message={error} />
      {changes && <Review {...{ session, family, changes, collisions }} />}
    </>
  );
}
