// Where the shippers looked, how far they have read, and what they left out.

import { useHarnesses } from "../api/harnesses";
import type { ShipperReport, Status } from "../api/rows";
import { dayAndMinute, duration, plural } from "../common/format";
import { Problem } from "../common/parts";
import { useKept } from "../common/place";

const SILENT_MS = 120_000;
const FOREVER_S = 100 * 365 * 86_400;

const keepsForever = (status: Status) => status.retention_s >= FOREVER_S;
const reports = (status: Status) => status.shippers.map((shipper) => shipper.report);
const sum = (counts: number[]) => counts.reduce((total, count) => total + count, 0);
const tooOld = (status: Status) =>
  sum(reports(status).flatMap((report) => report.folders.map((folder) => folder.too_old)));
const skippedCount = (status: Status, wholeFiles: boolean) =>
  sum(
    reports(status).flatMap((report) =>
      report.skipped.map((each) => (each.whole_files === wholeFiles ? each.count : 0)),
    ),
  );
const loading = (status: Status) =>
  status.shippers
    .filter(
      ({ reported_at, report }) =>
        report.bytes_done < report.bytes_total && Date.now() - Date.parse(reported_at) < SILENT_MS,
    )
    .map((shipper) => shipper.report);

export const isLoading = (status: Status) => loading(status).length > 0;

export function Progress({ status }: { status: Status }) {
  const done = sum(loading(status).map((each) => each.bytes_done));
  const total = sum(loading(status).map((each) => each.bytes_total));
  return total ? (
    <label class="progress muted">
      Reading history, newest first <progress value={done} max={total} /> {Math.floor((100 * done) / total)}%
    </label>
  ) : null;
}

function describeFolder(folder: ShipperReport["folders"][number]): string {
  if (!folder.exists) return "not there";
  const old = folder.newest_too_old
    ? `, ${folder.too_old} too old to show (the newest from ${dayAndMinute(folder.newest_too_old * 1000)})`
    : "";
  return plural(folder.files, "log") + old;
}

function Folders({ folders }: Pick<ShipperReport, "folders">) {
  return (
    <table>
      <tbody>
        {folders.map((folder) => (
          <tr>
            <th scope="row">{folder.source}</th>
            <td>
              <code>{folder.path}</code>
            </td>
            <td>{describeFolder(folder)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Missing({ folders }: Pick<ShipperReport, "folders">) {
  return folders.length ? (
    <details class="muted">
      <summary>Not there: {plural(folders.length, "place")} where logs can be</summary>
      <Folders folders={folders} />
    </details>
  ) : null;
}

function Places({ status }: { status: Status }) {
  return (
    <div class="places">
      {status.shippers.map(({ reported_at, report }) => (
        <section>
          <h3>
            Where we looked on {report.host} <span class="muted">as of {dayAndMinute(reported_at)}</span>
          </h3>
          <Folders folders={report.folders.filter((folder) => folder.exists)} />
          <Missing folders={report.folders.filter((folder) => !folder.exists)} />
          {report.skipped.map((each) => (
            <p>
              {each.source} skipped {each.whole_files ? plural(each.count, "file") : each.count}: {each.reason}{" "}
              <code class="muted">{each.example}</code>
            </p>
          ))}
        </section>
      ))}
      {Object.entries(status.drops).map(([reason, count]) => (
        <p>
          The collector left out or cut {count}: {reason}
        </p>
      ))}
    </div>
  );
}

function Problems({ status }: { status: Status }) {
  return (
    <>
      {reports(status).flatMap((report) =>
        report.problems.slice(0, 5).map((problem) => <Problem message={`${report.host}: ${problem}`} />),
      )}
    </>
  );
}

function OldLogs({ status }: { status: Status }) {
  return (
    <>
      We found {plural(tooOld(status), "log")} too old to show. To keep and show older sessions, restart with{" "}
      <code>agenttrail up --retention {status.retention_for_old_logs}</code>.
    </>
  );
}

export function Sources({ status }: { status: Status }) {
  const [open, setOpen] = useKept("sources", false);
  const files = skippedCount(status, true);
  const skipped = skippedCount(status, false) + sum(Object.values(status.drops));
  return (
    <>
      <Problems status={status} />
      <details class="sources" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary class="muted">
          Sources · sessions are kept {keepsForever(status) ? "forever" : `for ${duration(status.retention_s)}`}
          {tooOld(status) > 0 && ` · ${plural(tooOld(status), "older log")} not shown`}
          {skipped > 0 && <span class="warning"> · {plural(skipped, "record")} skipped or cut</span>}
          {files > 0 && <span class="warning"> · {plural(files, "file")} with no session</span>}
        </summary>
        {status.retention_for_old_logs && (
          <p>
            <OldLogs status={status} />
          </p>
        )}
        <Places status={status} />
      </details>
    </>
  );
}

const EITHER = new Intl.ListFormat("en-GB", { type: "disjunction" });

export function Empty({ status }: { status: Status }) {
  const titles = useHarnesses().map((harness) => harness.title);
  return (
    <section class="empty">
      <h2>No sessions {keepsForever(status) ? "yet" : `in the last ${duration(status.retention_s)}`}</h2>
      <Problems status={status} />
      <ul>
        {status.shippers.length > 0 && (
          <li>Start {EITHER.format(titles.sort()) || "an agent"}. Its session appears here as it works.</li>
        )}
        {status.retention_for_old_logs && (
          <li>
            <OldLogs status={status} />
          </li>
        )}
        {status.shippers.length > 0 && (
          <li>
            If your logs are somewhere else, name the folder under <code>[folders]</code> in <code>config.toml</code>.{" "}
            <code>agenttrail doctor</code> shows where that file goes.
          </li>
        )}
        <li>
          To watch another machine, set there what <code>agenttrail env</code> prints here, and run{" "}
          <code>agenttrail ship</code>.
        </li>
        <li>
          To look around first, run <code>agenttrail demo</code>.
        </li>
      </ul>
      <Places status={status} />
    </section>
  );
}
