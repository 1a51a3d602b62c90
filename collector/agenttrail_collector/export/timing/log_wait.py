"""How long an event from a hook, ACP or telemetry waits for its session's log, before it goes to Loki or Tempo.

The log's version is the one to send: it has the text, the ids that spans are made from, and the right subagent. A log
is awaited if the session has one, or if a shipper on its host looks for that harness's logs and may yet find one.
A hook that names its transcript proves neither, because nothing may ship that file.
"""

import math
from typing import NamedTuple

from agenttrail.events import Kind, Route, Session, TimelineEvent
from agenttrail.ids import digest
from agenttrail.pairing import CALL, QUESTION
from agenttrail_collector.export.reader import IN_A_TURN, StoreReader

BESIDE_A_LOG: tuple[Route, ...] = ("acp", "otlp", "hook")
URGENT: tuple[Kind, ...] = (QUESTION.opens, "state")
_LONGEST_WAIT_S = 7200
_RATE_WAIT_S = 60  # For responses and finished calls, which alerts count over an hour and over 15 minutes.
_LOGGED_WITHIN_S = 10  # A harness has this long to write down what has happened.
_SHIPPER_SILENT_S = 35  # One that is running reports every 30 s.
_SHORTEST_RECHECK_S = 2
_LONGEST_RECHECK_S = 60
_RECHECK_SHARE = 0.1  # Of the wait so far, so that a long outage costs little.


class _Shipper(NamedTuple):
    reported_at: float
    has_read_all: bool


def _shipper_of(reader: StoreReader, session: Session) -> _Shipper:
    """Telemetry need not name its host. The shipper that reported last then stands for all."""
    shippers = (
        _Shipper(reported_at, report.bytes_done >= report.bytes_total)
        for reported_at, report in reader.reports
        if session.host in (None, report.host) and any(each.source == session.harness for each in report.folders)
    )
    return max(shippers, default=_Shipper(-math.inf, False))


def _would_have_found_a_log(reader: StoreReader, event: TimelineEvent, shipper: _Shipper) -> bool:
    """Return whether a session whose log has not begun can be taken to have none.

    Telemetry often has no log here, as from a container, so either sign will do. Hooks and ACP nearly always have one.
    """
    stored = reader.session(event.session.key)
    is_running = shipper.reported_at >= reader.now - _SHIPPER_SILENT_S
    has_looked = stored is not None and shipper.reported_at >= stored.summary.started_at + _LOGGED_WITHIN_S
    return shipper.has_read_all and ((is_running or has_looked) if event.route == "otlp" else is_running and has_looked)


def log_wait_s(reader: StoreReader, event: TimelineEvent, is_running: bool = False) -> float:
    """Return how long to wait before asking again, or 0 if the log has nothing more to say about the event's time."""
    if event.route not in BESIDE_A_LOG:
        return 0
    logged_until = reader.logged_until(event.session.key)
    if logged_until >= event.ts:
        return 0
    shipper = _shipper_of(reader, event.session)
    if logged_until == -math.inf and _would_have_found_a_log(reader, event, shipper):
        return 0
    # Some logs get a call only when it ends.
    is_yet_to_be_logged = is_running and logged_until > -math.inf
    if shipper.has_read_all and shipper.reported_at >= event.ts + _LOGGED_WITHIN_S and not is_yet_to_be_logged:
        return 0
    # The wait counts from the last sign of the log, so that new events stop waiting for a shipper that has gone.
    since = min(event.ts, max(logged_until, shipper.reported_at))
    left_s = since + min(_LONGEST_WAIT_S, reader.queries.retention_s / 2) - reader.now
    recheck_s = min(_LONGEST_RECHECK_S, max(_SHORTEST_RECHECK_S, (reader.now - event.ts) * _RECHECK_SHARE))
    return max(0, min(left_s, recheck_s))


def event_wait_s(reader: StoreReader, event: TimelineEvent) -> float:
    """Like `log_wait_s`, but what an alert rule counts waits only briefly, or not at all."""
    if event.typed_data["copied"]:  # It waits for its origin's log, for as long as a shipper has more to read.
        shipper = _shipper_of(reader, event.session)
        is_reading = shipper.reported_at >= reader.now - _SHIPPER_SILENT_S and not shipper.has_read_all
        return _LONGEST_RECHECK_S if is_reading else 0
    is_fatal = event.kind == "error" and not event.typed_data["retried"]
    if event.route not in BESIDE_A_LOG or event.kind in URGENT or is_fatal:
        return 0
    finished = event if event.kind in ("usage", CALL.closes) else None
    if event.kind == CALL.opens:
        finished = reader.event(event.session.key, digest(CALL.closes, event.call_id))
    if finished:
        return max(0, min(finished.ts + _RATE_WAIT_S - reader.now, log_wait_s(reader, event)))
    is_running = event.kind == CALL.opens and event.is_copy and reader.state(event.session.key) in IN_A_TURN
    return log_wait_s(reader, event, is_running)
