// All that the wall says of one agent. Its height is fixed from outside, and the terminal takes what the rest leaves.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Answer } from "../answer/Answer";
import type { Collision } from "../api/changes";
import type { Harness } from "../api/rows";
import { CardChanges } from "../changes/CardChanges";
import { Command } from "../common/Command";
import { ago, plural } from "../common/format";
import { Cost, StateBadge } from "../common/parts";
import { Memo } from "../common/rerender";
import { Link, replayPath, sessionPath } from "../common/router";
import { Gauges } from "../common/rows/limits";
import { Place } from "../common/rows/places";
import { resumeCommand } from "../session/resume";
import { isOver } from "../timeline/filtering";
import type { Agent } from "./agents";
import { Attention } from "./Attention";
import { LatestEvents } from "./LatestEvents";
import { LiveTerminal } from "./LiveTerminal";
import { timeInState } from "./wording";

const EVENTS_SHOWN = 11;
const EVENTS_SHOWN_IF_CHOSEN = 40;
const NEAR_PX = 100;
const FAR_REFRESH_MS = 3000;

interface Props {
  agent: Agent;
  tag?: string;
  collisions: Collision[];
  harnesses: Harness[];
  now: number;
  withHost: boolean;
  /** Whether it is the card beside the list. */
  isChosen?: boolean;
  onDismissed?: () => void;
}

/** Fifty terminals that nobody can see would take the page's time from those in view. */
function useIsNear() {
  const card = useRef<HTMLElement>(null);
  const [isNear, setIsNear] = useState(false);
  useLayoutEffect(() => {
    const observer = new IntersectionObserver((changes) => setIsNear(changes.at(-1)!.isIntersecting), {
      rootMargin: `${NEAR_PX}px`,
    });
    observer.observe(card.current!);
    return () => observer.disconnect();
  }, []);
  return { card, isNear };
}

function Reach({ agent: { session }, harnesses }: Pick<Props, "agent" | "harnesses">) {
  if (session.reach) return <Command command={session.reach} label="Copy the command to reach it" />;
  const resume = isOver(session.state) && !session.terminal_live && resumeCommand(session, harnesses);
  return resume ? <Command command={resume} label="Copy the command to resume" /> : null;
}

function Content(props: Props & { isNear: boolean }) {
  const { agent, tag, collisions, harnesses, now, withHost, isChosen = false, onDismissed, isNear } = props;
  const { session, status, recording, workingSubagents } = agent;
  const isTagNeeded = tag && ![session.ticket, session.harness].includes(tag);
  return (
    <>
      <header>
        <h2 title={session.agent}>
          <Link href={sessionPath(session.key)}>{session.agent}</Link>
        </h2>
        {isTagNeeded && <bdi class="tag">{tag}</bdi>}
        <span class="muted">{session.relation === "subagent" ? "subagent" : session.harness}</span>
        {session.ticket && <span class="badge">{session.ticket}</span>}
        <span class="since">
          <StateBadge session={status} /> <span class="muted">{timeInState(status, now)}</span>
        </span>
      </header>
      <p title={session.title ?? ""}>
        <Link href={sessionPath(session.key)}>{session.title || session.session_id}</Link>
      </p>
      <Attention {...{ agent, isChosen, onDismissed }} />
      <Answer {...{ session, recording }} state={status.state} isRoomy={isChosen} />
      {recording ? (
        <LiveTerminal {...{ session, recording, isNear }} />
      ) : isNear ? (
        <LatestEvents session={session} most={isChosen ? EVENTS_SHOWN_IF_CHOSEN : EVENTS_SHOWN} />
      ) : (
        <div class="latest" />
      )}
      <CardChanges {...{ session, collisions }} />
      <Gauges session={session} now={now} />
      <footer class="muted">
        <Place row={session} withHost={withHost} />
        <span>
          <Cost session={session} />
        </span>
        {workingSubagents > 0 && <span>{plural(workingSubagents, "subagent")} working</span>}
        <span class="active">active {ago(session.last_activity_at, now)}</span>
        {session.recording_id && <Link href={replayPath(session.recording_id)}>Replay</Link>}
      </footer>
      <Reach {...{ agent, harnesses }} />
    </>
  );
}

export function Card(props: Props) {
  const { session, status, group, recording } = props.agent;
  const { card, isNear } = useIsNear();
  // Out of view, only a change of state shows at once. Each card catches up with the rest at a moment of its own.
  const tick = Math.floor((props.now + Date.parse(session.started_at)) / FAR_REFRESH_MS);
  const shown = [isNear && props, tick, session.key, recording, group, status.state, status.state_reason];
  return (
    <article
      ref={card}
      class={`card ${status.state}${props.isChosen ? " chosen" : ""}`}
      data-session={session.session_id}
      data-group={group}
    >
      <Memo on={shown}>{() => <Content {...props} isNear={isNear} />}</Memo>
    </article>
  );
}
