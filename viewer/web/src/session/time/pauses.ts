// The time outside a session's turns, in which a subagent or a compaction may be at work, or a person be awaited.

import type { Session, StateChange } from "../../api/rows";
import { covering, overlaps, type Span } from "../../common/span";
import type { Item } from "../story/outline";
import { lifetime } from "../story/rows";
import { AWAY_MS, CLOCK_SLACK_MS, isBusy, isOwnCommand, leadItem, openingOf, startOf } from "../story/story";
import type { Story, Turn } from "../story/story";
import { cover, type Segment, type Work } from "./segments";

/** When a subagent worked or waited for a person. It may have been idle between two tasks, so its states decide. */
export function subagentWork(subagent: Session, history: StateChange[], now: number): Work[] {
  const last = isBusy(subagent) ? Math.max(now, lifetime(subagent).end) : lifetime(subagent).end;
  const timeOf = (change: StateChange | undefined) => (change ? Math.min(Date.parse(change.since), last) : last);
  return history.flatMap((change, index): Work[] => {
    const phase = change.state === "waiting" ? "person" : "tools";
    return isBusy(change) ? [{ phase, start: timeOf(change), end: timeOf(history[index + 1]) }] : [];
  });
}

/** Few harnesses time a compaction itself. Its request to the model, or the command for it, may show when it began. */
function compactionAt(items: Item[], index: number, lastTurnId: string | null | undefined): Span {
  const compaction = items[index]!;
  const belongs = (item: Item) =>
    item.kind === "usage"
      ? Math.abs(item.ts - compaction.ts) <= CLOCK_SLACK_MS
      : isOwnCommand(item) && !!item.turnId && item.turnId === compaction.turnId && item.turnId !== lastTurnId;
  const neighbours = items.slice(Math.max(0, index - 1), index + 2);
  const parts = compaction.duration === null ? [compaction, ...neighbours.filter(belongs)] : [compaction];
  return covering(parts.map((item) => ({ start: startOf(item), end: item.ts })));
}

/** The compactions and a person's own commands. One that was not timed takes no time. */
function ownWork({ items, turns }: Story): Work[] {
  return items.flatMap((item, index): Work[] => {
    if (isOwnCommand(item)) return [{ phase: "tools", start: startOf(item), end: item.ts }];
    if (item.kind !== "compaction") return [];
    return [{ phase: "model", ...compactionAt(items, index, turns.findLast((turn) => turn.start < item.ts)?.id) }];
  });
}

function isOpenedByAPerson(turn: Turn): boolean {
  const opening = openingOf(turn);
  return !!opening && ["prompt", "command", "compaction"].includes(leadItem(opening).kind);
}

/**
 * Cover the time between the turns, and before and after them as far as work went on.
 *
 * A silence is a wait for a person if they next do something, and it is not too long. Just before a turn that the
 * harness opens, a moment of it is the harness's own work. Any other is idle.
 */
export function pausesOf(story: Story, turns: Span[], background: Work[]): Segment[] {
  const own = ownWork(story);
  const whole = covering([...turns, ...own.filter((each) => each.end > each.start), ...background]);
  return [...story.turns, undefined].flatMap((next, index) => {
    const pause = { start: turns[index - 1]?.end ?? whole.start, end: next?.start ?? whole.end };
    if (pause.end <= pause.start) return [];
    const during = (work: Work) => overlaps(work, pause);
    const acts = own.filter((work) => work.start > pause.start && work.start < pause.end).map((work) => work.start);
    if (next && isOpenedByAPerson(next)) acts.push(pause.end);
    return cover(pause, [...own.filter(during), ...background.filter(during)], [], ({ start, end }) => {
      if (acts.some((time) => time >= end)) return end - start <= AWAY_MS ? "person" : "away";
      return pause.end - start < CLOCK_SLACK_MS ? "model" : "away";
    });
  });
}
