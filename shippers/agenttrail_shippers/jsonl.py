"""Read a JSON Lines log, plain or zstd, from a saved position.

A pass resumes only if the bytes already read are unchanged; otherwise it starts over, and stable ids absorb
the repeats. A last line with no newline is taken once it is a whole JSON object. The known gap: in a file
over 8 MiB that also grew, an edit in place that keeps the length and spares both ends is not noticed.
"""

import io
import json
import os
import time
from abc import ABC, abstractmethod
from functools import partial
from typing import Any, BinaryIO, cast
from zlib import crc32

import msgspec
import zstandard

from agenttrail.errors import AgenttrailError
from agenttrail.events import TimelineEvent
from agenttrail_shippers.long_lines import Shortener
from agenttrail_shippers.parser import Parser, masked
from agenttrail_shippers.source import Reader, Source
from agenttrail_shippers.values import Record

LONG_LINE = 4 * 2**20
_BLOCK_BYTES = 2**16
_NOT_A_RECORD = "line that is not one JSON object in UTF-8"
_CHECK_WHOLE_UP_TO = 8 * 2**20
_END_SAMPLE = 2**16
_STILL_WRITING_S = 60
_decode_quickly = msgspec.json.Decoder().decode
_decode_leniently = json.JSONDecoder(strict=False).decode


class _Position(msgspec.Struct):
    """What a reader saves in a checkpoint."""

    offset: int
    crc: int  # Of all the bytes before the offset.
    ends_crc: int | None = msgspec.field(name="ends")  # Of the first and the last of them, in a large file.
    inode: int
    context: Record
    state: Record  # The parser's.


class JsonlSource(Source):
    # Set it if a log is only ever appended to. After a new `version`, the store then drops what is no longer reported.
    keeps_history = False
    can_be_copied = True

    def context(self, path: str, previous: Record) -> Record:
        """Return what the parser needs besides the records. When it changes, the log is read again.

        `previous` is the last context, if any, and has `begun` if a session was reported under it.
        """
        return {}

    @abstractmethod
    def parser(self, path: str) -> type[Parser[Any]]: ...

    def open(self, path: str, saved: Record | None) -> Reader:
        return JsonlReader(self, path, saved)


def _stream(file: BinaryIO, compressed: bool) -> io.BufferedReader:
    file.seek(0)
    if not compressed:
        return cast(io.BufferedReader, file)
    reader: Any = zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True, closefd=False)
    return io.BufferedReader(reader)


def _record(line: bytes) -> Record | None:
    try:
        try:
            value = _decode_quickly(line)
        except (msgspec.DecodeError, ValueError):  # A BOM, a control character, broken Unicode or NaN.
            value = _decode_leniently(line.decode(errors="replace").lstrip("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _is_blank(line: bytes) -> bool:
    return not line.strip(b" \t\r\n\xef\xbb\xbf")


def first_record(path: str) -> Record:
    """Return a log's first record, or nothing if it cannot be read."""
    try:
        with open(path, "rb") as file:
            lines = _stream(file, path.endswith(".zst"))
            while (line := lines.readline(LONG_LINE)).isspace():
                pass
    except (OSError, zstandard.ZstdError):
        return {}
    return _record(line) or {}


class JsonlReader:
    def __init__(self, source: JsonlSource, path: str, saved: Record | None) -> None:
        start = msgspec.convert(saved, _Position) if saved else None
        context = source.context(path, start.context | {"begun": bool(start.state["about"])} if start else {})
        self._context = masked(context)
        new_parser = partial(source.parser(path), source.machine, context)
        self._parser = new_parser(start.state if start else None)
        self._edition = source.version if source.keeps_history else None
        self._compressed = path.endswith(".zst")
        self._file = open(path, "rb", buffering=_BLOCK_BYTES)  # noqa: SIM115 (closed by close)
        self._stat = os.fstat(self._file.fileno())
        self._lines = _stream(self._file, self._compressed)
        if start and not (start.context == self._context and self._seek(start)):
            start, self._parser, self._lines = None, new_parser(None), _stream(self._file, self._compressed)
        self._offset = start.offset if start else 0
        self._crc = start.crc if start else 0
        self._unfinished = self._bare_returns = False
        self.done = False
        self.resume_at: float | None = None
        self.position = self._file.tell()

    def _ends_crc(self, offset: int) -> int:
        size, descriptor = min(offset, _END_SAMPLE), self._file.fileno()
        return crc32(os.pread(descriptor, size, 0) + os.pread(descriptor, size, offset - size))

    def _seek(self, saved: _Position) -> bool:
        """Move to the saved offset, and return whether the bytes before it are the ones that were read."""
        remaining, crc = saved.offset, 0
        appended = self._stat.st_ino == saved.inode and self._stat.st_size > remaining and not self._compressed
        if appended and remaining > _CHECK_WHOLE_UP_TO:
            self._lines.seek(remaining)
            return self._ends_crc(remaining) == saved.ends_crc
        try:
            while chunk := self._lines.read(min(remaining, 2**20)):
                remaining, crc = remaining - len(chunk), crc32(chunk, crc)
        except zstandard.ZstdError:
            return False
        return not remaining and crc == saved.crc

    def read(self, budget: int) -> tuple[list[TimelineEvent], int]:
        start = self._offset
        try:
            self._read_lines(until=start + budget)
        except zstandard.ZstdError as error:
            if self._offset == start:
                raise AgenttrailError(f"it is not whole zstd data ({error})") from error
        self.position = self._file.tell()
        return self._take(), self._offset - start

    def _take(self) -> list[TimelineEvent]:
        events = self._parser.take()
        for event in events:
            event.edition = self._edition
        return events

    def _read_lines(self, until: int) -> None:
        """Each stage takes a block of lines, which suits the processor's caches better than taking turns does."""
        while self._offset < until and not self.done:
            block = self._lines.read1(min(_BLOCK_BYTES, until - self._offset))
            end = block.rfind(b"\n") + 1
            self._feed_lines(block[:end])
            if (rest := block[end:]) or not block:
                self._read_line(rest + self._lines.readline(LONG_LINE - len(rest)))

    def _feed_lines(self, block: bytes) -> None:
        self._offset, self._crc = self._offset + len(block), crc32(block, self._crc)
        lines = io.BytesIO(block).readlines()
        for line, record in zip(lines, [*map(_record, lines)], strict=True):
            if record is not None:
                self._parser.feed(record)
            elif not _is_blank(line):
                self._parser.skip(_NOT_A_RECORD)

    def _read_line(self, chunk: bytes) -> None:
        """Take a line that may be long or the last, given up to `LONG_LINE` bytes of it."""
        size, crc, cut = len(chunk), crc32(chunk, self._crc), False
        line: bytes | None = chunk
        if size == LONG_LINE and not chunk.endswith(b"\n"):
            shortener = Shortener()
            shortener.feed(chunk)
            while not chunk.endswith(b"\n") and (chunk := self._lines.readline(2**20)):
                size, crc = size + len(chunk), crc32(chunk, crc)
                shortener.feed(chunk)
            line, cut = shortener.line(), shortener.cut
        record = _record(line) if line else None
        blank = record is None and line is not None and _is_blank(line)
        if not chunk.endswith(b"\n"):
            self._bare_returns = record is None and b"}\r{" in chunk
            self.done = True
            if record is None:
                self._unfinished = not blank or (self._compressed and not self._offset and self._stat.st_size > 20)
                return
        self._offset, self._crc = self._offset + size, crc
        if record is not None:
            if cut:
                self._parser.skip("middle cut out of a string in a line over 4 MiB")
            self._parser.feed(record)
        elif line is None:
            self._parser.skip("line over 16 MiB even with its long strings cut")
        elif not blank:
            self._parser.skip(_NOT_A_RECORD)

    def skipped(self) -> dict[str, int]:
        if self._bare_returns:
            return self._parser.skipped() | {"the file's lines end in CR alone; save it with LF or CRLF": 1}
        abandoned = self._unfinished and time.time() - self._stat.st_mtime > _STILL_WRITING_S
        return self._parser.skipped() | ({"the file ends in the middle of a record": 1} if abandoned else {})

    def save(self) -> Record:
        ends_crc = self._ends_crc(self._offset) if self._offset > _CHECK_WHOLE_UP_TO else None
        position = _Position(self._offset, self._crc, ends_crc, self._stat.st_ino, self._context, self._parser.save())
        saved: Record = msgspec.to_builtins(position)
        return saved

    def close(self) -> None:
        self._file.close()


class SettlingReader(JsonlReader, ABC):
    """For a log in which a record's meaning depends on whether another one follows at once."""

    follows_within_s = 0.1

    @abstractmethod
    def is_unsettled(self) -> bool:
        """Say whether the parser's last record is such a one."""

    @abstractmethod
    def settle(self) -> None:
        """Have the parser report what it means that nothing followed."""

    def read(self, budget: int) -> tuple[list[TimelineEvent], int]:
        events, spent = super().read(budget)
        status = os.fstat(self._file.fileno())
        if not (self.done and self.is_unsettled()) or self._unfinished or status.st_size != self.position:
            self.resume_at = None
            return events, spent
        if self.resume_at is None:
            age = max(0, time.time() - status.st_mtime)
            self.resume_at = time.monotonic() + self.follows_within_s - age
        if time.monotonic() >= self.resume_at:
            self.resume_at = None
            self.settle()
        return events + self._take(), spent
