"""The table `runs`: the calls that commit or open a pull request, and of those that run tests only the latest.

It follows from a session's stored events alone, whatever their order of arrival.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from agenttrail.cleaning import one_line
from agenttrail.events import Session, TimelineEvent
from agenttrail.times import microseconds
from agenttrail_collector.changes import publishing, testing
from agenttrail_collector.changes.calls import Ending, ending, may_mention, script_text
from agenttrail_collector.changes.publishing import Commit, PullRequest
from agenttrail_collector.changes.shell import Script
from agenttrail_collector.database.event_codec import COLUMNS, EventCodec

_CALLS = ("tool_call", "command")
_RESULTS = ("tool_result", "permission_decision")
KINDS = (*_CALLS, *_RESULTS, "config")
_EARLY_RESULT_US = 60_000_000  # A hook's call is dated when the hook runs, which can be after its result.
_LONGEST_COMMAND = 1000
_ANY_SESSION = Session("", "")

Order = tuple[int, int, str]  # An event's ts in microseconds, its seq and its id.
_BEFORE_ALL: Order = (-(2**63), 0, "")


class Tests(msgspec.Struct, omit_defaults=True):
    command: str
    result: testing.Result
    summary: str | None = None


class Outcome(msgspec.Struct, omit_defaults=True):
    """What one call came to. The stored names of these types' fields are fixed."""

    tests: Tests | None = None
    commits: list[Commit] = []
    pull_requests: list[PullRequest] = []


class Run(NamedTuple):
    order: Order
    session: int
    outcome: Outcome


_unpack = msgspec.json.Decoder(Outcome).decode


def of_sessions(db: sqlite3.Connection, numbers: Sequence[int]) -> list[Run]:
    """Return their runs in time order."""
    select = """SELECT ts, seq, id, session, outcome FROM runs WHERE session IN (SELECT value FROM json_each(?))
        ORDER BY ts, seq, id"""
    rows = db.execute(select, [json.dumps(numbers)])
    return [Run((ts, seq, id_), session, _unpack(outcome)) for ts, seq, id_, session, outcome in rows]


def _order(event: TimelineEvent) -> Order:
    return microseconds(event.ts), event.seq, event.id


class Runs:
    """Keeps one session's rows in step with its events, which are already stored."""

    def __init__(self, db: sqlite3.Connection, codec: EventCodec, session: int) -> None:
        self._db, self._codec, self._session = db, codec, session
        self._has_changed = False

    def update(self, added: Sequence[TimelineEvent], removed: Sequence[TimelineEvent]) -> bool:
        """Return whether a row changed."""
        tested_at = self._tested_at()
        answered = {event.call_id for event in (*added, *removed) if event.kind in _RESULTS} - {None}
        gone = {event.id for event in removed}
        rows = self._db.execute("SELECT id, call_id FROM runs WHERE session = ?", (self._session,)).fetchall()
        outdated = [id_ for id_, call_id in rows if id_ in gone or call_id in answered]
        self._db.executemany(
            "DELETE FROM runs WHERE session = ? AND id = ?", ((self._session, id_) for id_ in outdated)
        )
        calls = [event for event in added if event.kind in _CALLS or "pull_request" in event.data]
        calls += self._stored("id IN (SELECT value FROM json_each(?))", json.dumps(outdated)) if outdated else ()
        self._examine(sorted(calls, key=_order, reverse=True), tested_at)
        if outdated and self._tested_at() < tested_at:
            self._examine(self._stored_calls(), _BEFORE_ALL, until_tests=True)
        return self._has_changed or bool(outdated)

    def fill(self) -> None:
        self._examine(self._stored_calls(), _BEFORE_ALL)

    def _stored(self, condition: str, *values: object) -> Iterator[TimelineEvent]:
        rows = self._db.execute(
            f"SELECT {COLUMNS} FROM events WHERE session = ? AND {condition}", (self._session, *values)
        )
        return (self._codec.unpack(_ANY_SESSION, row) for row in rows)

    def _stored_calls(self) -> Iterator[TimelineEvent]:
        return self._stored("kind IN (?, ?) ORDER BY ts DESC, seq DESC, id DESC", *_CALLS)

    def _tested_at(self) -> Order:
        select = "SELECT ts, seq, id FROM runs WHERE session = ? AND has_tests ORDER BY ts DESC, seq DESC, id DESC"
        latest: Order | None = self._db.execute(select, (self._session,)).fetchone()
        return latest or _BEFORE_ALL

    def _ending(self, call: TimelineEvent) -> Ending:
        if call.kind == "command" or not call.call_id:
            return ending(call, call if call.kind == "command" else None)
        answering = """ts >= ? AND kind IN (?, ?) AND call_id = ? AND (kind = 'tool_result' OR status = 'denied')
            ORDER BY ts LIMIT 1"""
        since = microseconds(call.ts) - _EARLY_RESULT_US
        return ending(call, next(self._stored(answering, since, *_RESULTS, call.call_id), None))

    def _examine(self, newest_first: Iterable[TimelineEvent], tested_at: Order, until_tests: bool = False) -> None:
        """Tests that are older than `tested_at` are passed over."""
        wants_tests = True
        for call in newest_first:
            wants_tests = wants_tests and _order(call) >= tested_at
            if (found := self._judge(call, wants_tests)) is None:
                continue
            outcome, publishes = found
            values = *_order(call), call.call_id, bool(outcome.tests), publishes, msgspec.json.encode(outcome).decode()
            self._db.execute("REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (self._session, *values))
            self._has_changed = True
            if outcome.tests and wants_tests:
                wants_tests = False
                superseded = "DELETE FROM runs WHERE session = ? AND NOT publishes AND (ts, seq, id) < (?, ?, ?)"
                self._db.execute(superseded, (self._session, *_order(call)))
                if until_tests:
                    return

    def _judge(self, call: TimelineEvent, wants_tests: bool) -> tuple[Outcome, bool] | None:
        """Return what a call came to and whether it tries to publish, or None if it needs no row."""
        if call.data and (address := call.typed_data["pull_request"]):
            return Outcome(pull_requests=publishing.linked(address)), True
        if publishing.COMMIT_TOOL.search(tool := call.tool or ""):
            return Outcome(commits=publishing.commit_by_tool(self._ending(call))), True
        if publishing.PULL_REQUEST_TOOL.search(tool):
            return Outcome(pull_requests=publishing.pull_request_by_tool(self._ending(call))), True
        if not (may_mention(call, publishing.MAY_PUBLISH) or (wants_tests and may_mention(call, testing.MAY_TEST))):
            return None
        script = Script(text := script_text(call))
        tests = [at for at, command in enumerate(script.commands) if testing.runs_tests(command)]
        publishes = any(
            publishing.makes_commit(each) or publishing.opens_pull_request(each) for each in script.commands
        )
        if not (publishes or (tests and wants_tests)):
            return None
        ended = self._ending(call)
        outcome = Outcome(None, publishing.commits(script, ended), publishing.pull_requests(script, ended))
        if tests and ended.exit != "refused":
            outcome.tests = Tests(one_line(text, _LONGEST_COMMAND), *testing.verdict(script, tests, ended))
        return outcome, publishes
