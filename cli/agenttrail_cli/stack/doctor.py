"""`doctor --stack`: send a probe session through a running stack, read it back through Grafana, and name what fails.

A check that depends on a failed one is skipped, so that each fault is named once.
"""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from statistics import median

from agenttrail.cleaning import printable
from agenttrail.errors import AgenttrailError
from agenttrail.events import TimelineEvent
from agenttrail.terminal import TerminalRecord
from agenttrail.times import format_duration
from agenttrail_cli.printing import plural
from agenttrail_cli.stack import provisioned
from agenttrail_cli.stack.grafana import DATA_SOURCES, Grafana, Row, step_s
from agenttrail_cli.stack.lifecycle import Stack, retry_for
from agenttrail_cli.stack.probe import SPANS, ProbeSession
from agenttrail_shippers.delivery.otlp_sink import OtlpSink

TARGET_S = 1  # From sending a line to finding it.
_TIMEOUT_S = 60
_TIMED_LINES = 5
_HISTORY_S = 3 * 86_400
_LONGEST_RANGE_S = 40 * 365 * 86_400  # Loki takes no time before 1970.
_SKEW_S = 600  # Queries reach this far beyond the session, since the stack's clock may not be ours.
_WHERE_TO_LOOK = "The Pipeline dashboard and the collector's log may say why."


class _Examination:
    """Each check returns a description of what it saw, or raises an error that says what is wrong."""

    def __init__(self, sink: OtlpSink, grafana: Grafana) -> None:
        self._sink, self._grafana = sink, grafana
        self.failed: set[str] = set()
        self._skipped: set[str] = set()
        self._live = self._old = ProbeSession(time.time())
        self._long_range_s = 0

    def _check(self, name: str, check: Callable[[], str | None], needs: Iterable[str] = ()) -> None:
        """Print the outcome. A check that returns None passes in silence, as each panel's does."""
        if (self.failed | self._skipped) & set(needs):
            self._skipped.add(name)
            return
        try:
            if seen := check():
                print(printable(f"ok    {name}: {seen}"), flush=True)
        except AgenttrailError as error:
            self._fail(name, str(error))
        except (LookupError, TypeError, AttributeError) as error:
            self._fail(name, f"Grafana's answer has an unknown shape ({error!r}).")

    def _fail(self, name: str, reason: str) -> None:
        self.failed.add(name)
        print(printable(f"FAIL  {name}: {' '.join(reason.split())[:500]}"), flush=True)

    def run(self) -> None:
        self._check("Collector", self._send_sessions)
        try:
            self._check("Grafana", self._sign_in)
            for uid in DATA_SOURCES:
                self._check(uid.title(), partial(self._source, uid), ["Grafana"])
            self._check("Events", partial(self._events, self._live), ["Collector", "Loki"])
            self._check("Old events", partial(self._events, self._old), ["Events"])
            self._check("Long totals", self._long_totals, ["Events"])
            self._check("Long graphs", self._long_graphs, ["Events"])
            self._check("Line to query", self._time_lines, ["Events"])
        finally:  # This runs on Ctrl-C too, since a session that is left open would look like a lost agent.
            with suppress(AgenttrailError):  # The first check has reported a collector that is down.
                self._sink.send([self._live.end(time.time())])
        self._check("Trace", partial(self._trace, self._live), ["Collector", "Tempo"])
        self._check("Old trace", partial(self._trace, self._old), ["Trace"])
        self._check("States", self._states, ["Events"])
        self._check("Metrics", self._metrics, ["Prometheus"])
        for uid in provisioned.dashboard_uids():
            self._check(f"Dashboard {uid}", partial(self._dashboard, uid), ["Grafana"])
        self._check("Alert rules", self._rules, ["Grafana"])
        problems = f"{plural(len(self.failed), 'check')} failed" if self.failed else "No problems found"
        print(f"\n{problems}{f', so {len(self._skipped)} more could not be made' if self._skipped else ''}.")

    def _send(self, events: list[TimelineEvent]) -> None:
        if refused := self._sink.send(events):
            raise AgenttrailError(f"It refused the marked session: {', '.join(refused)}. Are both clocks right?")

    def _send_sessions(self) -> str:
        retention_s = self._sink.store_info().retention_s
        age_s, self._long_range_s = min(_HISTORY_S, retention_s // 2), int(min(2 * retention_s, _LONGEST_RANGE_S))
        self._old = old = ProbeSession(time.time() - age_s)
        self._send([*old.events, old.event("session_end", old.events[-1].ts), *self._live.events, self._live.link()])
        return f"{self._sink.address} took the session {self._live.id}, and one from {format_duration(age_s)} ago"

    def _sign_in(self) -> str:
        self._grafana.get("/api/search?limit=1")
        return f"{self._grafana.url} took the login"

    def _source(self, uid: str) -> str:
        self._grafana.check_source(uid)
        return "Grafana reaches it"

    def _logs(self, probe: ProbeSession, kind: str, text: str = "") -> list[Row]:
        expression = probe.selector(kind) + (f' |= "{text}"' if text else "")
        end = time.time() if probe is self._live else probe.start
        return self._grafana.logs(expression, probe.start - _SKEW_S, end + _SKEW_S)

    def _await(self, what: str, missing: Callable[[], Iterable[str]], pause_s: float = 0.25) -> None:
        def attempt() -> None:
            if lacking := sorted(missing()):
                raise AgenttrailError(f"{what} {', '.join(lacking)} after {_TIMEOUT_S} s. {_WHERE_TO_LOOK}")

        retry_for(attempt, _TIMEOUT_S, pause_s)

    def _events(self, probe: ProbeSession) -> str:
        def missing() -> set[str]:
            found = {row["labels"].get("event") for row in self._logs(probe, "event")}
            return {event.kind for event in probe.events if event.kind not in found}

        self._await("Loki has no", missing)
        return f"Loki has all {len(probe.events)}"

    def _count(self, window_s: int) -> str:
        return f"sum(count_over_time({self._live.selector('event')} [{window_s}s]))"

    def _over_long_range(self, ask: Callable[[], list[Row]], setting: str, value: str) -> str:
        """Loki refuses a whole query if it splits off a piece that is wholly past its lookback."""
        span = format_duration(self._long_range_s)
        try:
            rows = ask()
        except AgenttrailError as error:
            raise AgenttrailError(
                f"A query of {span} failed. In Loki's limits_config, set {setting} to {value}. The answer was: {error}"
            ) from None
        if not rows:
            raise AgenttrailError(f"A query of {span} counted none of the events that Loki has.")
        return f"Loki answers a query of {span}, which reaches past the retention"

    def _long_totals(self) -> str:
        ask = partial(self._grafana.total, self._count(self._long_range_s), time.time())
        return self._over_long_range(ask, "split_instant_metric_queries_by_interval", "0s")

    def _long_graphs(self) -> str:
        end = time.time()
        ask = partial(self._grafana.logs, self._count(step_s(self._long_range_s)), end - self._long_range_s, end)
        return self._over_long_range(ask, "split_queries_by_interval", "876000h")

    def _states(self) -> str:
        self._await("Loki has no", lambda: [] if self._logs(self._live, "state") else ["state"])
        return "Loki has the session's"

    def _time_line(self, number: int, has_text: bool) -> float:
        live, text, started = self._live, f"Timed line {number}.", time.monotonic()
        if has_text:
            self._sink.send_terminal([TerminalRecord(live.id, number, time.time(), "terminal_line", text)])
        else:
            self._send([live.event("plan", time.time())])

        def missing() -> list[str]:
            if has_text:
                return [] if self._logs(live, "terminal", text) else ["terminal line"]
            plans = [row for row in self._logs(live, "event") if row["labels"].get("event") == "plan"]
            return [] if len(plans) >= number else ["timed event"]

        self._await("Loki has no", missing, pause_s=0.02)
        return time.monotonic() - started

    def _time_lines(self) -> str:
        """Time terminal lines, or events if the stack's collector exports no text."""
        has_text = bool(self._logs(self._live, "event", self._live.id))
        times = [self._time_line(number, has_text) for number in range(1, _TIMED_LINES + 1)]
        seen = (
            f"the median of {len(times)} was {median(times) * 1000:.0f} ms, and the slowest {max(times) * 1000:.0f} ms"
        )
        if median(times) > TARGET_S:
            raise AgenttrailError(f"Slower than {TARGET_S:g} s: {seen}. {_WHERE_TO_LOOK}")
        return seen

    def _trace(self, probe: ProbeSession) -> str:
        def missing() -> set[str]:
            return set(SPANS) - {row["operationName"].partition(" ")[0] for row in self._grafana.trace(probe.trace_id)}

        self._await("Tempo has no span", missing)
        return f"Tempo has its {len(SPANS)} kinds of span"

    def _metrics(self) -> str:
        def attempt() -> None:
            if down := self._grafana.series('up{job=~"agenttrail|loki|tempo"} == 0', time.time()):
                jobs = ", ".join(sorted({row["labels"]["job"] for row in down}))
                raise AgenttrailError(f"Prometheus cannot scrape {jobs}: it is down, or it refuses the scrape token.")
            if not self._grafana.series("agenttrail_retention_seconds", time.time()):
                raise AgenttrailError("Prometheus has none of the collector's metrics. Is it a scrape target?")

        retry_for(attempt, _TIMEOUT_S)
        return "Prometheus scrapes the collector"

    def _run_all(self, kind: str, query_sets: Iterable[provisioned.QuerySet]) -> str | None:
        with_data: list[bool] = []

        def run(query_set: provisioned.QuerySet) -> None:
            with_data.append(bool(self._grafana.query(query_set.queries, time.time() - query_set.range_s, time.time())))

        failures = len(self.failed)
        for query_set in query_sets:
            needs = ["Trace" if uid == "tempo" else uid.title() for uid in query_set.sources]
            self._check(f"{kind.title()} {query_set.name}", partial(run, query_set), needs)
        if len(self.failed) > failures or not with_data:
            return None
        return f"{plural(len(with_data), kind)} ran, {sum(with_data)} with data"

    def _dashboard(self, uid: str) -> str | None:
        dashboard = self._grafana.get(f"/api/dashboards/uid/{uid}")["dashboard"]
        return self._run_all("panel", provisioned.of_dashboard(dashboard, self._live))

    def _rules(self) -> str | None:
        ours = provisioned.rule_uids()
        rules = {rule["uid"]: rule for rule in self._grafana.get("/api/v1/provisioning/alert-rules")}
        seen = self._run_all("rule", (provisioned.of_rule(rules[uid]) for uid in ours if uid in rules))
        if lacking := [uid for uid in ours if uid not in rules or rules[uid].get("isPaused")]:
            raise AgenttrailError(f"Missing or paused: {', '.join(lacking)}. Grafana's log may say why.")
        return seen


def examine_stack(stack: Stack) -> bool:
    """Print the findings, and return whether there was no problem."""
    with stack.sink() as sink, stack.grafana() as grafana:
        examination = _Examination(sink, grafana)
        examination.run()
    return not examination.failed
