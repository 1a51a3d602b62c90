// One agent in the list.

import { useRef } from "preact/hooks";
import { needsAPerson } from "../../api/useInbox";
import { compact, dollars, dollarsAtLeast } from "../../common/format";
import { Cost, StateBadge } from "../../common/parts";
import { Memo } from "../../common/rerender";
import { agentPath } from "../../common/router";
import type { Agent } from "../agents";
import { isBetweenTurns, lastWords, reasonOf, timeInState } from "../wording";

interface Props {
  agent: Agent;
  tag?: string;
  lines: number;
  isChosen: boolean;
  withHost: boolean;
  withRepository: boolean;
  now: number;
  onChoose: (agent: Agent) => void;
}

function contextOf({ context_tokens: tokens, context_window: window }: Agent["session"]): string | null {
  if (tokens === null) return null;
  return window ? `${Math.round((100 * tokens) / window)}%` : compact(tokens);
}

export function Tile(props: Props) {
  const { agent, now, onChoose, ...looks } = props;
  const latest = useRef(props);
  latest.current = props;
  const time = timeInState(agent.status, now).split(" ")[0]!;
  return (
    <Memo on={[agent.session, agent.status, agent.group, time, ...Object.values(looks)]}>
      {() => <Content {...props} time={time} onChoose={() => latest.current.onChoose(latest.current.agent)} />}
    </Memo>
  );
}

function Content({ agent, tag, lines, isChosen, withHost, withRepository, time, onChoose }: Props & { time: string }) {
  const { session, status, group } = agent;
  const doing = (isBetweenTurns(agent) && lastWords(session.last_reply)) || reasonOf(agent);
  const context = contextOf(session);
  const repository = withRepository && session.repository?.split("/").at(-1);
  const host = withHost && session.host !== tag && session.host;
  const where = [repository, session.branch, host].filter((each) => each && each !== tag).join(" · ");
  const name = [session.agent, tag].filter(Boolean).join(" ");
  const cost = session.cost_usd !== null && (session.unpriced_responses ? dollarsAtLeast : dollars)(session.cost_usd);
  const hint = [name, session.title, doing, where, context && `Context: ${context}`, cost];
  const hasNews = group === "unread" || needsAPerson(agent);
  const choose = (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    onChoose(agent);
  };
  return (
    <a
      class={`tile ${status.state}`}
      href={agentPath(session.key)}
      data-session={session.session_id}
      data-group={group}
      aria-current={isChosen || undefined}
      title={hint.filter(Boolean).join("\n")}
      onClick={choose}
    >
      <span>
        <bdi class="name">{session.agent}</bdi>
        {tag && lines !== 2 && <bdi class="tag">{tag}</bdi>}
        {lines === 1 && <bdi class="doing">{doing}</bdi>}
        {lines === 2 && !tag && session.branch && <bdi class="branch">{session.branch.split("/").at(-1)}</bdi>}
        <StateBadge session={status} />
        {lines === 1 && group === "unread" ? <span class="unread">unread</span> : <time>{time}</time>}
      </span>
      {lines > 1 && (
        <span>
          {tag && lines === 2 && <bdi class="tag">{tag}</bdi>}
          {host && lines === 2 && <bdi class="host">{host}</bdi>}
          {group === "unread" && <span class="unread">unread</span>}
          <bdi class="doing">{doing}</bdi>
          {lines === 2 && !hasNews && (
            <span class="figures">{[!tag && context, cost].filter(Boolean).join(" · ")}</span>
          )}
        </span>
      )}
      {lines > 2 && (
        <span>
          <bdi class="branch">{where || session.harness}</bdi>
          <span class="figures">
            {context && `${context} context · `}
            <Cost session={session} />
          </span>
        </span>
      )}
    </a>
  );
}
