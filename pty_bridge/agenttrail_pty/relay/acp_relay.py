"""The relay for an agent that an editor drives: it records what is written to the agent as well as by it.

Bytes are spooled before they are passed on, so an answer is never recorded ahead of its question. They are never
parsed here, and a fault in recording them only ends the recording.
"""

import _thread
import os
import select
import signal

from agenttrail_pty.relay.terminal_relay import Recorder, Relay, read_some, write_all
from agenttrail_pty.spool import layout

PROTOCOL = "acp"  # In the spool's header.
FROM_EDITOR = b"0"  # A kind of entry. An empty one is the end of the stream.


class _EditorTap(Recorder):
    """Copies the editor's side in a second thread, and lets both threads share one recorder."""

    def __init__(self) -> None:
        self.recorder, self._lock = Recorder(), _thread.allocate_lock()
        self._from_editor, (theirs, self._to_agent) = os.dup(0), os.pipe()
        os.dup2(theirs, 0)
        os.close(theirs)
        self._open = [self._from_editor, self._to_agent]
        self._stopped = False

    def descriptors(self) -> list[int]:
        return [*self._open, *self.recorder.descriptors()]

    def started(self) -> None:
        self.recorder.started()
        # The new thread inherits this mask, so that signals wake the main thread.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        _thread.start_new_thread(self._copy, ())
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _copy(self) -> None:
        try:
            while select.select([self._from_editor], [], []) and (data := read_some(self._from_editor)) is not None:
                if data:
                    self.record(FROM_EDITOR, data)
                    write_all(self._to_agent, data)
            self.record(FROM_EDITOR, b"")
        except OSError:  # The agent has closed its input, and the editor now finds that out.
            pass
        with self._lock:
            while self._open:
                os.close(self._open.pop())

    def record(self, kind: bytes, data: bytes) -> None:
        if self._stopped:
            return
        with self._lock:
            try:
                if not self._stopped:
                    self.recorder.output(kind, data)
            except Exception:
                self._stopped = True

    def reaped(self, pid: int) -> None:
        with self._lock:
            self.recorder.reaped(pid)

    def run_due(self) -> float | None:
        with self._lock:
            try:
                return None if self._stopped else self.recorder.run_due()
            except Exception:
                self._stopped = True
                return None

    def stop(self) -> None:
        with self._lock:
            self._stopped = True


class AcpRelay(Relay):
    def run(self, command: list[str], environment: dict[str, str], recorder: Recorder) -> int:
        self._tap = _EditorTap()
        self._tap.recorder = recorder
        try:
            return super().run(command, environment, self._tap)
        finally:
            self._tap.stop()

    def _write(self, target: int, data: bytes) -> bool:
        if target == 1 and data:
            self._tap.record(layout.PIPED_OUT, data)
        return super()._write(target, data)
