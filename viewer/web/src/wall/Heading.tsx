// The line above the wall: how many agents are in which state, and the choice of view.

import { useState } from "preact/hooks";
import { dismiss } from "../api/inbox";
import { STATES } from "../api/rows";
import { plural } from "../common/format";
import { Problem } from "../common/parts";
import type { Agent } from "./agents";
import { hasFailed } from "./Attention";

export type View = "list" | "cards";

const VIEWS: Record<View, string> = { list: "List", cards: "Cards" };

interface Props {
  agents: Agent[];
  /** How many more there are, which the filters leave out. */
  hidden: number;
  /** Whether the agents would be in another order, but for the pointer or the focus. */
  isOutOfOrder: boolean;
  view: View;
  onView: (view: View) => void;
}

export function Heading({ agents, hidden, isOutOfOrder, view, onView }: Props) {
  const [problem, setProblem] = useState<string>();
  const counts = STATES.map((state) => ({ state, count: agents.filter((each) => each.status.state === state).length }));
  const failed = agents.filter(hasFailed);
  const dismissFailed = () => {
    setProblem(undefined);
    Promise.all(failed.map((each) => dismiss(each.status))).catch((error) => setProblem(error.message));
  };
  return (
    <>
      <div class="wall-heading">
        <h1>Active now</h1>
        <p>
          <span class="muted">{plural(agents.length, "agent")}</span>
          {hidden > 0 && <span class="muted">{hidden} hidden by the filters below</span>}
          {counts.map(({ state, count }) => count > 0 && <span class={`state ${state}`}>{`${count} ${state}`}</span>)}
        </p>
        {isOutOfOrder && (
          <span class="held muted" title="Nothing moves until the pointer or the keyboard's focus has left the agents.">
            Order held
          </span>
        )}
        {failed.length > 1 && (
          <button type="button" class="link" onClick={dismissFailed}>
            Clear {failed.length} failed runs
          </button>
        )}
        <div class="views" role="group" aria-label="View">
          {(Object.keys(VIEWS) as View[]).map((each) => (
            <button type="button" aria-pressed={each === view} onClick={() => onView(each)}>
              {VIEWS[each]}
            </button>
          ))}
        </div>
      </div>
      <Problem message={problem} />
    </>
  );
}
