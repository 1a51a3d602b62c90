"""Turn agent-events rows into events."""

from dataclasses import dataclass, field
from datetime import UTC
from typing import Any, NotRequired, TypedDict

from agenttrail.events import Kind, Route, Session, Status
from agenttrail.ids import digest
from agenttrail.times import EARLIEST, LATEST, parse_time
from agenttrail_shippers.harnesses.agent_events import HARNESS
from agenttrail_shippers.harnesses.gptme.conversation import bare_model
from agenttrail_shippers.parser import Parser, State, remember
from agenttrail_shippers.values import Record, count, json_object, mapping, number, text

_HARNESSES = {"claude": "claude-code", "claude_code": "claude-code"}
_MOST_UNPLACED = 100
_BAD_OUTCOMES = ("failed", "failure", "error", "timeout", "crashed")


class _Event(TypedDict):
    """The arguments of `emit`."""

    kind: Kind
    key: str
    ts: float
    route: Route
    status: Status
    detail: str
    body: str
    duration_s: float | None
    model: str
    data: Any  # An `EventData`, with whatever values the row held.


class _Run(TypedDict):
    """A text is empty until a row gives it."""

    harness: str
    agent: str
    run_type: str
    started: NotRequired[float]
    ended: NotRequired[bool]
    unplaced: NotRequired[list[_Event]]  # Its events so far, while no row has named its harness.


@dataclass
class RowsState(State):
    runs: dict[str, _Run] = field(default_factory=dict)  # Sessions that have started, by id.


def _time(value: object) -> float | None:
    """Read ISO text, which is UTC unless it says otherwise, or Unix time in any unit from seconds to nanoseconds."""
    try:
        amount = float(str(value))
    except ValueError:
        return parse_time(value, UTC)
    return next((amount / unit for unit in (1, 1e3, 1e6, 1e9) if EARLIEST <= amount / unit < LATEST), None)


def _label(*values: object) -> str:
    return next((str(value) for value in values if isinstance(value, str | int) and value != ""), "")


class Rows(Parser[RowsState]):
    state_type = RowsState

    def handle(self, record: Record) -> None:
        kind, ts = record["type"], _time(record["time"])
        if kind not in ("session_start", "session_end", "error"):
            self.unknown("event type", kind)
            return
        if not ts:
            self.skip("row whose time is neither ISO 8601 nor Unix time")
            return
        source = record.get("data") or "{}"
        data = json_object(source) if isinstance(source, str | bytes) else {}
        if not data and source not in ("{}", "null"):
            self.skip("row whose data is not a JSON object (its type and time are kept)")
        data, key = mapping(data.get("context")) | data, (record["rowid"], ts)
        run = self._run(record, data, key)
        outcome, exit_code = text(data.get("outcome")), count(data.get("exit_code"))
        failed = kind == "error" or (kind == "session_end" and (exit_code != 0 or outcome in _BAD_OUTCOMES))
        message = record.get("message") or data.get("content") or data.get("message") or data.get("error")
        message = text((mapping(message) or json_object(text(message))).get("text")) or text(message)
        duration = None
        if kind == "session_start":
            run["started"], detail = ts, "Session started"
        elif kind == "session_end":
            duration = number(data.get("duration_seconds")) or (ts - run["started"] if "started" in run else None)
            run["ended"], detail = True, f"Outcome: {outcome}" if outcome else "Session ended"
        else:
            detail = "" if message else "Error"
        labels = {name: data.get(name) for name in ("outcome", "category", "run_type", "exit_code")}
        event: _Event = {
            "kind": kind,
            "key": f"{record['rowid']} {ts}",
            "ts": ts,
            "route": "record",
            "status": "error" if failed else "ok",
            "detail": detail,
            "body": message,
            "duration_s": duration,
            "model": bare_model(text(data.get("model"))),
            "data": labels,
        }
        if not run["harness"]:
            run["unplaced"] = [*run.get("unplaced", [])[:_MOST_UNPLACED], event]
        elif unplaced := run.pop("unplaced", None):
            # Its rows so far named no backend, and made a session of their own.
            labels["replaces"] = Session(HARNESS.name, self.state.about["id"], self.state.about.get("scope", "")).key
            for earlier in unplaced:
                self.emit(**earlier)
        self.emit(**event)

    def _run(self, record: Record, data: Record, key: object) -> _Run:
        """Find or begin the row's session, and describe it."""
        runs, backend = self.state.runs, text(data.get("backend") or data.get("harness"))
        agent = _label(record.get("agent"), data.get("agent"))
        session_id = _label(record.get("session"), data.get("session_id"))
        traits = _Run(harness=_HARNESSES.get(backend, backend), agent=agent, run_type=text(data.get("run_type")))
        if not session_id and record["type"] != "session_start":
            fitting = (
                run_id
                for run_id, run in reversed(runs.items())
                if "started" in run and "ended" not in run
                if all(not value or not run.get(name) or run.get(name) == value for name, value in traits.items())
            )
            session_id = next(fitting, "")
        session_id = session_id or f"run-{digest(self.context['workspace'], key, size=4)}"
        if session_id not in runs:
            remember(runs, session_id, traits)
        run, self.state.about = runs[session_id], {}
        for name in ("harness", "agent", "run_type"):
            run[name] = run[name] or traits[name]
        self.describe(
            harness=run["harness"] or HARNESS.name,
            id=session_id,
            scope=self.machine.scope(session_id),
            agent=agent or run["agent"],
            project=self.context["workspace"],
        )
        return run
