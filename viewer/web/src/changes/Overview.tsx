// What stands beside the diffs: the latest tests, the commits, the pull requests and the list of files.

import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { ChangedFile, Changes, Collision, Moment } from "../api/changes";
import type { Session } from "../api/rows";
import { dayAndClock, minute, plural } from "../common/format";
import { useKept } from "../common/place";
import { Link } from "../common/router";
import { changesPath, transcriptPath } from "./links";
import { LineCounts, TEST_WORDS, UNSEEN } from "./parts";
import { fileKey } from "./rows";

const WEB_ADDRESS = /^https?:\/\//i;
const SHORT_SHA = 7;
const MOST_LISTED_OPEN = 8;

export const collides = (file: ChangedFile, { path }: Collision) => path === file.path || path === file.renamed_from;

function Section(props: { name: string; summary: ComponentChildren; open: boolean; children: ComponentChildren }) {
  const [open, setOpen] = useKept(`changes ${props.name}`, props.open);
  return (
    <details class={props.name} open={open} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>{props.summary}</summary>
      {open && <ol>{props.children}</ol>}
    </details>
  );
}

function Done({ session, moment, children }: { session: Session; moment: Moment; children: ComponentChildren }) {
  return (
    <li>
      <span>{children}</span>
      <Link href={transcriptPath(session.key, moment)} title={`${dayAndClock(moment.ts)}. Show in the transcript`}>
        <time dateTime={moment.ts}>{minute(moment.ts)}</time>
      </Link>
    </li>
  );
}

function PullRequest({ url, number, title }: Changes["pull_requests"][number]) {
  const name = number === null ? (url ?? "Pull request") : `#${number}`;
  return (
    <>
      {url && WEB_ADDRESS.test(url) ? (
        <a href={url} title={url} target="_blank" rel="noreferrer">
          {name}
        </a>
      ) : (
        name
      )}{" "}
      <bdi>{title}</bdi>
    </>
  );
}

interface Props {
  session: Session;
  changes: Changes;
  collisions: Collision[];
  chosen: ChangedFile | undefined;
  choose: (file: ChangedFile) => void;
  /** Whether it has a column of its own. */
  roomy: boolean;
}

function FileLink({ session, file, collisions, chosen, choose }: Props & { file: ChangedFile }) {
  const nameAt = file.path.lastIndexOf("/") + 1;
  const follow = (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    choose(file);
  };
  return (
    <li>
      <a href={changesPath(session.key, file.path)} aria-current={file === chosen || undefined} onClick={follow}>
        <bdi class={`path ${file.change}`} title={`${file.path} (${file.change})`}>
          <span class="muted">{file.path.slice(0, nameAt)}</span>
          {file.path.slice(nameAt)}
        </bdi>
        {collisions.some((each) => collides(file, each)) && <span class="badge pending">collision</span>}
        <LineCounts {...file} />
      </a>
    </li>
  );
}

export function Overview(props: Props) {
  const { session, changes, collisions, chosen, roomy } = props;
  const { items, commits, pull_requests, test } = changes;
  const isShort = (list: unknown[]) => list.length <= MOST_LISTED_OPEN;
  const sum = (side: "added" | "removed") => items.reduce((total, file) => total + file[side], 0);
  const files = useMemo(
    () => items.map((file) => <FileLink key={fileKey(file)} {...props} file={file} />),
    [items, chosen, collisions.map(({ path }) => path).join("\n")],
  );
  return (
    <div class="overview">
      <p class="muted">
        {!items.length && "No edits are recorded. "}
        {UNSEEN}
      </p>
      {test && (
        <Section
          name="tests"
          open
          summary={<span class={`tests-${test.result}`}>Tests {TEST_WORDS[test.result]}</span>}
        >
          <Done session={session} moment={test}>
            <code>{test.command}</code>
            <span class="muted"> {test.result === "unknown" ? "The result is not known." : test.summary}</span>
          </Done>
        </Section>
      )}
      {commits.length > 0 && (
        <Section name="commits" open={isShort(commits)} summary={plural(commits.length, "commit")}>
          {commits.map((commit) => (
            <Done session={session} moment={commit}>
              <code title={commit.sha ?? undefined}>{commit.sha?.slice(0, SHORT_SHA)}</code>{" "}
              <bdi>{commit.subject ?? "Its subject is not recorded"}</bdi>
              {commit.branch && <span class="muted"> on {commit.branch}</span>}
            </Done>
          ))}
        </Section>
      )}
      {pull_requests.length > 0 && (
        <Section name="requests" open={isShort(pull_requests)} summary={plural(pull_requests.length, "pull request")}>
          {pull_requests.map((request) => (
            <Done session={session} moment={request}>
              <PullRequest {...request} />
            </Done>
          ))}
        </Section>
      )}
      {items.length > 0 && (
        <Section
          name="files"
          open={roomy || isShort(items)}
          summary={
            <>
              {plural(items.length, "file")} <LineCounts added={sum("added")} removed={sum("removed")} />{" "}
              {collisions.length > 0 && <span class="badge pending">{plural(collisions.length, "collision")}</span>}
            </>
          }
        >
          {files}
        </Section>
      )}
    </div>
  );
}
