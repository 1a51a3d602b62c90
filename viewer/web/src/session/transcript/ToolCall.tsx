// A tool call on one line, which opens to its input and output. Its diffs and plans stay in view beneath it.

import { duration } from "../../common/format";
import { StatusBadge } from "../../common/parts";
import { Body, Fold, plain } from "./Body";
import { isAutomatic } from "../story/decisions";
import type { Details } from "../story/details";
import { EventView, Took } from "./EventView";
import { outcomeOf, isCallPart, isTool, leadItem, visibleItems, type Entry } from "../story/story";
import { finishedWait, type Progress } from "../story/timing";
import { toolClass } from "../story/tools";

const WORTH_MENTIONING_MS = 500;
const MARKS: Record<string, string> = { error: "✕", denied: "⊘", cancelled: "⊘" };

/** A question about a call that was never logged is shown in the same way. */
export function ToolCall(props: { entry: Entry; details: Details; progress?: Progress }) {
  const { entry, details, progress } = props;
  const first = details(leadItem(entry))!;
  const input = details(entry.call ?? entry.request);
  const output = details(outcomeOf(entry));

  const effects = visibleItems(entry).filter((item) => !isCallPart(item));
  const plan = details(effects.find((item) => item.kind === "plan"));
  const status = outcomeOf(entry)?.status;
  const wait = finishedWait(entry);
  const why = !effects.length && output?.reason;
  const approved = entry.decision?.status === "ok";
  const unanswered = isTool(entry) ? "no result" : entry.decision ? null : "asked";
  const summary = (
    <>
      <span class={`swatch ${toolClass(first.tool)}`} aria-hidden="true">
        {MARKS[status ?? ""]}
      </span>
      <b>{first.tool ?? (isTool(entry) ? "Tool" : "Permission")}</b>
      <span class="detail">{(plan ?? first).detail}</span>
      {wait && wait.end - wait.start >= WORTH_MENTIONING_MS && (
        <span class="took wait">waited {duration((wait.end - wait.start) / 1000)}</span>
      )}
      {approved && !isAutomatic(entry) && <span class="badge approved">approved</span>}
      {status && <StatusBadge status={status} />}
      {progress && (
        <span class={`badge ${progress === "asking" ? "pending" : "running"}`}>
          {progress === "asking" ? "needs approval" : progress}
        </span>
      )}
      {!status && !progress && unanswered && <span class="badge">{unanswered}</span>}
      <Took event={details(entry.result)} />
      {why && <span class="complaint">{why}</span>}
    </>
  );
  return (
    <>
      <Fold event={first} status={progress === "asking" ? "pending" : status} summary={summary}>
        {approved && isAutomatic(entry) && <p class="muted">Allowed automatically.</p>}
        {input && (input.body || input.detail) && <h2>Input</h2>}
        {input && (input.body ? <Body event={input} as={plain} /> : input.detail && plain(input.detail))}
        {output && (output.body || !effects.length) && <h2>{output.body ? "Output" : output.detail || "No output"}</h2>}
        {output && <Body event={output} as={plain} />}
      </Fold>
      {effects.length > 0 && (
        <div class="effects">
          {effects.map(details).map((event) => event && <EventView key={event.id} event={event} />)}
        </div>
      )}
    </>
  );
}
