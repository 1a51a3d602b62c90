"""The store of releases before 1.2, which has a JSON file for each row of the later tables.

A session is `storage/session/PROJECT/ID.json`, a message `storage/message/SESSION/ID.json`, and a part
`storage/part/MESSAGE/ID.json`. Only the sessions are watched, since each message has a folder. The others are polled.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from agenttrail.ids import digest
from agenttrail_shippers.documents import Documents
from agenttrail_shippers.harnesses.opencode.tables import UNSETTLED, Message, Parts, entries
from agenttrail_shippers.parser import LEFT_OUT
from agenttrail_shippers.source import Stamp
from agenttrail_shippers.tables import Cursor, Entry, Rows
from agenttrail_shippers.values import Record, count, mapping, nested, text

_STILL_WRITING_S = 2


def _files(folder: Path) -> list[Path]:
    """Return the documents in the order of their ids, which is the order in which they were made."""
    try:
        return [folder / name for name in sorted(os.listdir(folder)) if name.endswith(".json")]
    except (FileNotFoundError, NotADirectoryError):
        return []


class StoredSession:
    def __init__(self, path: str) -> None:
        self._path = Path(path)
        self.id, self.storage = self._path.stem, self._path.parent.parent.parent
        self._messages = self.storage / "message" / self.id
        self._is_being_written = False

    def lineage(self) -> list[str]:
        """Return the session, its parent, and so on up to its root. A family is kept in one project's folder."""
        line = [self.id]
        with suppress(OSError, ValueError):
            while parent := text(mapping(Documents().read(self._path.with_stem(line[-1]))).get("parentID")):
                if parent in line:
                    break
                line.append(parent)
        return line

    def stamp(self) -> Stamp | None:
        try:
            statuses = [self._path.stat()]
        except OSError:
            return None
        with suppress(OSError):  # The reader reports it.
            statuses.append(self._messages.stat())
            for message in _files(self._messages)[-UNSETTLED:]:
                statuses += map(os.stat, [message, *_files(self.storage / "part" / message.stem)])
        signature = digest([(each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in statuses])
        return Stamp(max(each.st_mtime for each in statuses), signature)

    def _read(self, path: Path, documents: Documents) -> Record:
        """A file that is not whole gives a record with only the reason, for the parser to count."""
        documents.left_out.clear()
        record = documents.read(path)
        if record is None:
            with suppress(FileNotFoundError):
                self._is_being_written |= abs(time.time() - path.stat().st_mtime) < _STILL_WRITING_S
        return {LEFT_OUT: documents.left_out[0]} if documents.left_out else mapping(record)

    def _parts(self, message: str) -> Parts:
        documents, files = Documents(), _files(self.storage / "part" / message)
        records = [self._read(each, documents) | {"id": each.stem, "created": None} for each in files]
        return Parts(records, documents.bytes_read)

    def _entries(self, after: Cursor) -> Iterator[Entry]:
        found = {each.stem: self._read(each, Documents()) for each in _files(self._messages) if each.stem > after.id}
        messages = [Message(count(nested(data, ("time", "created"))), name, data) for name, data in found.items()]
        for entry in entries(messages, self._parts):
            yield entry._replace(cursor=None) if self._is_being_written else entry

    @contextmanager
    def rows(self, known: Record, after: Cursor) -> Iterator[Rows | None]:
        """`known` is added to the context, and overrides what the session's file says."""
        self._is_being_written = False
        session = self._read(self._path, Documents())
        context = {name: session.get(name) for name in ("directory", "title", "version")}
        context |= {"id": self.id, "time_created": nested(session, ("time", "created")), "lineage": self.lineage()}
        yield Rows(context | known, self._entries(after)) if session and LEFT_OUT not in session else None
