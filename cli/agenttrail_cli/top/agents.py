"""Read the agents from the store whenever it changes, and mark them, on a thread that the keyboard never waits for."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from agenttrail.database import open_database, transaction
from agenttrail.errors import AgenttrailError, NotFound
from agenttrail.settings import Settings
from agenttrail.times import LATEST
from agenttrail_cli.top.liveness import Liveness
from agenttrail_collector.alerts.inbox import InboxRow, inbox
from agenttrail_collector.database import schema
from agenttrail_collector.database.changes import QUIET_S, ChangeFeed, latest_cursor
from agenttrail_collector.database.connections import Readers
from agenttrail_collector.queries.sessions import Queries, viewing
from agenttrail_collector.sessions.rows import SessionRow
from agenttrail_collector.store.marking import Seen, mark_in
from agenttrail_collector.terminals.recordings import StoredFrame

_POLL_S = 0.25
_GAP_S = 0.3  # Between two readings, so that writes gather.
_ROWS_HOLD_S = 2  # While only terminals print, the rows are read again after this long.
_MESSAGES_TRIED = 50  # In search of one that the model wrote.


class Agent(NamedTuple):
    session: SessionRow
    status: InboxRow  # The row whose state is shown. It is a subagent's while that needs a person.

    @property
    def key(self) -> str:
        return self.session["key"]

    @property
    def has_news(self) -> bool:
        return self.status["group"] != "rest"


class Detail(NamedTuple):
    """What is read only for the agent that is open."""

    key: str
    reply: str
    screen: list[str] | None  # Its rows, with their colour codes. None if no terminal is recorded.


class Snapshot(NamedTuple):
    agents: list[Agent]
    warning: str = ""
    detail: Detail | None = None


def read_agents(queries: Queries, now: float) -> list[Agent]:
    def root_of(row: InboxRow) -> SessionRow:
        try:
            return row if row["key"] == row["root_key"] else queries.sessions(only=queries.find(row["root_key"]))[0]
        except (NotFound, IndexError):  # A subagent's parent may not be stored.
            return row

    return [Agent(root_of(row), row) for row in inbox(queries, now, with_rest=True)]


def _last_reply(queries: Queries, key: str) -> str:
    """A row has only its end."""
    messages = islice(queries.events(queries.find(key), kinds=["message"], newest_first=True), _MESSAGES_TRIED)
    return next((row["body"] or row["detail"] for _, row in messages if not row["data"].get("sender")), "")


class Follower:
    """It gives each snapshot to `show`, on the thread that calls `run`."""

    def __init__(self, settings: Settings, path: Path, show: Callable[[Snapshot], object]) -> None:
        self._liveness, self._path, self._show = Liveness(settings), path, show
        self._stop = threading.Event()
        self._changed = threading.Event()  # The store has, or the person has asked for something.
        self._asked = threading.Event()
        self._marks = deque[tuple[SessionRow, bool]]()
        self._open_key: str | None = None
        self._agents: list[Agent] = []
        self._revision, self._read_at = -1, 0.0
        self._screen: tuple[int, StoredFrame | None] = 0, None  # The last that was read, after its recording's number.

    def _wake(self) -> None:
        self._changed.set()
        self._asked.set()

    def open(self, key: str | None) -> None:
        self._open_key = key
        self._wake()

    def mark(self, seen: SessionRow, dismiss: bool) -> None:
        self._marks.append((seen, dismiss))
        self._wake()

    def stop(self) -> None:
        self._stop.set()
        self._wake()

    def _write_marks(self) -> None:
        """A `Store` is not opened for this, because it would apply this command's retention and prices."""
        while self._marks:
            row, dismiss = self._marks.popleft()
            with closing(open_database(self._path, schema.MIGRATIONS)) as db, transaction(db):
                mark_in(db, time.time(), row["key"], Seen(row["turn_ended_at"], row["state_since"]), dismiss)

    def _screen_rows(self, queries: Queries, key: str) -> list[str] | None:
        if not (clips := queries.recordings.of_session(key)):
            return None
        clip, (number, earlier) = clips[-1], self._screen
        is_same = number == clip.number and not clip.until
        stored = queries.recordings.screen(clip.number, clip.until or LATEST, earlier if is_same else None)
        self._screen = clip.number, stored
        rows = dict(stored.frame.rows) if stored else {}
        return [rows.get(at, "") for at in range(max(rows, default=-1) + 1)]

    def _detail(self, queries: Queries, key: str) -> Detail:
        try:
            return Detail(key, _last_reply(queries, key), self._screen_rows(queries, key))
        except NotFound:  # It has been forgotten.
            return Detail(key, "", None)

    def read(self, readers: Readers) -> Snapshot:
        try:
            self._write_marks()
            with viewing(readers, now := time.time()) as queries:
                revision = latest_cursor(queries.db, "sessions")
                if revision != self._revision or time.monotonic() >= self._read_at + _ROWS_HOLD_S:
                    self._agents, self._revision, self._read_at = read_agents(queries, now), revision, time.monotonic()
                detail = self._detail(queries, key) if (key := self._open_key) else None
        except AgenttrailError as error:
            return Snapshot(self._agents, str(error))
        return Snapshot(self._agents, self._liveness.why_not_live(), detail)

    def run(self) -> None:
        threading.Thread(target=self._liveness.run, args=[self._stop], name="liveness", daemon=True).start()
        feed = ChangeFeed(self._path)
        with closing(Readers(self._path)) as readers, feed.waking_thread(self._changed, self._stop, _POLL_S):
            while not self._stop.is_set():
                self._changed.clear()
                self._asked.clear()
                self._show(self.read(readers))
                if not self._stop.is_set() and not self._asked.wait(_GAP_S):
                    self._changed.wait(QUIET_S)
        self._write_marks()
