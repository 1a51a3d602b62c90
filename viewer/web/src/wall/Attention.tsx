// The part of a card that says what the agent wants of a person, and lets them deal with it.

import { useState } from "preact/hooks";
import { dismiss } from "../api/inbox";
import { Problem } from "../common/parts";
import type { Agent } from "./agents";
import { isBetweenTurns, reasonOf } from "./wording";

export const hasFailed = ({ status, group }: Agent) =>
  group === "trouble" && (status.state === "failed" || status.state === "lost");

interface Props {
  agent: Agent;
  /** Whether this is the card beside the list, which has more room. */
  isChosen: boolean;
  onDismissed?: () => void;
}

export function Attention({ agent, isChosen, onDismissed }: Props) {
  const { session, status, group } = agent;
  const [problem, setProblem] = useState<string>();
  const reply = (group === "unread" || (isChosen && isBetweenTurns(agent))) && session.last_reply;
  const onDismiss = (event: MouseEvent) => {
    // The button is about to go, and the keyboard's focus would go with it.
    (event.currentTarget as Element).closest<HTMLElement>(".slot")?.focus({ preventScroll: true });
    setProblem(undefined);
    dismiss(status).then(onDismissed, (error) => setProblem(error.message));
  };
  return (
    <div class="attention">
      <div class="reason">
        {group === "unread" && <span class="unread">unread</span>}
        <p class="doing" dir="auto" title={reasonOf(agent)}>
          {reasonOf(agent)}
        </p>
        {(group === "unread" || hasFailed(agent)) && (
          <button type="button" class="link" onClick={onDismiss}>
            Dismiss
          </button>
        )}
      </div>
      {reply && (
        <blockquote class="last-reply">
          <p dir="auto">{reply.trim().replace(/\n\s*\n/g, "\n")}</p>
        </blockquote>
      )}
      <Problem message={problem} />
    </div>
  );
}
