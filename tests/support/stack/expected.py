"""What each panel must show, worked out from the collector's store, and from one real scrape for Pipeline's graphs.

A number is a float, a table is a list of rows without their empty cells, a graph holds each series' values by time,
and a log panel is a list of lines.
"""

import math
import statistics
from collections import Counter, defaultdict
from functools import partial
from itertools import pairwise
from urllib.parse import quote

from agenttrail.events import FAILURES
from agenttrail.times import parse_time
from support.stack.scrapes import INCIDENT, SCRAPE_S, SILENT_S

LEAST_URGENT_FIRST = ("ended", "idle", "working", "waiting", "stalled", "looping", "lost", "failed")
_SHOWN_FOR_S = {"ended": 0, "failed": 1800, "lost": 1800}  # Any other state is shown for as long as it lasts.
_NOW_S = 180
_MARGIN_MS = 60_000
_TOKENS = {
    "Input": "input_tokens",
    "Output": "output_tokens",
    "Cache read": "cache_read_tokens",
    "Cache write": "cache_write_tokens",
}
_OUTCOMES = ("ok", "denied or cancelled", "error")


def _sum(events, *fields):
    return sum(each[field] or 0 for each in events for field in fields)


def _count(events, kind, statuses=None):
    return sum(each["kind"] == kind and (not statuses or each["status"] in statuses) for each in events)


def _context(event):
    return _sum([event], "input_tokens", "cache_read_tokens", "cache_write_tokens") if event["kind"] == "usage" else 0


def _grouped(events, field):
    groups = defaultdict(list)
    for each in events:
        groups[each[field] or "unknown"].append(each)
    return groups


def _filled(row):
    return {title: cell for title, cell in row.items() if cell}


def _event_and_tool(event):
    return " ".join(filter(None, (event["kind"], event["tool"])))


class StoreContents:
    """All that the store held at `now`, with times in seconds. `oldest` is where Loki's lookback ends."""

    def __init__(self, queries, now, oldest):
        self.now, self.oldest, self.retention_s = now, oldest, queries.retention_s
        self.rows = {row["session_id"]: row for row in queries.sessions()}
        self.phases = {name: queries.history(*queries.find(row["key"])) for name, row in self.rows.items()}
        self.events = [
            row | {"ts": parse_time(row["ts"]), "project": self.rows[row["session_id"]]["project"]}
            for _, row in queries.events()
            if oldest <= parse_time(row["ts"]) <= now
        ]


class Expected:
    """For one view that ends at the store's `now`. `fleet` has the terminal lines and recounts that were sent."""

    def __init__(self, store, scrapes, fleet, view, step):
        self._store, self._scrapes, self._step = store, scrapes, step
        self._lines, self._recounts = fleet.lines, fleet.recounts
        self._start, self._end, self._chosen = view
        self._first_step = self._start - self._start % self._step
        self._sessions = [name for name, row in store.rows.items() if parse_time(row["started_at"]) <= store.now]

    def _events(self, sessions=None, start=None):
        start, sessions = start or self._start, sessions or self._sessions
        return [each for each in self._store.events if each["ts"] > start and each["session_id"] in sessions]

    def _step_of(self, ts):
        return (math.ceil(ts / self._step) - 1) * self._step

    def _events_by_step(self, sessions=None):
        """Yield each event after the start of its step. The first step may begin before the time range."""
        for each in self._events(sessions, self._first_step):
            yield self._step_of(each["ts"]), each

    def _last_seen(self, name):
        """Return when the session's state was last news: when it began, or at a whole minute while it is shown."""
        phase, now = self._store.phases[name][-1], self._store.now
        until = min(now, phase.since + _SHOWN_FOR_S.get(phase.state, math.inf) - 0.001)
        return max(phase.since, until // 60 * 60)

    def _link(self, name, has_state=True):
        row, phase = self._store.rows[name], self._store.phases[name][-1]
        start = round(parse_time(row["started_at"]) * 1000) - _MARGIN_MS
        end = round(phase.since * 1000) + _MARGIN_MS if has_state and phase.state in _SHOWN_FOR_S else "now"
        return f"/d/agenttrail-session?var-session={quote(name, safe='*')}&from={start}&to={end}"

    def _identity(self, name, has_state=True):
        row = self._store.rows[name]
        return {
            "Agent": row["agent"],
            "Harness": row["harness"],
            "Repository": row["repository"],
            "Branch": row["branch"],
            "Ticket": (row["ticket"] or "").replace("`", "'"),
            "Title": has_state and row["title"],
            "State": has_state and row["state"],
            "Viewer": row["key"],
            "links": {self._link(name, has_state), f"http://127.0.0.1:14318/sessions/{row['key']}"},
        }

    # Fleet

    def _current(self):
        return [name for name in self._sessions if self._last_seen(name) > self._end - _NOW_S]

    def in_state(self, state):
        rows = (self._store.rows[name] for name in self._current())
        return sum(row["state"] == state and row["relation"] != "subagent" for row in rows)

    def now(self):
        return [
            _filled(self._identity(name) | {"Why": self._store.rows[name]["state_reason"]})
            | {
                "For": round(self._last_seen(name) - self._store.phases[name][-1].since),
                "As of": self._last_seen(name) * 1000,
            }
            for name in self._current()
        ]

    def recent_errors(self):
        failed, rows = [each for each in self._events() if each["status"] == "error"], {}

        def is_explained(event, kinds, *same):
            return any(each["kind"] in kinds and all(each[key] == event[key] for key in same) for each in failed)

        for each in failed:
            name, kind = each["session_id"], each["kind"]
            if (
                kind in ("error", "tool_result")
                or (kind == "turn_end" and not is_explained(each, ["error"], "session_id", "turn_id"))
                or (kind == "session_end" and not is_explained(each, ["error", "turn_end"], "session_id"))
            ):
                cells = {"Agent": each["agent"], "Harness": each["harness"], "Event": kind, "Tool": each["tool"]}
                cells |= {"Detail": each["detail"], "When": each["ts"] * 1000, "links": {self._link(name)}}
                rows[name, kind, each["tool"], each["detail"]] = cells
        return [*map(_filled, rows.values())]

    def activity(self):
        events = (each for each in self._events(start=self._start - 0.001) if each["kind"] not in ("usage", "state"))
        return [f"{each['agent']} | {_event_and_tool(each)} | {each['detail']}" for each in events]

    # Timeline and Session

    def _states(self, name, drawn):
        """Return the most urgent state of each step. Beyond the steps that must show one, any that does is checked."""
        phases, step, now = self._store.phases[name], self._step, self._store.now
        ends = [*(each.since for each in phases[1:]), math.inf]
        steps = set(drawn)
        for phase, end in zip(phases, ends, strict=True):
            until = min(end, now, phase.since + max(_SHOWN_FOR_S.get(phase.state, math.inf) - 60, step))
            since = max(phase.since, self._first_step, self._store.oldest)
            if since < until and (phase.state != "ended" or phase.since == since):
                steps |= set(range(int(since // step * step), math.ceil(until), step))
        held = [(phase, end) for phase, end in zip(phases, ends, strict=True) if end > self._store.oldest]
        return {
            at: max(
                (phase.state for phase, end in held if phase.since <= at + step and end > at),
                key=LEAST_URGENT_FIRST.index,
                default=None,
            )
            for at in steps
        }

    def swimlanes(self, drawn):
        rows = (self._store.rows[name] for name in self._sessions)
        lanes = {f"{row['agent']} · {row['harness']} · {row['session_id']}": row["session_id"] for row in rows}
        return {lane: self._states(name, drawn.get(lane, ())) for lane, name in lanes.items()}

    def state(self, drawn):
        return {"state": self._states(*self._chosen["session"], drawn.get("state", ()))}

    def lanes(self):
        marks = defaultdict(dict)
        for at, each in self._events_by_step(self._chosen["session"]):
            if each["kind"] != "state":
                outcome = _OUTCOMES[(each["status"] in FAILURES) + (each["status"] == "error")]
                marks[each["lane"]][at] = max(outcome, marks[each["lane"]].get(at, "ok"), key=_OUTCOMES.index)
        return marks

    def context(self):
        graph = defaultdict(dict)
        for at, each in self._events_by_step(self._chosen["session"]):
            for name, value in {"in use": _context(each), "window": each["data"].get("context_window")}.items():
                if value:
                    graph[name][at] = max(value, graph[name].get(at, 0))
        return graph

    def sessions(self, only_chosen=False):
        rows = []
        for name in self._chosen["session"] if only_chosen else self._sessions:
            events, has_state = self._events([name]), self._last_seen(name) > self._start
            if events or has_state:
                cells = {
                    "Started": has_state and parse_time(self._store.rows[name]["started_at"]) * 1000,
                    "Last seen": (self._last_seen(name) if has_state else events[-1]["ts"]) * 1000,
                    "Tool calls": _count(events, "tool_call"),
                    "Tool errors": _count(events, "tool_result", FAILURES),
                    "Errors": _count(events, "error"),
                    "Tokens": _sum(events, *_TOKENS.values()),
                    "Context": next(filter(None, map(_context, reversed(events))), None),
                    "Cost": _sum(events, "cost_usd"),
                }
                rows.append(self._identity(name, has_state) | cells)
        return [*map(_filled, rows)]

    def transcript(self):
        events = self._events(self._chosen["session"], self._start - 0.001)
        shown = (each for each in events if each["kind"] not in ("usage", "state"))
        return [f"{_event_and_tool(each)} | {each['body'] or each['detail'] or each['kind']}" for each in shown]

    def trace(self):
        """Return the ids of the tool results and responses of the chosen session's family, whatever the range."""
        (root,) = (self._store.rows[name]["root_key"] for name in self._chosen["session"])
        family = [name for name, row in self._store.rows.items() if row["root_key"] == root]
        return {each["id"] for each in self._events(family, 1) if each["kind"] in ("tool_result", "usage")}

    def terminal(self):
        recordings = [self._store.rows[name]["recording_id"] for name in self._chosen["session"]]
        return [each.text for each in self._lines if each.recording in recordings]

    def tail(self):
        agents = {row["recording_id"]: row["agent"] for row in self._store.rows.values()}
        return [f"{agents.get(each.recording, each.recording)} | {each.text}" for each in self._lines]

    # Cost and tools

    def total(self, field):
        return _sum(self._events(), field)

    def over_time(self, by, *fields):
        sums = defaultdict(Counter)
        for at, each in self._events_by_step():
            if amount := _sum([each], *fields):
                sums[each[by] or "unknown"][at] += amount
        return sums

    def spent_by(self, title, field):
        groups = _grouped((each for each in self._events() if each["kind"] == "usage"), field)
        columns = {"Cost": "cost_usd", **_TOKENS}
        return [
            {title: name} | {column: _sum(events, each) for column, each in columns.items()}
            for name, events in groups.items()
        ]

    def slowest_tools(self):
        rows = []
        for name, events in _grouped(
            (each for each in self._events() if each["kind"] == "tool_result"), "tool"
        ).items():
            times = [each["duration_s"] for each in events]
            slow = statistics.quantiles(times, n=20, method="inclusive")[-1] if times[1:] else times[0]
            cells = {"Median": statistics.median(times), "95th percentile": slow, "Longest": max(times)}
            rows.append({"Tool": name, **cells, "In all": sum(times)})
        return rows

    def failing_tools(self):
        return [
            {"Tool": name, "Failed": failed, "Calls": _count(events, "tool_call"), "Finished": finished}
            | {"Failure rate": failed / finished}
            for name, events in _grouped(self._events(), "tool").items()
            for failed, finished in [(_count(events, "tool_result", ["error"]), _count(events, "tool_result"))]
            if failed
        ]

    # Pipeline

    def retention(self):
        return self._store.retention_s

    def oldest_session(self):
        return self._end - min(parse_time(row["started_at"]) for row in self._store.rows.values())

    def _roots(self):
        return [row for row in self._store.rows.values() if row["relation"] != "subagent"]

    def sessions_kept(self):
        return len(self._roots())

    def store_size(self):
        return self._scrapes.totals("agenttrail_store_bytes")[""]

    def _steady(self, values, in_incident=None):
        """Return a graph of these values. A point covers the step before it, and one step holds the incident."""
        full_from, step = self._scrapes.full_from, self._step
        times = range(max(self._first_step, full_from), self._end + 1, step)
        graph = {name: dict.fromkeys(times, value) for name, value in values.items()}
        if in_incident and full_from in times and self._scrapes.incident_at > full_from - step:
            for name, value in values.items():
                graph[name][full_from] = in_incident(value)
        return graph

    def gauge(self, name, *by):
        return self._steady(self._scrapes.totals(name, *by), lambda value: value + INCIDENT)

    def rate(self, name, by, suffix=""):
        return self._steady({key + suffix: value / SCRAPE_S for key, value in self._scrapes.totals(name, by).items()})

    def services(self):
        return self._steady(dict.fromkeys(("agenttrail", "loki", "tempo"), 1), lambda value: 0)

    def silence(self):
        return self._steady({"laptop": SILENT_S}, lambda value: value + INCIDENT)

    def ingest_lag(self):
        counts = self._scrapes.totals("agenttrail_ingest_lag_seconds_bucket", "le")
        buckets = [(0, 0), *sorted((float(bound), count) for bound, count in counts.items())]

        def quantile(share):
            rank = share * counts["+Inf"]
            (low, below), (high, within) = next(pair for pair in pairwise(buckets) if pair[1][1] >= rank)
            return low if high == math.inf else low + (high - low) * (rank - below) / (within - below)

        return self._steady({"median": quantile(0.5), "99th percentile": quantile(0.99)})

    def sessions_by_state(self):
        return self._steady(dict.fromkeys(LEAST_URGENT_FIRST, 0) | Counter(row["state"] for row in self._roots()))

    def held_by_loki(self):
        """A recount changes an event in the store, and is a further entry in Loki."""
        recounts, lines = (Counter(self._step_of(each.ts) for each in sent) for sent in (self._recounts, self._lines))
        return {"events": Counter(at for at, _ in self._events_by_step()) + recounts, "terminal lines": lines}

    def by_panel(self, drawn):
        """Return a function for each panel. `drawn` is what the panel showed."""
        return {
            **{f"fleet: {each.capitalize()}": partial(self.in_state, each) for each in LEAST_URGENT_FIRST[1:]},
            "fleet: Now": self.now,
            "fleet: Recent errors": self.recent_errors,
            "fleet: Activity": self.activity,
            "timeline: Sessions over time": partial(self.swimlanes, drawn),
            "timeline: Sessions": self.sessions,
            "session: Session": partial(self.sessions, only_chosen=True),
            "session: State": partial(self.state, drawn),
            "session: Lanes": self.lanes,
            "session: Context": self.context,
            "session: Transcript": self.transcript,
            "session: Terminal": self.terminal,
            "session: Other sessions": self.sessions,
            "tail: Terminals": self.tail,
            "cost: Cost": partial(self.total, "cost_usd"),
            **{f"cost: {title} tokens": partial(self.total, field) for title, field in _TOKENS.items()},
            "cost: Cost over time": partial(self.over_time, "harness", "cost_usd"),
            "cost: Tokens over time": partial(self.over_time, "model", *_TOKENS.values()),
            **{
                f"cost: By {each}": partial(self.spent_by, each.title(), each)
                for each in ("model", "harness", "repository", "project")
            },
            "cost: Slowest tools": self.slowest_tools,
            "cost: Most failing tools": self.failing_tools,
            "cost: Sessions by cost": self.sessions,
            "pipeline: Retention": self.retention,
            "pipeline: Oldest session": self.oldest_session,
            "pipeline: Sessions kept": self.sessions_kept,
            "pipeline: Store size": self.store_size,
            "pipeline: Events received": partial(self.rate, "agenttrail_events_total", "harness"),
            "pipeline: Ingest lag": self.ingest_lag,
            "pipeline: Export lag": partial(self.gauge, "agenttrail_export_lag_seconds", "exporter"),
            "pipeline: Export backlog": partial(self.gauge, "agenttrail_export_backlog_records", "exporter"),
            "pipeline: Exports": lambda: (
                self.rate("agenttrail_export_sent_total", "exporter", " sent")
                | self.rate("agenttrail_export_failures_total", "exporter", " failed")
            ),
            "pipeline: Services": self.services,
            "pipeline: Shipper silence": self.silence,
            "pipeline: Shipper backlog": partial(self.gauge, "agenttrail_shipper_backlog_bytes", "host"),
            "pipeline: Skipped by shippers": partial(self.gauge, "agenttrail_shipper_skipped_records", "host"),
            "pipeline: Dropped by agenttrail": lambda: (
                self.gauge("agenttrail_dropped_total", "reason")
                | self.gauge("agenttrail_export_dropped_total", "exporter", "reason")
            ),
            "pipeline: Discarded by Loki": partial(self.gauge, "loki_discarded_samples_total", "reason"),
            "pipeline: Discarded by Tempo": partial(self.gauge, "tempo_discarded_spans_total", "reason"),
            "pipeline: Held by Loki": self.held_by_loki,
            "pipeline: Sessions in the store": self.sessions_by_state,
        }
