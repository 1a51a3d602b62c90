"""Measure a collector with its exporters on: under 50 or 200 agents and five viewers, and on a line's way to Loki."""

import json
import re
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil
from websockets.sync.client import ClientConnection, connect

import fake_agent
import replayed_senders
from exporting import receivers, wait_until_exported
from scratch import Server, Tool
from support.stack.receivers import Loki
from table import Row, delays, under
from terminals import Bench, Terminal, agents, fresh_bench, is_fake_agent, mark_delays
from writers import Writers

AGENTS = 50
FLEET = 200
VIEWERS = 5
LINES_A_SECOND = 0.5  # To each agent's log.
_SETTLE_S = 12
_WATCH_S = 20
_LINGER_S = 3
_LOKI_WATCH_S = 10
_MARK = re.compile(fake_agent.MARK)
# As in viewer/web/src/api/live.ts.
_PAUSE_S = 0.06
_UNHURRIED_S = 0.5
_LONGEST_BACKOFF_S = 0.3
_REFRESH_S = 10
_FEED_LENGTH = 40


def _record_marks(shown: dict[str, float], text: str) -> None:
    now = time.time() * 1000
    for mark in _MARK.finditer(text):
        shown.setdefault(mark[0], now)


class Viewer:
    """Asks for all that the wall asks for. Five browsers with 50 terminals each would need a machine of their own."""

    def __init__(self, server: Server, stop: threading.Event, feed_length: int) -> None:
        self._server, self._stop, self._feed_length = server, stop, feed_length
        self._revision, self._revision_changed = 0, threading.Condition()
        self._recordings: set[str] = set()
        self.printed: dict[str, float] = {}
        self.appended: dict[str, float] = {}

    def _socket(self, path: str) -> ClientConnection:
        headers = {"Authorization": f"Bearer {self._server.token}"}
        return connect(f"ws://{self._server.address}/api{path}", additional_headers=headers, proxy=None, max_queue=None)

    def _follow_revisions(self) -> None:
        with self._socket("/live") as socket:
            while not self._stop.is_set():
                with suppress(TimeoutError):
                    revision = json.loads(socket.recv(0.5))["revision"]
                    with self._revision_changed:
                        self._revision = revision
                        self._revision_changed.notify_all()

    def _follow_terminals(self) -> None:
        with self._socket("/terminals/live") as socket:
            watched: set[str] | None = None
            while not self._stop.is_set():
                if watched != self._recordings:
                    socket.send(json.dumps({"watch": [*(watched := self._recordings)]}))
                with suppress(TimeoutError):
                    _record_marks(self.printed, str(socket.recv(0.5)))
                    watched = None

    def _keep_loading(self, load: Callable[[int], object], pause_s: float) -> None:
        seen, refresh_at = 0, 0.0
        while not self._stop.is_set():
            with self._revision_changed:
                self._revision_changed.wait_for(lambda: self._revision != seen, 0.5)  # noqa: B023 (called at once)
            since, seen, began = seen, self._revision, time.monotonic()
            if began >= refresh_at:
                since, refresh_at = 0, began + _REFRESH_S
            load(since)
            time.sleep(max(pause_s, min(_LONGEST_BACKOFF_S, 2 * (time.monotonic() - began))))

    def _load_sessions(self, since: int) -> None:
        rows = self._server.get("/sessions", changed_after=since, limit=10_000)["items"]
        self._recordings = self._recordings | {row["recording_id"] for row in rows if row["recording_id"]}

    def _load_feed(self, since: int) -> None:
        parameters = {"kind": "prompt", "newest_first": "true", "limit": self._feed_length, "body_limit": 0}
        _record_marks(self.appended, self._server.api.get("/events", params=parameters).raise_for_status().text)

    def _load(self, path: str, since: int) -> None:
        self._server.get(path)

    def tasks(self) -> list[Callable[[], None]]:
        loads = [(self._load_sessions, _PAUSE_S), (self._load_feed, _PAUSE_S)]
        loads += [(partial(self._load, path), _UNHURRIED_S) for path in ("/inbox", "/status")]
        return [self._follow_revisions, self._follow_terminals, *(partial(self._keep_loading, *each) for each in loads)]


def link_to_process(log: Path, terminal: Terminal) -> None:
    """Write the file in which Claude Code records which process has which session."""
    agent = next(each for each in terminal.processes() if is_fake_agent(each))
    (notes := log.parents[2] / "sessions").mkdir(exist_ok=True)
    (notes / f"{agent.pid}.json").write_text(json.dumps({"sessionId": log.stem}))


class _Watched(NamedTuple):
    """What the viewers saw of a period, and the percentages of one core and of the machine that were busy in it."""

    viewers: list[Viewer]
    since: float
    until: float
    collector_busy: float
    machine_busy: float


@contextmanager
def _exporting_bench(count: int) -> Iterator[tuple[Bench, Writers, Loki]]:
    """Yield a collector that has stored and exported the history of that many agents' logs."""
    with (
        receivers() as (loki, tempo, settings),
        closing(Writers((tool := Tool(settings=settings)).home, count)) as writers,
    ):
        tool.sync()
        with tool.serving():
            wait_until_exported(loki, tempo)
        with fresh_bench(tool) as bench:
            yield bench, writers, loki


def _watch(collector: Server, writers: Writers) -> _Watched:
    stop = threading.Event()
    feed_length = _FEED_LENGTH * len(writers.logs) // AGENTS  # Or a fleet's lines would pass between two looks.
    viewers = [Viewer(collector, stop, feed_length) for _ in range(VIEWERS)]
    with ThreadPoolExecutor(100) as pool:
        running = [pool.submit(task) for viewer in viewers for task in viewer.tasks()]
        try:
            with writers.writing(LINES_A_SECOND * len(writers.logs)):
                time.sleep(_SETTLE_S)
                since, cpu_s, _ = time.time(), collector.cpu_s(), psutil.cpu_percent()
                time.sleep(_WATCH_S)
                until, cpu_s, busy = time.time(), collector.cpu_s() - cpu_s, psutil.cpu_percent()
            time.sleep(_LINGER_S)
        finally:
            stop.set()
    for each in running:
        each.result()
    return _Watched(viewers, since, until, cpu_s / (until - since) * 100, busy)


def _rows(measure: str, watched: _Watched, writers: Writers, loki: Loki, most_ms: int, most_busy: int) -> Iterator[Row]:
    viewers, since, until = watched.viewers, watched.since, watched.until
    printed = [delay for each in viewers for delay in mark_delays(each.printed, len(writers.logs), since, until)]
    yield delays(f"{measure}: terminal to viewer", printed, 99, most_ms)
    appended = [delay for each in viewers for delay in writers.delays(each.appended, since)]
    yield delays(f"{measure}: log to viewer", appended, 99, 1000)
    more = f" (the whole machine was {watched.machine_busy:.0f}% busy)"
    yield under(f"{measure}: the collector", watched.collector_busy, most_busy, "% of a core", more)
    exported: dict[str, float] = {}
    _record_marks(exported, " ".join(entry.line for entry in loki.entries))
    shown = {mark for each in viewers for mark in each.printed if fake_agent.made_at(mark) < until * 1000}
    missing = len(shown - exported.keys())
    yield Row(f"{measure}: lines that Loki lacks {_LINGER_S} s later", str(missing), target="none", met=not missing)


def crowd() -> Iterator[Row]:
    with _exporting_bench(AGENTS) as (bench, writers, loki), agents(bench, AGENTS) as terminals:
        for terminal, log in zip(terminals, writers.logs, strict=True):
            link_to_process(log, terminal)
        watched = _watch(bench.collector, writers)
    yield from _rows(f"{AGENTS} agents, {VIEWERS} viewers, exporters on", watched, writers, loki, 250, 40)


def _stored(collector: Server, path: str, **parameters: str) -> int:
    return len(collector.get(path, limit=10_000, **parameters)["items"])


def fleet() -> Iterator[Row]:
    measure, seconds = f"{FLEET} replayed agents, {VIEWERS} viewers, exporters on", _SETTLE_S + _WATCH_S + _LINGER_S
    with _exporting_bench(FLEET) as (bench, writers, loki):
        command = [sys.executable, replayed_senders.__file__, str(seconds), *(log.stem for log in writers.logs)]
        with subprocess.Popen(command, env=bench.tool.environment(), stdout=subprocess.PIPE) as senders:
            assert senders.stdout
            senders.stdout.readline()
            watched = _watch(bench.collector, writers)
            yield from _rows(measure, watched, writers, loki, 1000, 100)
            sent = json.load(senders.stdout)
        lost = 0
        for agent, (counts, log) in enumerate(zip(sent, writers.logs, strict=True)):
            frames = _stored(bench.collector, f"/recordings/{replayed_senders.recording_id(agent)}/frames")
            lines = _stored(bench.collector, "/terminal", session=log.stem)
            lost += abs(counts["terminal_frame"] - frames) + abs(counts["terminal_line"] - lines)
    total = sum(sum(counts.values()) for counts in sent)
    yield Row(f"{measure}: frames and lines lost or doubled", f"{lost} of {total:,}", target="none", met=not lost)


def to_loki() -> Iterator[Row]:
    arrived: dict[str, float] = {}
    with receivers() as (loki, _, settings), fresh_bench(Tool(settings=settings)) as bench, agents(bench, 1):
        loki.status_for = lambda body: _record_marks(arrived, body.decode())
        time.sleep(1)
        since = time.time()
        time.sleep(_LOKI_WATCH_S)
        until = time.time()
        time.sleep(2)
    yield delays("A line under `run` to Loki", mark_delays(arrived, 1, since, until), 100, 500)
