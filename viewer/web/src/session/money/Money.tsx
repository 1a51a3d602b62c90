// Where the money went: dollars by kind of token and by turn, the context's size, and the largest tool outputs.

import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { OutputRow, Session } from "../../api/rows";
import { compact, dollars, dollarsAtLeast, plural } from "../../common/format";
import { Problem } from "../../common/parts";
import { useKept } from "../../common/place";
import { Windowed } from "../../common/Windowed";
import type { Reading } from "../reading";
import { useDetails } from "../story/details";
import { withSubagents, type Family } from "../story/rows";
import { leadItem, openingOf, type Story } from "../story/story";
import { percentages } from "../time/segments";
import { ALL_KINDS, Bill, KINDS, linesOf, type Line } from "./bills";
import { ContextChart } from "./ContextChart";
import { callKey, useOutputs, useResponses, useSizes } from "./fetching";

const ROW_PX = 30;
const OUTPUTS_AT_FIRST = 3;
const NO_TURN = { outside: "Outside any turn", summed: "Logged only as a total" };
const SIZE_FORMAT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** The panel scrolls as one list, of which only the rows in view are drawn. */
interface Row {
  key: string;
  draw: () => ComponentChildren;
}

const amountOf = ({ cost, unpriced }: Bill) =>
  cost === null || (unpriced && !cost) ? "no price" : unpriced ? dollarsAtLeast(cost) : dollars(cost);
const kindsIn = (bill: Bill) => ALL_KINDS.filter((kind) => bill.byKind[kind] > 0);
const inWords = (bill: Bill) =>
  kindsIn(bill)
    .map((kind) => `${KINDS[kind]} ${dollars(bill.byKind[kind])}`)
    .join(", ");
const sizeOf = (bytes: number) =>
  bytes < 1000
    ? `${bytes} B`
    : bytes < 999_500
      ? `${SIZE_FORMAT.format(bytes / 1e3)} kB`
      : `${SIZE_FORMAT.format(bytes / 1e6)} MB`;

const Shares = ({ bill }: { bill: Bill }) =>
  kindsIn(bill).map((kind) => <i data-kind={kind} style={{ flexGrow: (1000 * bill.byKind[kind]) / bill.cost! }} />);

function Summary({ total, ofSubagents, unrecorded }: { total: Bill; ofSubagents: Bill | null; unrecorded: number }) {
  const kinds = ALL_KINDS.filter((kind) => total.byKind[kind] > 0 || kind in total.tokens);
  const percents = percentages(kinds.map((kind) => total.byKind[kind]));
  const unpriced = [...total.unpricedModels].map((model) => model ?? "a model that is not named").join(", ");
  return (
    <>
      {!!total.cost && (
        <div class="shares" aria-hidden="true">
          <Shares bill={total} />
        </div>
      )}
      <dl class="split">
        {kinds.map((kind, index) => (
          <div>
            <dt>
              <i data-kind={kind} /> {KINDS[kind]}
            </dt>
            <dd>
              {dollars(total.byKind[kind])} <span class="muted">{percents[index]}%</span>
            </dd>
            {kind in total.tokens && <dd class="tokens">{compact(total.tokens[kind]!)} tokens</dd>}
          </div>
        ))}
      </dl>
      {ofSubagents && <p class="aside">Subagents are included: {amountOf(ofSubagents)}.</p>}
      {total.unpriced > 0 && (
        <p class="aside">
          No price is known for <bdi>{unpriced}</bdi>, which leaves out {plural(total.unpriced, "response")}.
        </p>
      )}
      {unrecorded > 0 && <p class="aside">The cost of {plural(unrecorded, "subagent")} was not recorded.</p>}
      {total.isEstimated && <p class="aside">A cost that the harness reported is divided by the model's rates.</p>}
      {total.byKind.undivided > 0 && <p class="aside">A reported cost with no known rates cannot be divided.</p>}
    </>
  );
}

/** `share` is the length of its bar, as a fraction of the longest. */
function BarRow(props: {
  class: string;
  name: string | null;
  detail?: string | null;
  share: number;
  bill?: Bill;
  amount: string;
  go: () => void;
}) {
  return (
    <button type="button" class={props.class} onClick={props.go}>
      <span class="name" title={props.detail ?? undefined}>
        <b>{props.name}</b> <bdi>{props.detail}</bdi>
      </span>
      <span class="track" title={props.bill && inWords(props.bill)}>
        {props.share > 0 && (
          <span class="shares" style={{ width: `${100 * props.share}%` }}>
            {props.bill ? <Shares bill={props.bill} /> : <i class="size" />}
          </span>
        )}
      </span>
      <span class="took">{props.amount}</span>
    </button>
  );
}

const barOf = (bill: Bill, most: number) => ({ bill, share: (bill.cost ?? 0) / most, amount: amountOf(bill) });

function LineRow({ line, most, story, reading }: { line: Line; most: number; story: Story; reading: Reading }) {
  const { place, first } = line;
  const opening = typeof place === "string" ? undefined : openingOf(place);
  const item = opening && leadItem(opening);
  const event = useDetails(story.session, item ? [item] : [])(item);
  const name = typeof place === "string" ? NO_TURN[place] : `Turn ${place.number}`;
  const go = () =>
    opening
      ? reading.reveal(opening)
      : reading.seek({ session: first.session_key, event: first.event_id, at: first.at });
  return <BarRow class="paid" name={name} detail={event?.detail} go={go} {...barOf(line.bill, most)} />;
}

function lineRows(lines: Line[], story: Story, reading: Reading): Row[] {
  const most = lines.reduce((most, { bill }) => Math.max(most, bill.cost ?? 0), 0);
  const subagentRow = ([{ key, helper, title, started_at }, bill]: [Session, Bill]): Row => {
    const go = () => reading.seek({ session: key, at: Date.parse(started_at) });
    const name = helper ? "Helper" : "Subagent";
    return { key, draw: () => <BarRow class="step" name={name} detail={title} go={go} {...barOf(bill, most)} /> };
  };
  return lines.flatMap((line) => [
    { key: line.key, draw: () => <LineRow {...{ line, most, story, reading }} /> },
    ...[...line.subagents].map(subagentRow),
  ]);
}

function outputRows(outputs: OutputRow[], story: Story, reading: Reading): Row[] {
  return outputs.map((row) => ({
    key: callKey(row),
    draw: () => (
      <BarRow
        class="output"
        name={`${row.session_key === story.session ? "" : "Subagent: "}${row.tool ?? "Tool"}`}
        detail={row.detail}
        share={row.bytes / outputs[0]!.bytes}
        amount={sizeOf(row.bytes)}
        go={() => reading.seek({ session: row.session_key, event: row.event_id, at: Date.parse(row.ts) })}
      />
    ),
  }));
}

function heading(title: string, choice: false | { text: string; pressed: boolean; set: (to: boolean) => void }): Row {
  const draw = () => (
    <div class="heading">
      <h3>{title}</h3>
      {choice && (
        <button type="button" aria-pressed={choice.pressed} onClick={() => choice.set(!choice.pressed)}>
          {choice.text}
        </button>
      )}
    </div>
  );
  return { key: title, draw };
}

export function Money(props: { session: Session; story: Story; family: Family; reading: Reading }) {
  const { session, story, family, reading } = props;
  const { range } = reading;
  const fetched = useResponses(session.key);
  const context = useSizes(session.key);
  const largest = useOutputs(session.key, range);
  const [byCost, sortByCost] = useKept("costliest first", false);
  const [moreOutputs, showMoreOutputs] = useKept("more outputs", false);

  const all = fetched.data?.events;
  const isInRange = ({ at }: { at: number }) => !range || (at >= range.start && at <= range.end);
  const sizes = useMemo(() => context.data?.items.filter(isInRange) ?? [], [context.data, range]);
  const { responses, total, ofSubagents } = useMemo(() => {
    const responses = all?.filter(isInRange) ?? [];
    const theirs = responses.filter((each) => each.session_key !== session.key);
    return { responses, total: new Bill(responses), ofSubagents: theirs.length ? new Bill(theirs) : null };
  }, [all, range]);
  const lines = useMemo(() => linesOf(responses, story, family), [responses, story, family]);
  const sorted = byCost ? lines.toSorted((a, b) => (b.bill.cost ?? -1) - (a.bill.cost ?? -1)) : lines;
  const unrecorded = withSubagents(session, family).filter(
    (each) => each !== session && each.input_tokens === null && each.cost_usd === null,
  ).length;
  const outputs = largest.data?.items ?? [];

  const rows: Row[] = [];
  const nothing = <p class="aside">No tokens or cost were recorded{range && " in the range"}.</p>;
  if (all)
    rows.push({
      key: "kinds",
      draw: () => (lines.length ? <Summary {...{ total, ofSubagents, unrecorded }} /> : nothing),
    });
  if (all && sizes.length && story.items.length)
    rows.push({
      key: "context",
      draw: () => <ContextChart window={session.context_window} {...{ sizes, story, reading }} />,
    });
  if (all && outputs.length) {
    const more = { text: "Show more", pressed: moreOutputs, set: showMoreOutputs };
    rows.push(heading("Largest tool outputs", outputs.length > OUTPUTS_AT_FIRST && more));
    rows.push(...outputRows(moreOutputs ? outputs : outputs.slice(0, OUTPUTS_AT_FIRST), story, reading));
  }
  if (lines.length)
    rows.push(heading("By turn", lines.length > 1 && { text: "Costliest first", pressed: byCost, set: sortByCost }));

  return (
    <section class="waterfall money" aria-label="Where the money went" aria-busy={!all && !fetched.error}>
      <h2>
        <span>Where the money went{range && <span class="muted"> in the range</span>}</span>
        {lines.length > 0 && <span class="total">{amountOf(total)}</span>}
      </h2>
      <Problem message={fetched.error ?? context.error ?? largest.error} />
      <Windowed
        class="turns"
        label="Costs"
        rows={rows.concat(lineRows(sorted, story, reading))}
        estimatedHeight={ROW_PX}
        scroll={null}
      >
        {(row) => <li key={row.key}>{row.draw()}</li>}
      </Windowed>
    </section>
  );
}
