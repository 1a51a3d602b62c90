// A harness's own helpers, such as warm-ups, are folded away in every list until a person asks for them.

import type { Session } from "../../api/rows";
import { plural } from "../format";

export const countHelpers = (sessions: Session[]) => sessions.filter((each) => each.helper).length;

/** For example, "2 subagents and 1 helper". */
export function subagentsAndHelpers(subagents: Session[]): string {
  const helpers = countHelpers(subagents);
  const others = subagents.length - helpers;
  return [others && plural(others, "subagent"), helpers && plural(helpers, "helper")].filter(Boolean).join(" and ");
}

export function HelperToggle(props: { count: number; shown: boolean; onChange: (shown: boolean) => void }) {
  if (!props.count) return null;
  return (
    <button
      type="button"
      class="link"
      title="Subagents that a harness starts for its own ends, such as warm-ups. Their cost always counts."
      onClick={() => props.onChange(!props.shown)}
    >
      {props.shown ? "Hide" : "Show"} {plural(props.count, "helper")}
    </button>
  );
}
