// A stacked chart of cost. Its legend gives the figures of the bar that is pointed at or in focus.

import { useState } from "preact/hooks";
import type { UsageOverview } from "../api/rows";
import { compact, dollars } from "../common/format";
import { Link } from "../common/router";
import { pathToDays, type Label } from "./address";
import { costOf, SeriesMark, shortNames, sumOf } from "./figures";
import { daysOf, longLabel, periodsOf, shortLabel, type Period, type Range } from "./ranges";

const MOST_LINES = 5;
const MOST_LABELS = 8;
const LEAST_STEP = 0.01;

const axisLabel = (amount: number) => (Number.isInteger(amount) ? `$${compact(amount)}` : dollars(amount));

/** Round amounts from zero up to at least `most`. */
function gridLines(most: number): number[] {
  const least = Math.max(LEAST_STEP, (most || 1) / MOST_LINES);
  const unit = 10 ** Math.floor(Math.log10(least));
  const step = unit * [1, 2, 5, 10].find((each) => each * unit >= least)!;
  return Array.from({ length: Math.ceil((most || 1) / step) + 1 }, (_, index) => index * step);
}

function moveFocus(event: KeyboardEvent): void {
  const bars = [...(event.currentTarget as Element).querySelectorAll<HTMLElement>(".bar")];
  const at = bars.indexOf(event.target as HTMLElement);
  const to = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: bars.length - 1 }[event.key];
  if (to === undefined || event.altKey || event.metaKey) return;
  event.preventDefault();
  bars[to]?.focus();
}

interface Props {
  sums: UsageOverview;
  period: Period;
  label: Label;
  range: Range;
  query: URLSearchParams;
}

export function Chart({ sums: { series, bars }, period, label, range, query }: Props) {
  const [pointed, setPointed] = useState<string | null>(null);
  const byPeriod = new Map(bars.map((bar) => [bar.period, bar]));
  const periods = periodsOf(period, range, [...byPeriod.keys()]);
  const lines = gridLines(Math.max(...bars.map((bar) => bar.cost_usd ?? 0)));
  const height = (amount: number) => `${(100 * amount) / lines.at(-1)!}%`;
  const chosen = byPeriod.get(pointed ?? "");
  const read = chosen ? [chosen] : bars;
  const names = series.map(shortNames(label, series));
  if (bars.some((bar) => bar.parts.at(-1))) names.push("all others");
  const labelEvery = Math.ceil(periods.length / MOST_LABELS);

  const drawn = (name: string) => {
    const bar = byPeriod.get(name);
    if (!bar) return null;
    const shared = {
      class: `bar${bar === chosen ? " pointed" : ""}`,
      "aria-label": `${longLabel(period, name)}: ${costOf(bar)}`,
      tabIndex: bar === (chosen ?? bars.at(-1)) ? 0 : -1,
      onPointerEnter: () => setPointed(name),
      onFocus: () => setPointed(name),
      onBlur: () => setPointed(null),
      children: [
        ...bar.parts.map(
          (part, place) =>
            part > 0 && <i class={`series-${place < series.length ? place : -1}`} style={{ height: height(part) }} />,
        ),
        bar.unpriced_responses > 0 && <i class="unpriced" />,
      ],
    };
    if (period === "hour") return <span role="img" {...shared} />;
    return <Link href={pathToDays(query, daysOf(period, name), range)} {...shared} />;
  };

  return (
    <figure class="cost-chart" aria-label={`Cost of each ${period}, by ${label}`}>
      <div class="bars-frame">
        {lines.map((amount) => (
          <span class="grid-line" style={{ bottom: height(amount) }} data-amount={axisLabel(amount)} />
        ))}
        <div class="bars" onKeyDown={moveFocus} onMouseLeave={() => setPointed(null)}>
          {periods.map((name, at) => (
            <div
              key={name}
              class={at % (2 * labelEvery) ? "minor" : ""}
              data-label={at % labelEvery ? undefined : shortLabel(period, name)}
            >
              {drawn(name)}
            </div>
          ))}
        </div>
      </div>
      <figcaption>
        <p>
          <span>{chosen ? longLabel(period, chosen.period) : "Total"}</span>
          <strong>{costOf(sumOf(read))}</strong>
        </p>
        <ul>
          {names.map((name, place) => {
            const amount = read.reduce((sum, bar) => sum + bar.parts[place]!, 0);
            return (
              <li class={amount ? "" : "muted"}>
                <SeriesMark place={place < series.length ? place : -1} />
                <span title={name}>{name}</span>
                {amount ? dollars(amount) : "–"}
              </li>
            );
          })}
          {bars.some((bar) => bar.unpriced_responses) && (
            <li class="muted">
              <span class="series-mark unpriced" aria-hidden="true" />
              <span>some have no price</span>
            </li>
          )}
        </ul>
      </figcaption>
    </figure>
  );
}
