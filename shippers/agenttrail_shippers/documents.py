"""Read a log that is a JSON document which gets rewritten, or a folder of such documents.

A source lays the documents out as a list of records. A pass feeds the parser from the last few records that it saw
before, or from the start if an earlier one has changed, and returns only the events that are new or differ. The known
gap: what a harness writes and takes out again between two passes is not seen.
"""

import json
import os
import struct
import time
from abc import abstractmethod
from collections.abc import Sequence
from copy import deepcopy
from itertools import accumulate, chain
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import msgspec

from agenttrail.events import TimelineEvent, merge
from agenttrail.ids import digest
from agenttrail_shippers.parser import Parser, masked
from agenttrail_shippers.source import Reader, Source
from agenttrail_shippers.values import Record

LARGEST_DOCUMENT = 128 * 2**20
_STILL_WRITING_S = 0.5
_SENT_ENTRY = "8s8s"  # A digest of an event's identity, and one of all that it said.


class _StillWritingError(Exception):
    """A document is not whole, and was changed a moment ago."""


def _decode(content: bytes) -> object:
    try:
        return msgspec.json.decode(content)
    except (msgspec.DecodeError, ValueError):  # A BOM, UTF-16, a control character, broken Unicode or NaN.
        return json.loads(content.decode(json.detect_encoding(content), errors="replace"), strict=False)


class Documents:
    """Opens the documents of one pass, and notes why any was left out."""

    def __init__(self, patient: bool = False, memory: Record | None = None) -> None:
        self.patient = patient  # Whether to wait for a document that is being written.
        # A source notes here what it has seen and the harness will erase, and finds it again at the log's next pass.
        # It is lost with the checkpoint, so no total may be counted twice without it.
        self.memory = memory or {}
        self.left_out: list[str] = []
        self.bytes_read = 0

    def _content(self, path: str | Path) -> tuple[bytes, float] | None:
        """Return the file's bytes, and the seconds since they changed."""
        try:
            with open(path, "rb") as file:
                if os.fstat(file.fileno()).st_size > LARGEST_DOCUMENT:
                    self.left_out.append(f"document over {LARGEST_DOCUMENT // 2**20} MiB")
                    return None
                content = file.read()
                age_s = time.time() - os.fstat(file.fileno()).st_mtime
        except FileNotFoundError:
            return None
        self.bytes_read += len(content)
        return content, age_s

    def wait_after(self, changed_at: float) -> None:
        """Put the pass off for a moment if that time has only just gone by, since more is about to be written."""
        if self.patient and abs(time.time() - changed_at) < _STILL_WRITING_S:
            raise _StillWritingError

    def read_lines(self, path: str | Path) -> list[Record]:
        """Return the objects in a file that has one on each line. A last line that is not whole may yet be finished."""
        content, _ = self._content(path) or (b"", 0)
        records, lines = [], content.split(b"\n")
        for number, line in enumerate(lines, 1):
            try:
                value = _decode(line)
            except (ValueError, RecursionError):
                value = None
            if isinstance(value, dict):
                records.append(value)
            elif line.strip() and number < len(lines):
                self.left_out.append("line that is not one JSON object in UTF-8")
        return records

    def read(self, path: str | Path) -> object:
        """Return the document's value, or None if it is missing, too large or damaged."""
        if not (found := self._content(path)):
            return None
        content, age_s = found
        try:
            return _decode(content)
        except (ValueError, RecursionError):
            if self.patient and abs(age_s) < _STILL_WRITING_S:
                raise _StillWritingError from None
            self.left_out.append("document that is not whole JSON" if content.strip() else "empty document")
            return None


class Contents(NamedTuple):
    """A log as it stands. Whatever changes often, such as a status or a total, belongs in the last records."""

    context: Record  # What the parser needs besides the records. When it changes, they are all fed again.
    records: Sequence[object]  # A `Path` stands for the record in that file, which is opened only when it is fed.


class DocumentSource(Source):
    unsettled = 8  # How many of the last records may still change. A change to an earlier one only costs more time.
    can_be_copied = True

    @abstractmethod
    def contents(self, path: str, documents: Documents) -> Contents | None:
        """Lay the log out as records, with `documents.read`. Return None if its main document gave nothing."""

    @abstractmethod
    def parser(self, path: str) -> type[Parser[Any]]: ...

    def open(self, path: str, saved: Record | None) -> Reader:
        return DocumentReader(self, path, saved)


class _Position(msgspec.Struct):
    """What a reader saves in a checkpoint."""

    settled: int = 0  # How many records the parser had been fed when its state was saved.
    crc: int = 0  # Of those records.
    context: Record = {}
    state: Record | None = None
    sent: bytes = b""  # An entry for each event that was returned.
    memory: Record = {}


def _mark(record: object) -> bytes:
    """Return bytes that change when the record does."""
    if isinstance(record, Path):
        try:
            status = record.stat()
        except FileNotFoundError:
            return b""
        return os.fsencode(f"{record} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}")
    try:
        return msgspec.json.encode(record)
    except (ValueError, RecursionError):  # It holds half of a surrogate pair.
        return ascii(record).encode()


class DocumentReader:
    def __init__(self, source: DocumentSource, path: str, saved: Record | None) -> None:
        self._source, self._path = source, path
        self._saved = msgspec.convert(saved or {}, _Position)
        is_whole = len(self._saved.sent) % struct.calcsize(_SENT_ENTRY) == 0
        self._sent: dict[bytes, bytes] = dict(struct.iter_unpack(_SENT_ENTRY, self._saved.sent if is_whole else b""))
        self._documents = Documents(memory=deepcopy(self._saved.memory))
        self._wait_until: float | None = None
        self._parser: Parser[Any] | None = None
        self._records: Sequence[object] = ()
        self._crcs = [0]  # Of each opening of the records, from the empty one to the whole.
        self._context: Record = {}
        self._fed = 0
        self._size = os.stat(path).st_size
        self.done = False
        self.resume_at: float | None = None
        self.position = 0
        if self._saved.state:  # A state that does not fit must be refused here, where the shipper starts over.
            msgspec.convert(self._saved.state, source.parser(path).state_type)

    def _load(self) -> None:
        self._documents.left_out.clear()
        contents = self._source.contents(self._path, self._documents)
        if contents is None:
            return
        self._records, self._context, saved = contents.records, masked(contents.context), self._saved
        self._crcs = list(accumulate(self._records, lambda crc, record: crc32(_mark(record), crc), initial=0))
        unchanged = saved.context == self._context and self._crcs[saved.settled : saved.settled + 1] == [saved.crc]
        self._fed, state = (saved.settled, deepcopy(saved.state)) if unchanged else (0, None)
        self._parser = self._source.parser(self._path)(self._source.machine, contents.context, state)

    def _feed(self, parser: Parser[Any], record: object) -> int:
        """Feed one record, and return about how many bytes it took."""
        if isinstance(record, Path):
            documents = Documents(self._documents.patient)
            record = documents.read(record)
            for reason in documents.left_out:
                parser.skip(reason)
            if record is None:
                return documents.bytes_read
        if isinstance(record, dict):
            parser.feed(record)
        else:
            parser.skip("record that is not a JSON object")
        return len(_mark(record))

    def _feed_up_to(self, parser: Parser[Any], end: int, budget: int) -> int:
        spent = 0
        while self._fed < end and spent < budget:
            spent += self._feed(parser, self._records[self._fed])
            self._fed += 1
        return spent

    def _advance(self, parser: Parser[Any], budget: int) -> int:
        """Feed about that many bytes, and save the parser's state for as long as the records are settled."""
        spent, settled = 0, len(self._records) - self._source.unsettled
        if self._fed < settled:
            spent = self._feed_up_to(parser, settled, budget)
            self._saved = _Position(self._fed, self._crcs[self._fed], self._context, parser.save())
        return spent + self._feed_up_to(parser, len(self._records), budget - spent)

    def _unsent(self, events: list[TimelineEvent]) -> list[TimelineEvent]:
        merged: dict[bytes, TimelineEvent] = {}
        for event in events:
            key = bytes.fromhex(digest(event.session.key, event.id))
            merged[key] = merge(merged[key], event) if key in merged else event
        said = {key: bytes.fromhex(digest(event)) for key, event in merged.items()}
        unsent = [event for key, event in merged.items() if self._sent.get(key) != said[key]]
        self._sent |= said
        return unsent

    def read(self, budget: int) -> tuple[list[TimelineEvent], int]:
        self._documents.patient = self._wait_until is None or time.monotonic() < self._wait_until
        spent, loaded, self.resume_at = 0, self._documents.bytes_read, None
        try:
            if self._parser is None:
                self._load()
            if self._parser:
                spent = self._advance(self._parser, budget)
        except _StillWritingError:
            self.resume_at = self._wait_until = self._wait_until or time.monotonic() + _STILL_WRITING_S
        self.done = self._fed == len(self._records)
        self.position = self._size * self._fed // len(self._records) if self._records else self._size
        events = self._unsent(self._parser.take()) if self._parser else []
        return events, max(spent, self._documents.bytes_read - loaded)

    def skipped(self) -> dict[str, int]:
        skipped = self._parser.skipped() if self._parser else {}
        for reason in self._documents.left_out:
            skipped[reason] = skipped.get(reason, 0) + 1
        return skipped

    def save(self) -> Record:
        sent = b"".join(chain.from_iterable(self._sent.items()))
        position = msgspec.structs.replace(self._saved, sent=sent, memory=masked(self._documents.memory))
        saved: Record = msgspec.to_builtins(position)
        return saved

    def close(self) -> None:
        self._records = ()
