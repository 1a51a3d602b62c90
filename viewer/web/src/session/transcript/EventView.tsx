// How each kind of event reads in the transcript.

import type { TimelineEvent } from "../../api/rows";
import { duration, tokenBreakdown, words } from "../../common/format";
import { StatusBadge } from "../../common/parts";
import { Body, diff, Fold, plain } from "./Body";
import { markdown } from "./markdown";

const SHORT_DIFF_LINES = 24;
const SENDERS: Record<string, string> = {
  parent: "From its parent",
  agent: "From another agent",
  harness: "From the harness",
};
const STEP_MARKS: Record<string, string> = { completed: "✓", in_progress: "▸" };

export function Took({ event }: { event: TimelineEvent | undefined }) {
  return event && event.duration_s !== null ? <span class="took">{duration(event.duration_s)}</span> : null;
}

function Line({ name, event }: { name: string; event: TimelineEvent }) {
  return (
    <>
      <b>{name}</b>
      <span class="detail">{event.detail}</span>
      <StatusBadge status={event.status} />
      <Took event={event} />
      {event.reason && <span class="complaint">{event.reason}</span>}
    </>
  );
}

function Plan({ event }: { event: TimelineEvent }) {
  if (!Array.isArray(event.data.steps)) return <Body event={event} as={markdown} />;
  return (
    <ul class="plan">
      {event.data.steps.map((step) => (
        <li class={step?.status === "completed" ? "muted" : undefined}>
          <span title={words(String(step?.status))}>
            {(Object.hasOwn(STEP_MARKS, step?.status) && STEP_MARKS[step.status]) || "○"}
          </span>{" "}
          {String(step?.text)}
        </li>
      ))}
    </ul>
  );
}

/** What a paired device wrote to the terminal. It opens on the question that was answered, or on the reply. */
function FromDevice({ event, device }: { event: TimelineEvent; device: string }) {
  const deed = event.detail.startsWith(device) ? event.detail.slice(device.length) : ` ${event.detail}`;
  const line = (
    <span class="from-device">
      <span class="badge">device</span>{" "}
      <b>
        <bdi>{device}</bdi>
      </b>
      {deed} <StatusBadge status={event.status} />
    </span>
  );
  if (!event.body) return <p class="aside">{line}</p>;
  return (
    <Fold event={event} status={event.status} open={event.data.action === "reply"} summary={line}>
      <Body event={event} as={plain} />
    </Fold>
  );
}

export function EventView({ event, phantom }: { event: TimelineEvent; phantom?: string }) {
  const sender = String(event.data.sender ?? "");
  const folded = (name: string, as = plain, open = false) => (
    <Fold event={event} status={event.status} open={open} summary={<Line name={name} event={event} />}>
      <Body event={event} as={as} />
    </Fold>
  );
  switch (event.kind) {
    case "prompt":
      return (
        <div class="prompt" dir="auto">
          <Body event={event} as={(text) => text} />
        </div>
      );
    case "message":
      if (sender) return folded(Object.hasOwn(SENDERS, sender) ? SENDERS[sender]! : sender, plain, sender === "parent");
      return (
        <div class="prose" dir="auto">
          <Body event={event} as={markdown} />
        </div>
      );
    case "thought":
      return (
        <div class="prose thought" dir="auto">
          <Body event={event} as={markdown} />
        </div>
      );
    case "error":
      return (
        <div class="problem">
          <b>{event.data.retried ? "API error, retried: " : "Error: "}</b>
          {event.data.retried || !event.body ? event.detail : <Body event={event} as={(text) => text} />}
        </div>
      );
    case "diff":
      return folded("Changed", diff, (event.body ?? "").split("\n").length <= SHORT_DIFF_LINES);
    case "plan":
      return <Plan event={event} />;
    case "command":
      return event.data.device ? <FromDevice event={event} device={String(event.data.device)} /> : folded("$");
    case "turn_end":
      return (
        <p class="divider">
          {event.status === "error" ? "Turn failed" : event.detail || "Turn finished"} <Took event={event} />
          {phantom && <span class="badge phantom">Phantom completion: {phantom}</span>}
        </p>
      );
    case "usage":
      return <p class="aside">Tokens: {tokenBreakdown(event)}</p>;
    default:
      if (event.body) return folded(words(event.kind));
      return (
        <p class="aside">
          {event.detail || words(event.kind)} <StatusBadge status={event.status} /> <Took event={event} />
        </p>
      );
  }
}
