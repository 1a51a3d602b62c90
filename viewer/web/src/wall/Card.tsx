import { useEffect, useState } from "preact/hooks";
import type { Collision } from "../api/changes";
import type { Session, TimelineEvent } from "../api/rows";
import { CardChanges } from "../changes/CardChanges";
import { ago, clock, duration, plural, words } from "../common/format";
import { recentEvents } from "./recent";
import { Gauges } from "../common/rows/limits";
import { Cost, StateBadge, StatusBadge } from "../common/parts";
import { Place } from "../common/rows/places";
import { Link, replayPath, sessionPath } from "../common/router";
import { Screen } from "../terminal/Screen";
import { watch } from "../terminal/stream";

const EVENTS_SHOWN = 11;

export function summarise(event: TimelineEvent): string {
  if (event.kind === "tool_call") return `${event.tool ?? "tool"} ${event.detail}`;
  if (event.kind === "tool_result") return `↳ ${event.reason || event.detail || event.tool || "no output"}`;
  return event.kind === "prompt" ? `› ${event.detail}` : event.detail || words(event.kind);
}

function LatestEvents({ session }: { session: Session }) {
  const [events, setEvents] = useState<TimelineEvent[]>([]);
  useEffect(() => {
    const abort = new AbortController();
    // The header already reports an outage.
    recentEvents(EVENTS_SHOWN, abort.signal, session.key).then(setEvents, () => {});
    return () => abort.abort();
  }, [session]);
  return (
    <ol class="latest">
      {events.toReversed().map((event) => (
        <li key={event.id} data-kind={event.kind}>
          <time class="muted">{clock(event.ts)}</time>
          <StatusBadge status={event.status} />
          <Link href={sessionPath(session.key, event.id)}>{summarise(event)}</Link>
        </li>
      ))}
    </ol>
  );
}

export function Card(props: {
  session: Session;
  workingSubagents: number;
  collisions: Collision[];
  now: number;
  withHost: boolean;
}) {
  const { session, workingSubagents, collisions, now } = props;
  const [enlarged, setEnlarged] = useState(false);
  useEffect(() => {
    const close = (event: KeyboardEvent) => event.key === "Escape" && setEnlarged(false);
    addEventListener("keydown", close, true);
    return () => removeEventListener("keydown", close, true);
  }, []);
  const recording = session.recording_id;
  return (
    <div
      class={enlarged ? "backdrop" : undefined}
      onClick={(event) => event.target === event.currentTarget && setEnlarged(false)}
    >
      <article class={`card ${session.state}${enlarged ? " enlarged" : ""}`} data-session={session.session_id}>
        <header>
          <h2 title={session.agent}>
            <Link href={sessionPath(session.key)}>{session.agent}</Link>
          </h2>
          <span class="muted">{session.relation === "subagent" ? "subagent" : session.harness}</span>
          {session.ticket && <span class="badge">{session.ticket}</span>}
          <span class="since">
            <StateBadge session={session} />{" "}
            <span class="muted">
              {duration(Math.max(1, Math.round((now - Date.parse(session.state_since)) / 1000))).replace(".0", "")}
            </span>
          </span>
        </header>
        <p title={session.title ?? ""}>
          <Link href={sessionPath(session.key)}>{session.title || session.session_id}</Link>
        </p>
        <p class="doing" title={session.state_reason}>
          {session.state_reason}
        </p>
        {recording ? (
          <div class="terminal" onClick={() => setEnlarged(true)}>
            <Screen attach={(display) => watch(recording, display)} />
          </div>
        ) : (
          <LatestEvents session={session} />
        )}
        <CardChanges {...{ session, collisions }} />
        <Gauges session={session} now={now} />
        <footer class="muted">
          <Place row={session} withHost={props.withHost} />
          <span>active {ago(session.last_activity_at, now)}</span>
          <Cost session={session} />
          {workingSubagents > 0 && <span>{plural(workingSubagents, "subagent")} working</span>}
          {recording && (
            <span class="actions">
              <Link href={replayPath(recording)}>Replay</Link>
              <button type="button" class="link" onClick={() => setEnlarged(!enlarged)}>
                {enlarged ? "Close" : "Enlarge"}
              </button>
            </span>
          )}
        </footer>
      </article>
    </div>
  );
}
