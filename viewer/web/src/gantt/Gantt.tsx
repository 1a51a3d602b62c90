// Who was doing what, when: a row for each agent, and a bar for each state that its sessions went through.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { STATES, type Session } from "../api/rows";
import { plural } from "../common/format";
import { Problem } from "../common/parts";
import { usePerSession } from "../api/perSession";
import { useKept } from "../common/place";
import { groupingIn, groupNames } from "../common/rows/places";
import { Link, momentPath, setQuery } from "../common/router";
import { covering, overlaps, type Span } from "../common/span";
import { bounds } from "../timeline/filtering";
import { agentRows, barsOf, describe, extent, fitted, HOUR_MS, iso, padded, place } from "./layout";
import type { Bar } from "./layout";
import { Plot } from "./Plot";

const FIRST_ROWS = 10;
const NARROWEST_PX = 3;
const SPANS: Record<string, number> = {
  "15m": HOUR_MS / 4,
  "1h": HOUR_MS,
  "6h": 6 * HOUR_MS,
  "24h": 24 * HOUR_MS,
  all: Infinity,
};
const FIT = "fit";

/** `chosen` is a key of `SPANS`, which counts back from the end of `all`, or two times joined by `_`. */
function viewOf(chosen: string, all: Span): Span | null {
  if (Object.hasOwn(SPANS, chosen)) return { start: Math.max(all.start, all.end - SPANS[chosen]!), end: all.end };
  const [start = NaN, end = NaN] = chosen.split("_").map(Date.parse);
  return start < end ? { start, end } : null;
}

/** Reach back to the start of the range too, or the table would list sessions that the chart leaves out. */
function fitWith(range: Span | null, fit: Span, all: Span): Span {
  return range ? { start: Math.max(all.start, Math.min(fit.start, range.start)), end: fit.end } : fit;
}

function Zoom({ chosen, range }: { chosen: string; range: Span | null }) {
  return (
    <div class="zoom" role="group" aria-label="Time shown">
      {range && (
        <button type="button" onClick={() => setQuery({ view: `${iso(range.start)}_${iso(range.end)}` })}>
          Zoom to range
        </button>
      )}
      {[FIT, ...Object.keys(SPANS)].map((span) => (
        <button
          type="button"
          key={span}
          aria-pressed={span === chosen}
          onClick={() => setQuery({ view: span === FIT ? "" : span })}
        >
          {span}
        </button>
      ))}
    </div>
  );
}

function Rows({ rows, view }: { rows: { agent: string; lanes: Bar[][] }[]; view: Span }) {
  const lanes = rows.flatMap((row) => row.lanes);
  const first = lanes.find((lane) => lane.length)?.[0]; // Tab stops only here. Arrow keys reach the other bars.
  return (
    <div style={{ "--lanes": lanes.length }}>
      {rows.map(({ agent, lanes }) => (
        <div class="agent" key={agent} role="group" aria-label={agent}>
          <bdi title={agent}>{agent}</bdi>
          <div>
            {lanes.map((lane) => (
              <div class="track">
                {lane.map((bar) => (
                  <Link
                    key={bar.id}
                    id={bar.id}
                    class={`bar ${bar.change.state}`}
                    style={place(bar, view)}
                    href={momentPath(bar.session.key, iso(bar.start))}
                    aria-label={describe(bar)}
                    tabIndex={bar === first ? 0 : -1}
                    draggable={false}
                  />
                ))}
              </div>
            ))}
          </div>
        </div>
      ))}
    </div>
  );
}

interface Props {
  sessions: Session[];
  query: URLSearchParams;
  now: number;
  ifEmpty?: string;
}

export function Gantt({ sessions, query, now, ifEmpty = "No session was open at this time." }: Props) {
  const ruler = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(1000);
  const [everyRow, setEveryRow] = useKept("everyAgent", false);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(Math.max(1, entry!.contentRect.width)));
    observer.observe(ruler.current!);
    return () => observer.disconnect();
  }, []);

  const keys = new Set(sessions.map(({ key }) => key));
  const charted = sessions.filter((each) => each.relation !== "subagent" || !keys.has(each.parent_key ?? ""));
  const all = charted.length ? covering(charted.map((each) => extent(each, now))) : { start: now - HOUR_MS, end: now };
  const { since, until } = bounds(query, now);
  const asked = { start: since || all.start, end: until || now };
  const range = (since || until) && asked.start <= asked.end ? asked : null;
  const chosen = query.get("view") ?? FIT;
  const view = padded(viewOf(chosen, all) ?? fitWith(range, charted.length ? fitted(charted, now) : all, all));
  const inView = charted.filter((each) => overlaps(extent(each, now), view));
  const grouping = groupingIn(query);
  const agents = agentRows(inView, now, grouping ? groupNames(charted, grouping) : undefined);
  const listed = everyRow ? agents : agents.slice(0, FIRST_ROWS);
  const drawn = listed.flatMap((row) => row.lanes.flat());
  const history = usePerSession("states", drawn);
  const earlier = charted.filter((each) => extent(each, now).end < view.start).length;

  // There can be thousands of bars, so time alone draws them again only when they have moved by about a pixel.
  const pixel = (view.end - view.start) / width;
  const times = [now, view.start, view.end].map((time) => Math.floor(time / 2 ** Math.floor(Math.log2(pixel))));
  const { lanes, bars } = useMemo(() => {
    const draw = (session: Session) => barsOf(session, history.rowsOf(session), view, NARROWEST_PX * pixel, now);
    const rows = listed.map(({ agent, lanes }) => ({ agent, lanes: lanes.map((lane) => lane.flatMap(draw)) }));
    return {
      lanes: rows.flatMap((row) => row.lanes).filter((lane) => lane.length),
      bars: <Rows rows={rows} view={view} />,
    };
  }, [history.version, drawn.map(({ key }) => key).join(), grouping, width, ...times]);

  return (
    <section class="gantt" aria-label="States over time" aria-busy={!history.complete}>
      <header>
        <ul class="legend" aria-label="Legend">
          {STATES.map((state) => (
            <li>
              <span class={`bar ${state}`} /> {state}
            </li>
          ))}
        </ul>
        {earlier > 0 && (
          <button type="button" class="link" onClick={() => setQuery({ view: "all" })}>
            Show {plural(earlier, "earlier session")}
          </button>
        )}
        <Zoom chosen={chosen} range={range} />
      </header>
      <Problem message={history.error} />
      <Plot {...{ view, range, lanes, ruler, width, now }}>
        {bars}
        {!agents.length && <p class="muted vacant">{ifEmpty}</p>}
      </Plot>
      {agents.length > FIRST_ROWS && (
        <button type="button" class="more" onClick={() => setEveryRow(!everyRow)}>
          {everyRow
            ? `Show fewer ${grouping ? "rows" : "agents"}`
            : `Show ${plural(agents.length - FIRST_ROWS, grouping ? "more row" : "more agent")}`}
        </button>
      )}
    </section>
  );
}
