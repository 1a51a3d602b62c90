// Where the time went: the split between the model, tools and people, and a waterfall of the turns.

import { useMemo } from "preact/hooks";
import { usePerSession } from "../../api/perSession";
import type { Session } from "../../api/rows";
import { clock, dollars, duration, NOT_RECORDED } from "../../common/format";
import { useNow } from "../../common/rerender";
import { useKept } from "../../common/place";
import { useDetails } from "../story/details";
import type { Reading } from "../reading";
import { lifetime, subagentsOf, withSubagents, type Family } from "../story/rows";
import { overlaps, type Span } from "../../common/span";
import { isBusy, leadItem, openingOf, outcomeOf, type Story } from "../story/story";
import { useScale } from "../strip/scale";
import { toolClass } from "../story/tools";
import { Windowed, type Scroll } from "../../common/Windowed";
import { costOf } from "./cost";
import { pausesOf, subagentWork } from "./pauses";
import { percentages, PHASES, type Phase, type Split, type Work } from "./segments";
import { split, timeTurn, type TimedTurn } from "./split";
import { stepsOf, type Step } from "./steps";

const ROW_PX = 24;
const OPEN_UP_TO_ENTRIES = 60;
const CASCADE_UP_TO_TURNS = 20; // With more, the bars would be slivers, so they all start at the left.
const NONE_CHOSEN: Record<number, boolean> = {};
const SHOWN = Object.keys(PHASES) as Phase[];

const lengthOf = ({ start, end }: Span) => duration((end - start) / 1000);

/** Place a bar in its track. `start` and `end` are fractions of the track's width. */
function barStyle(start: number, end: number) {
  const percent = (share: number) => 100 * Math.max(0, Math.min(1, share || 0));
  const left = percent(start);
  return { left: `min(${left}%, 100% - 3px)`, width: `${percent(end) - left}%` };
}

const Shares = ({ totals }: { totals: Split }) =>
  SHOWN.map((phase) => totals[phase] > 0 && <i data-phase={phase} style={{ flexGrow: totals[phase] }} />);

function Summary({ totals }: { totals: Split }) {
  const percents = percentages(SHOWN.map((phase) => totals[phase]));
  return (
    <>
      <div class="shares" aria-hidden="true">
        <Shares totals={totals} />
      </div>
      <dl class="split">
        {SHOWN.map((phase, index) => (
          <div>
            <dt>
              <i data-phase={phase} /> {PHASES[phase]}
            </dt>
            <dd>
              {totals[phase] ? duration(totals[phase] / 1000) : "0s"} <span class="muted">{percents[index]}%</span>
            </dd>
          </div>
        ))}
      </dl>
      {totals.away >= 1000 && <p class="aside">{duration(totals.away / 1000)} of idle time is left out.</p>}
    </>
  );
}

function TurnRow(props: { timed: TimedTurn; story: Story; share: Span; open: boolean; toggle: () => void }) {
  const { timed, share } = props;
  const opening = openingOf(timed.turn);
  const first = opening && leadItem(opening);
  const event = useDetails(props.story.session, first ? [first] : [])(first);
  const cost = costOf(timed.turn, props.story);
  const isTimed = timed.end > timed.start || typeof timed.turn.closing?.duration === "number";
  return (
    <>
      <button type="button" class="turn" aria-expanded={props.open} onClick={props.toggle}>
        <span class="name" title={event?.detail}>
          <b>Turn {timed.turn.number}</b> <bdi>{event?.detail}</bdi>
        </span>
        <span class="track">
          <span class="shares" style={barStyle(share.start, share.end)}>
            <Shares totals={timed.totals} />
          </span>
        </span>
        <span class="took">{isTimed ? lengthOf(timed) : <span title={NOT_RECORDED}>–</span>}</span>
      </button>
      {props.open && (
        <p class="turn-axis">
          <span>{cost !== null && dollars(cost)}</span>
          <span>
            <time>{clock(timed.start)}</time> <time>{clock(timed.end)}</time>
          </span>
        </p>
      )}
    </>
  );
}

function StepRow({ step, reading }: { step: Step; reading: Reading }) {
  const { entry, subagent, phase, timed } = step;
  const item = entry && phase !== "model" ? leadItem(entry) : undefined;
  const event = useDetails(entry?.session ?? "", item ? [item] : [])(item);
  const tool = item?.kind === "command" ? "Command" : item?.tool;
  const name = subagent ? "Subagent" : phase === "model" ? "Model" : phase === "person" ? "Waiting" : tool;
  const detail = subagent?.title ?? (phase === "person" ? item?.tool : event?.detail);
  const status = phase === "tools" && entry && outcomeOf(entry)?.status;
  const share = (time: number) => (time - timed.start) / (timed.end - timed.start);
  const go = () => (entry ? reading.reveal(entry) : reading.seek({ session: subagent?.key, at: step.start }));
  return (
    <button type="button" class="step" aria-current={(item && entry === reading.focused) || undefined} onClick={go}>
      <span class="name" title={detail ?? undefined}>
        {status && status !== "ok" && (
          <span class="went-wrong" role="img" aria-label={status}>
            {status === "error" ? "✕ " : "⊘ "}
          </span>
        )}
        <b>{name}</b> <bdi>{detail}</bdi>
      </span>
      <span class="track">
        <i
          data-phase={phase}
          class={phase === "tools" ? (subagent ? "tool-agent" : toolClass(tool ?? null)) : undefined}
          style={barStyle(share(step.start), share(step.end))}
        />
      </span>
      <span class="took">{lengthOf(step)}</span>
    </button>
  );
}

/** What the session's subagents did, at any depth. A helper is the harness's own, and nobody waits for it. */
function useBackground(session: Session, family: Family): Work[] {
  const subagents = useMemo(
    () => withSubagents(session, family).filter((each) => each !== session && !each.helper),
    [session, family],
  );
  const history = usePerSession("states", subagents);
  const second = Math.floor(useNow() / 1000);
  const now = subagents.some(isBusy) ? second * 1000 : 0;
  return useMemo(
    () => subagents.flatMap((each) => subagentWork(each, history.rowsOf(each), now)),
    [history.version, subagents, now],
  );
}

export function Waterfall(props: { session: Session; story: Story; family: Family; reading: Reading }) {
  const { session, story, family, reading } = props;
  const { range } = reading;
  const { scale, now } = useScale(story, session);
  const [chosen, setChosen] = useKept("open turns", NONE_CHOSEN);

  const past = useMemo(() => story.turns.slice(0, -1).map((turn) => timeTurn(turn, story, session, 0)), [story]);
  const latest = useMemo(() => timeTurn(story.turns.at(-1)!, story, session, now), [story, now, session.state]);

  const inFocus = reading.focused?.session === story.session ? reading.focused.turn?.number : undefined;
  const allTurns = useMemo(() => [...past, latest], [latest]);
  const turns = useMemo(() => allTurns.filter((each) => !range || overlaps(each, range)), [allTurns, range]);
  const background = useBackground(session, family);
  const pauses = useMemo(() => pausesOf(story, allTurns, background), [allTurns, background]);
  const totals = useMemo(() => split(allTurns, pauses, range), [pauses, range]);
  const few = turns.reduce((sum, each) => sum + each.turn.entries.length, 0) <= OPEN_UP_TO_ENTRIES;
  const isOpen = ({ turn }: TimedTurn) => chosen[turn.number] ?? (few || turns.length === 1 || turn.number === inFocus);
  const subagents = subagentsOf(session.key, family);
  const rows = useMemo(
    () =>
      turns.flatMap((timed): (Step | { key: string; timed: TimedTurn })[] => {
        const next = story.turns[timed.turn.number]?.start ?? Infinity;
        const started = (each: Session) =>
          lifetime(each).start >= Math.floor(timed.start) && lifetime(each).start < next;
        const steps = isOpen(timed) ? stepsOf(timed, subagents.filter(started)) : [];
        return [{ key: String(timed.turn.number), timed }, ...steps.filter((step) => !range || overlaps(step, range))];
      }),
    [turns, chosen, inFocus, subagents.map((each) => each.last_activity_at).join()],
  );
  const placed = ({ start, end }: Span) => ({ start: scale.placeOf(start), end: scale.placeOf(end) });
  const longest = useMemo(
    () => turns.map(placed).reduce((most, each) => Math.max(most, each.end - each.start), 0),
    [turns],
  );
  const shareOf = (timed: TimedTurn): Span => {
    const { start, end } = placed(timed);
    const all = placed({ start: turns[0]!.start, end: turns.at(-1)!.end });
    if (turns.length > CASCADE_UP_TO_TURNS) return { start: 0, end: (end - start) / longest };
    const whole = all.end - all.start;
    return { start: (start - all.start) / whole, end: (end - all.start) / whole };
  };
  const scroll = useMemo((): Scroll | null => (inFocus ? { key: String(inFocus), to: "nearest" } : null), [inFocus]);

  return (
    <section class="waterfall" aria-label="Where the time went">
      <h2>Where the time went{range && <span class="muted"> in the range</span>}</h2>
      <Summary totals={totals} />
      <Windowed class="turns" label="Turns" rows={rows} estimatedHeight={ROW_PX} scroll={scroll}>
        {(row) => (
          <li key={row.key}>
            {"phase" in row ? (
              <StepRow step={row} reading={reading} />
            ) : (
              <TurnRow
                {...{ story, share: shareOf(row.timed), timed: row.timed, open: isOpen(row.timed) }}
                toggle={() => setChosen({ ...chosen, [row.timed.turn.number]: !isOpen(row.timed) })}
              />
            )}
          </li>
        )}
      </Windowed>
    </section>
  );
}
