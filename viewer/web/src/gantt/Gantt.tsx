// Who was doing what, when: a row for each agent, and a bar for each state that its sessions went through.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { STATES, type Session } from "../api/rows";
import { plural } from "../common/format";
import { Problem } from "../common/parts";
import { usePerSession } from "../api/perSession";
import { Link, momentPath, setQuery } from "../common/router";
import { covering, overlaps, type Span } from "../common/span";
import { bounds } from "../timeline/selection";
import { agentRows, barsOf, describe, extent, HOUR_MS, iso, padded, place } from "./layout";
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
const DEFAULT_SPAN = "24h";

/** `chosen` is a key of `SPANS`, which counts back from the end of `all`, or two times joined by `_`. */
function viewOf(chosen: string, all: Span): Span {
  const [start = NaN, end = NaN] = chosen.split("_").map(Date.parse);
  const span = SPANS[Object.hasOwn(SPANS, chosen) ? chosen : DEFAULT_SPAN]!;
  return padded(start < end ? { start, end } : { start: Math.max(all.start, all.end - span), end: all.end });
}

function Zoom({ chosen, range }: { chosen: string; range: Span | null }) {
  return (
    <div class="zoom" role="group" aria-label="Time shown">
      {range && (
        <button type="button" onClick={() => setQuery({ view: `${iso(range.start)}_${iso(range.end)}` })}>
          Zoom to range
        </button>
      )}
      {Object.keys(SPANS).map((span) => (
        <button
          type="button"
          key={span}
          aria-pressed={span === chosen}
          onClick={() => setQuery({ view: span === DEFAULT_SPAN ? "" : span })}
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
      {!rows.length && <p class="muted vacant">No session was open at this time.</p>}
    </div>
  );
}

export function Gantt({ sessions, query, now }: { sessions: Session[]; query: URLSearchParams; now: number }) {
  const ruler = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(1000);
  const [everyRow, setEveryRow] = useState(false);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(Math.max(1, entry!.contentRect.width)));
    observer.observe(ruler.current!);
    return () => observer.disconnect();
  }, []);

  const keys = new Set(sessions.map(({ key }) => key));
  const charted = sessions.filter((each) => each.relation !== "subagent" || !keys.has(each.parent_key ?? ""));
  const all = charted.length ? covering(charted.map((each) => extent(each, now))) : { start: now - HOUR_MS, end: now };
  const chosen = query.get("view") ?? DEFAULT_SPAN;
  const view = viewOf(chosen, all);
  const inView = charted.filter((each) => overlaps(extent(each, now), view));
  const agents = agentRows(inView, now);
  const listed = everyRow ? agents : agents.slice(0, FIRST_ROWS);
  const drawn = listed.flatMap((row) => row.lanes.flat());
  const history = usePerSession("states", drawn);
  const { since, until } = bounds(query, now);
  const range = since || until ? { start: since || all.start, end: until || now } : null;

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
  }, [history.version, drawn.map(({ key }) => key).join(), width, ...times]);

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
        <Zoom chosen={chosen} range={range} />
      </header>
      <Problem message={history.error} />
      <Plot {...{ view, range, lanes, ruler, width, now }}>{bars}</Plot>
      {agents.length > FIRST_ROWS && (
        <button type="button" class="more" onClick={() => setEveryRow(!everyRow)}>
          {everyRow ? "Show fewer agents" : `Show ${plural(agents.length - FIRST_ROWS, "more agent")}`}
        </button>
      )}
    </section>
  );
}
