"""The spool: a private folder in which one recording's raw output waits until the collector has it.

Writing never fails and never waits for a reader. When the disk is full new output is dropped, and at the cap the
oldest is. Each segment opens with the count of all output before it, so a reader can tell how much is missing.
"""

import fcntl
import json
import os
import time

from agenttrail.sending.backoff import Backoff
from agenttrail_pty.spool.clock import Clock
from agenttrail_pty.spool.layout import (
    ACTION,
    CAP_BYTES,
    EXIT,
    FOLDER,
    FORMAT,
    HEAD,
    HEADER,
    INPUT,
    RESIZE,
    RULES,
    SEGMENT_BYTES,
    SEGMENT_S,
    START,
    TICK,
    TYPED,
    WRITER_LOCK,
    segment_name,
)

_FIRST_TICK_S = 0.008  # A pause in the output of this length ends a frame.
_TICK_S = 0.1
_TICKS_FOR_S = 3.6  # Ticks stop this long after the last output or key, when every line has settled.
_TYPED_EVERY_S = 1  # Keys that show nothing are noted this seldom, so the spool does not count a password's length.
_RETRY_S = 0.5  # How long at most to drop output after a write has failed.


def _create(path: str) -> int:
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)


class SpoolWriter:
    def __init__(
        self, home: str, header: dict[str, object], size: tuple[int, int], cap: int = CAP_BYTES, id_suffix: str = ""
    ) -> None:
        """`header` has the fields of `notes.Header` that describe the program: at least `command` and `cwd`.

        Raises:
            OSError: The spool cannot be made at all.
        """
        self.id = f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{id_suffix or os.urandom(5).hex()}"
        self.path = os.path.join(home, FOLDER, self.id)
        for folder in (home, os.path.dirname(self.path), self.path):
            os.makedirs(folder, 0o700, exist_ok=True)
        self.lock = _create(os.path.join(self.path, WRITER_LOCK))  # It is held until the recording ends.
        fcntl.flock(self.lock, fcntl.LOCK_EX)
        self._clock = Clock()
        started_at, uptime = self._clock.start
        with open(_create(os.path.join(self.path, HEADER)), "w") as file:
            own = {"format": FORMAT, "rules": RULES, "id": self.id, "started_at": started_at, "uptime": uptime}
            json.dump(own | header, file)
        self._size, self._cap = size, cap
        self._segments: dict[str, int] = {}  # Each one's size, oldest first. The reader may have deleted some.
        self._file: int | None = None
        self._number = self._written = self._offset = 0
        self._opened_at = self._retry_at = self._output_at = 0.0
        self._active_at = self._typed_at = -_TICKS_FOR_S
        self._backoff = Backoff(_RETRY_S, _RETRY_S)
        self.tick_at: float | None = None  # When `tick` should next be called, on the monotonic clock.
        # The segment, and the position in it, that a reader must have reached to know the screen as it is.
        self.screen_place = (0, 0)
        self._write(TICK, b"")

    def _close_segment(self) -> None:
        if self._file is not None:
            file, self._file = self._file, None
            self._segments[segment_name(self._number)] = self._written
            os.close(file)

    def _drop_oldest(self) -> None:
        name = next(iter(self._segments))
        del self._segments[name]
        try:  # noqa: SIM105 (contextlib is slow to import)
            os.unlink(os.path.join(self.path, name))
        except OSError:
            pass

    def _append(self, file: int, kind: bytes, payload: bytes) -> None:
        entry = HEAD.pack(kind, self._clock.now(), len(payload)) + payload
        written = os.write(file, entry)
        self._written += written
        if written < len(entry):
            raise OSError("The disk is full.")

    def _write(self, kind: bytes, payload: bytes) -> bool:
        now = time.monotonic()
        try:
            if self._file is None or self._written >= SEGMENT_BYTES or now >= self._opened_at + SEGMENT_S:
                if now < self._retry_at:
                    return False
                self._close_segment()
                while self._segments and sum(self._segments.values()) + 2 * SEGMENT_BYTES > self._cap:
                    self._drop_oldest()
                self._number, self._written, self._opened_at = self._number + 1, 0, now
                self._file = _create(os.path.join(self.path, segment_name(self._number)))
                self._append(self._file, START, json.dumps({"offset": self._offset, "size": self._size}).encode())
            self._append(self._file, kind, payload)
        except OSError:
            self._retry_at = now + self._backoff.failed()
            try:  # noqa: SIM105
                self._close_segment()  # Its last entry may be torn.
            except OSError:
                pass
            return False
        return True

    @property
    def has_lost_output(self) -> bool:
        """Whether the latest output could not be written, and no later segment says so yet."""
        return self.screen_place > (self._number, self._written)

    def _change_screen(self, kind: bytes, payload: bytes) -> None:
        """If the entry is lost, the start of the next segment tells a reader so."""
        self.screen_place = (self._number, self._written) if self._write(kind, payload) else (self._number + 1, 1)

    def output(self, kind: bytes, data: bytes) -> None:
        self._change_screen(kind, data)
        self._offset += len(data)
        self._output_at = self._active_at = time.monotonic()
        self.tick_at = self._output_at + _FIRST_TICK_S

    def typed(self) -> None:
        now = time.monotonic()
        if self._output_at > self._typed_at or now >= self._typed_at + _TYPED_EVERY_S:
            self._write(TYPED, b"")
            self._typed_at = self._active_at = now
            self.tick_at = self.tick_at or now + _TICK_S

    def input_state(self, state: bytes) -> None:
        self._write(INPUT, state)

    def action(self, action: dict[str, object]) -> None:
        """Record it, at the cost of old output if the disk is full."""
        self._insist(ACTION, json.dumps(action).encode())
        self.tick_at = self.tick_at or time.monotonic()

    def resize(self, size: tuple[int, int]) -> None:
        if size != self._size:
            self._change_screen(RESIZE, json.dumps(size).encode())
            self._size, self.tick_at = size, time.monotonic() + _FIRST_TICK_S

    def tick(self) -> None:
        self._write(TICK, b"")
        now = time.monotonic()
        self.tick_at = now + _TICK_S if now < self._active_at + _TICKS_FOR_S else None

    def _insist(self, kind: bytes, payload: bytes) -> None:
        """Each failure can leave an empty segment, so the attempts are counted beforehand."""
        for _ in range(len(self._segments) + 2):
            self._retry_at = 0
            if self._write(kind, payload) or not self._segments:
                return
            self._drop_oldest()

    def finish(self, status: int) -> None:
        """Record the exit, at the cost of old output if the disk is full."""
        self._insist(EXIT, b"%d" % status)
        try:
            self._close_segment()
        except OSError:
            return
        finally:
            os.close(self.lock)
