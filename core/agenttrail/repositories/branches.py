"""Which branch a checkout was on at a given time, by its HEAD and by the reflog of that."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from agenttrail.repositories.git_files import first_line, read_bytes

_BRANCH = re.compile(r"refs/heads/([^\s\x00-\x1f~^:?*\[\\]{1,250})")
_IN_REFTABLE = "ref: refs/heads/.invalid"
_MOST_TABLES = 50
_TABLE_NAME = re.compile(rb"^[\w-]+\.ref$", re.MULTILINE)
# HEAD's record in a reftable: no shared prefix, the name's length with the value's type, the name, and a number.
_HEAD_RECORD = re.compile(rb"\x00(?P<type>[\x20-\x23])HEAD[\x80-\xff]{0,9}[\x00-\x7f]")
_SYMBOLIC = b"\x23"
_ENTRY = re.compile(r"> (\d{1,12}) [+-]\d{4}(?:\t(?:checkout: moving from |Branch: renamed refs/heads/)(\S+) to )?")
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


class Switch(NamedTuple):
    ts: float
    left: str | None  # None if HEAD was detached.


def _branch(reference: str) -> str | None:
    found = _BRANCH.fullmatch(reference)
    return found[1] if found else None


def _head_in_reftable(folder: str) -> str | None:
    """The newest table that has HEAD decides. It sorts before all that is under `refs/`, so it is near the start."""
    names = _TABLE_NAME.findall(read_bytes(f"{folder}/tables.list"))
    for name in reversed(names[-_MOST_TABLES:]):
        table = read_bytes(f"{folder}/{name.decode()}", 4096)
        if table.startswith(b"REFT") and (record := _HEAD_RECORD.search(table)):
            value = table[record.end() :]
            if record["type"] != _SYMBOLIC or len(value) < 2:
                return None
            start, length = (1, value[0]) if value[0] < 128 else (2, (value[0] - 127) * 128 + value[1])
            return _branch(os.fsdecode(value[start : start + length]))
    return None


class Branches:
    def __init__(self, git_folder: str) -> None:
        head = first_line(f"{git_folder}/HEAD")
        if head == _IN_REFTABLE:
            self._current = _head_in_reftable(f"{git_folder}/reftable")
        else:
            self._current = _branch(head.removeprefix("ref:").strip())
        entries = _ENTRY.findall(os.fsdecode(read_bytes(f"{git_folder}/logs/HEAD", from_end=True)))
        self._known_from = int(entries[0][0]) if entries else 0
        # The reflog has whole seconds. A switch counts from the end of its second, unless HEAD's own time is in that.
        self._switches = [
            Switch(int(ts) + 1, None if _COMMIT.fullmatch(left) else _branch(f"refs/heads/{left}"))
            for ts, left in entries
            if left
        ]
        with suppress(OSError):
            changed_at = os.lstat(f"{git_folder}/HEAD").st_mtime
            self._switches = [
                each._replace(ts=changed_at) if each.ts - 1 <= changed_at < each.ts else each for each in self._switches
            ]

    def at(self, ts: float, logged: str | None = None) -> str | None:
        """Return None for a detached HEAD. What a log said stands, unless the checkout had left that branch by then."""
        if logged and not any(each.left == logged and each.ts <= ts for each in self._switches):
            return logged
        later = [each for each in self._switches if each.ts > ts >= self._known_from]
        return later[0].left if later else self._current
