"""When this machine was asleep. Nothing can be heard then, so that time is not silence.

During a sleep the wall clock gains on the monotonic clock, which stops with the machine. A step of the wall clock looks
the same. A running collector saves each sleep in a file beside the store, with the wall clock's lead, and keeps that
file locked. If the file is locked and the lead has changed, any reader knows that a sleep has just ended, even before
the collector has saved it. A sleep while no collector ran is not known.
"""

import fcntl
import os
import sqlite3
import sys
import threading
import time
from bisect import bisect_left, bisect_right
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import msgspec

from agenttrail.locks import is_locked

FILE_NAME = "sleeps.json"
_FORMAT = 1
_SHORTEST_S = 5
_POLL_S = 5
_MOST_KEPT = 2000


class Sleep(NamedTuple):
    """It is stored as a list, so the order of these fields is fixed."""

    began_at: float
    woke_at: float


@dataclass(frozen=True, eq=False)
class Sleeps:
    """Counts time as it passes for a machine that is awake."""

    spans: tuple[Sleep, ...] = ()  # In order.

    def after(self, start: float, awake_s: float) -> float:
        """Return when the machine has been awake for that long since `start`."""
        for asleep, woke in self.spans[bisect_right(self.spans, start, key=attrgetter("woke_at")) :]:
            if start + awake_s <= asleep:
                break
            start, awake_s = woke, awake_s - max(0, asleep - start)
        return start + awake_s

    def before(self, end: float, awake_s: float) -> float:
        """Return the time since which the machine has been awake for that long by `end`."""
        for asleep, woke in reversed(self.spans[: bisect_left(self.spans, end, key=attrgetter("began_at"))]):
            if end - awake_s >= woke:
                break
            end, awake_s = asleep, awake_s - max(0, end - woke)
        return end - awake_s

    def with_step(self, step_s: float, now: float) -> "Sleeps":
        """Add a step that has just brought the wall clock to `now`. A step back undoes what was taken for sleep."""
        cut_at = now - max(0, step_s)
        spans = [Sleep(asleep, min(woke, cut_at)) for asleep, woke in self.spans if asleep < cut_at]
        if step_s > 0:
            spans.append(Sleep(cut_at, now))
        return Sleeps(tuple(spans[-_MOST_KEPT:]))


NO_SLEEPS = Sleeps()


class _File(msgspec.Struct):
    """These names are stored."""

    format: int
    lead_s: float  # How far the wall clock was ahead of the monotonic one, with these sleeps counted.
    sleeps: tuple[Sleep, ...]


class _History(NamedTuple):
    sleeps: Sleeps
    lead_s: float  # The wall clock's lead, which these sleeps account for.


class _Clocks(NamedTuple):
    now: float
    lead_s: float  # How far the wall clock is ahead of the monotonic one.


def _clocks() -> _Clocks:
    if sys.platform == "darwin":  # Python may come to give `monotonic` a clock that runs on there.
        awake = time.clock_gettime(time.CLOCK_UPTIME_RAW)
    else:
        awake = time.monotonic()
    now = time.time()
    return _Clocks(now, now - awake)


@lru_cache(maxsize=4)
def _parse(content: bytes) -> _History:
    """The same content gives the same `Sleeps` object, by which the rows of old sessions are cached."""
    saved = msgspec.json.decode(content, type=_File)
    if saved.format != _FORMAT:
        raise msgspec.DecodeError("another format")
    return _History(Sleeps(saved.sleeps), saved.lead_s)


def _history(path: Path) -> _History:
    """Return the saved sleeps, and any that has ended since they were saved."""
    now, lead_s = _clocks()
    with suppress(OSError, msgspec.DecodeError), path.open("rb") as file:
        sleeps, saved_lead_s = _parse(file.read())
        if abs(step_s := lead_s - saved_lead_s) >= _SHORTEST_S:
            if is_locked(file):
                sleeps = sleeps.with_step(step_s, now)
            elif not os.fstat(file.fileno()).st_nlink:  # The collector has just replaced it.
                return _history(path)
        if sleeps.spans and sleeps.spans[-1].woke_at > now + _SHORTEST_S:
            sleeps = sleeps.with_step(0, now)  # The clock was set back while no collector ran.
        return _History(sleeps, lead_s)
    return _History(NO_SLEEPS, lead_s)


def sleeps_beside(db: sqlite3.Connection) -> Sleeps:
    """Return the sleeps up to this moment of the machine that holds this store."""
    (_, _, store), *_ = db.execute("PRAGMA database_list").fetchall()
    return _history(Path(store).with_name(FILE_NAME)).sleeps


class SleepRecorder:
    """Several can run on one data folder. Each saves the whole history, and the last to do so holds the lock."""

    def __init__(self, home: Path) -> None:
        self._path = home / FILE_NAME
        self._held = ExitStack()
        self._lead_s = 0.0

    def _is_current(self) -> bool:
        try:
            with self._path.open("rb") as file:
                return is_locked(file) and abs(_clocks().lead_s - self._lead_s) < _SHORTEST_S
        except OSError:
            return False

    def poll(self) -> None:
        if self._is_current():
            return
        history, draft = _history(self._path), self._path.with_suffix(f".{os.getpid()}")
        with suppress(OSError), ExitStack() as opened:  # Ingest reports a full disk.
            opened.callback(draft.unlink, missing_ok=True)
            file = opened.enter_context(draft.open("wb"))
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(msgspec.json.encode(_File(_FORMAT, history.lead_s, history.sleeps.spans)))
            file.flush()
            draft.replace(self._path)
            self._held.close()
            self._held, self._lead_s = opened.pop_all(), history.lead_s

    def run(self, stop: threading.Event) -> None:
        with closing(self):
            self.poll()
            while not stop.wait(_POLL_S):
                self.poll()
            self.poll()

    def close(self) -> None:
        self._held.close()
