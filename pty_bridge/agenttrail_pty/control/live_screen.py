"""The program's screen as it is now. It is played from the spool apart from delivery, which may be kept waiting."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import IO, NamedTuple

from agenttrail_pty.screen.playback import Playback, SavedPlayback
from agenttrail_pty.spool import layout
from agenttrail_pty.spool.reader import Entry, entries_in

_STEP_BYTES = 2**18  # The most that one call plays, so that the channel stays responsive.
# A finished segment with more than this left to play is a flood's. It is left to the sender, which must play it anyway.
_FLOOD_BYTES = 2**18


class Start(NamedTuple):
    """The sender's checkpoint: a segment, and the state at its start."""

    segment: int
    playback: SavedPlayback | None


class LiveScreen:
    def __init__(self, folder: Path, checkpoint: Callable[[], Start]) -> None:
        self._folder, self._checkpoint = folder, checkpoint
        self._file: IO[bytes] | None = None  # It can still be read after the sender has deleted it.
        self._segment = self._position = 0
        self.playback = self._new_playback(None)
        self.entries_played = 0

    @property
    def place(self) -> tuple[int, int]:
        """The segment and the position in it up to which everything has been played."""
        return self._segment, self._position

    def _new_playback(self, saved: SavedPlayback | None) -> Playback:
        return Playback(self._folder.name, saved, lambda ts, text: None)

    def _path(self, segment: int) -> Path:
        return self._folder / layout.segment_name(segment)

    def _open(self, segment: int) -> bool:
        try:
            file = self._path(segment).open("rb")
        except FileNotFoundError:
            return False
        self._close()
        self._file, self._segment, self._position = file, segment, 0
        return True

    def _close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _start_at_checkpoint(self) -> None:
        start = self._checkpoint()
        if start.segment > self._segment and self._open(start.segment):
            self.playback = self._new_playback(start.playback)

    def _play(self, entry: Entry) -> None:
        self.playback.play(entry)
        self.entries_played += 1
        self.playback.questions.take()
        self.playback.retries.take()
        if any(record.kind == "terminal_gap" for record in self.playback.take()):
            # The output that was lost may have replaced anything, so only what is drawn from here on is known.
            self.playback = self._new_playback(SavedPlayback(offset=entry.segment_start().offset))
            self.playback.play(entry)

    def catch_up(self) -> bool:
        """Play what is new, and return whether that was all."""
        budget = _STEP_BYTES
        if not self._file:
            self._start_at_checkpoint()
        while self._file:
            status = os.fstat(self._file.fileno())
            is_finished = not status.st_nlink or self._path(self._segment + 1).exists()
            if is_finished and status.st_size - self._position > _FLOOD_BYTES:
                break
            for entry in entries_in(self._file, self._position):
                self._play(entry)
                size = layout.HEAD.size + len(entry.payload)
                self._position, budget = self._position + size, budget - size
                if budget <= 0:
                    return False
                if self._position >= status.st_size:  # What comes meanwhile is left for the next call.
                    break
            if not is_finished:
                return True
            if not self._open(self._segment + 1):
                break
        self._close()
        return False
