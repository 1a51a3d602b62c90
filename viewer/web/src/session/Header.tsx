import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { useHarnesses } from "../api/harnesses";
import type { Session } from "../api/rows";
import { Command } from "../common/Command";
import { compact, dayAndClock, duration, NOT_RECORDED, tokenBreakdown, totalTokens } from "../common/format";
import { useGrafana } from "../api/hooks";
import { ContextFill, LimitFacts } from "../common/rows/limits";
import { Cost, StateBadge } from "../common/parts";
import { Place } from "../common/rows/places";
import { Link, sessionPath } from "../common/router";
import { Export } from "./Export";
import { Forget } from "./Forget";
import { resumeCommand } from "./resume";
import { subagentsAndHelpers } from "../common/rows/helpers";
import { lifetime, rolledUp, withSubagents, type Family } from "./story/rows";
import { outcomeOf, isBusy, isTool, type Story } from "./story/story";

const GRAFANA_MARGIN_MS = 60_000;

const cost = (session: Session) =>
  session.cost_usd === null && !session.unpriced_responses ? NOT_RECORDED : <Cost session={session} />;

/** How many calls failed and how many were refused, as the transcript marks them. */
function failureCounts({ entries }: Story): string[] {
  const counts = { error: 0, denied: 0, cancelled: 0, ok: 0, pending: 0 };
  for (const entry of entries) if (isTool(entry)) counts[outcomeOf(entry)?.status ?? "pending"]++;
  return Object.entries({ failed: counts.error, denied: counts.denied, cancelled: counts.cancelled })
    .filter(([, count]) => count)
    .map(([word, count]) => `${count.toLocaleString("en")} ${word}`);
}

function Facts({ session, story, family }: { session: Session; story: Story; family: Family }) {
  const failures = useMemo(() => failureCounts(story), [story]);
  const tokens = totalTokens(session);
  const all = withSubagents(session, family);
  const facts: Record<string, ComponentChildren> = {
    Model: session.models.join(", ") || NOT_RECORDED,
    Duration: session.duration_s ? duration(session.duration_s) : NOT_RECORDED,
    Tokens: tokens === null ? NOT_RECORDED : <span title={tokenBreakdown(session)}>{compact(tokens)}</span>,
    Context: session.context_tokens && <ContextFill tokens={session.context_tokens} window={session.context_window} />,
    Cost: cost(session),
    ...(all.length > 1 && { [`With ${subagentsAndHelpers(all.slice(1))}`]: cost(rolledUp(all)) }),
    "Tool calls": session.tool_calls && [session.tool_calls.toLocaleString("en"), ...failures].join(" · "),
    "Exit status": session.exit_code,
    Outcome: session.outcome,
    Category: session.category,
  };
  return (
    <dl class="facts">
      {Object.entries(facts).map(
        ([name, value]) =>
          value !== null && (
            <div>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
      {session.limits.length > 0 && <LimitFacts session={session} />}
    </dl>
  );
}

function dashboard(grafana: string, session: Session): string {
  const { start, end } = lifetime(session);
  const query = new URLSearchParams({
    "var-session": session.session_id,
    from: String(start - GRAFANA_MARGIN_MS),
    to: isBusy(session) ? "now" : String(end + GRAFANA_MARGIN_MS),
  });
  return `${grafana.replace(/\/+$/, "")}/d/agenttrail-session?${query}`;
}

export function Header(props: {
  session: Session;
  story: Story;
  family: Family;
  title: string;
  buttons?: ComponentChildren;
  helperToggle?: ComponentChildren;
  children?: ComponentChildren;
}) {
  const { session } = props;
  const grafana = useGrafana();
  const command = resumeCommand(session, useHarnesses());
  const where = [session.project, session.host, session.session_id].filter(Boolean).join(" · ");
  return (
    <header>
      <h1 dir="auto" title={props.title}>
        {props.title}
      </h1>
      <div class="toggles">{props.buttons}</div>
      <p class="about">
        <StateBadge session={session} />
        <span class="reason">{session.state_reason}</span>
        <span class="where" title={where}>
          {where}
        </span>
        <span>{[...new Set([session.agent, session.ticket, session.harness])].filter(Boolean).join(" · ")}</span>
        <time dateTime={session.started_at}>{dayAndClock(session.started_at)}</time>
        <Place row={session} />
        {session.parent_key && (
          <Link href={sessionPath(session.parent_key)}>
            {session.relation === "fork" ? "The session it was forked from" : "Its parent session"}
          </Link>
        )}
        {props.helperToggle}
        {grafana && (
          <a href={dashboard(grafana, session)} target="_blank" rel="noreferrer">
            Open in Grafana
          </a>
        )}
        <Export sessionKey={session.key} />
        {session.relation !== "subagent" && <Forget sessionKey={session.key} />}
      </p>
      <div class="particulars">
        <Facts session={session} story={props.story} family={props.family} />
        {command && <Command command={command} label="Copy the command to resume" />}
        {props.children && <div class="finding">{props.children}</div>}
      </div>
    </header>
  );
}
