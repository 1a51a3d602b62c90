"""Codex's rollouts, as written by 0.29.0, 0.77.0, 0.144.6 and 0.177.4.

Keys: a session is the `id` of the first `session_meta`, a turn its `turn_id`, a call its `call_id` and a response
its `response_id`. Where a release has no id, and for prompts and replies, whose ids `codex migrate-rollouts`
changes, the key is the record's time with its text or its running totals.
`history.py` says what names an event in a copy.
"""

import glob
import math
import os
import re
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

from agenttrail.ids import digest
from agenttrail.times import parse_time
from agenttrail_shippers.harnesses.codex import HARNESS, names
from agenttrail_shippers.harnesses.codex.records import created_at, lineage
from agenttrail_shippers.harnesses.codex.rollout import Rollout
from agenttrail_shippers.jsonl import JsonlReader, JsonlSource, first_record
from agenttrail_shippers.parser import Parser
from agenttrail_shippers.source import Machine, Reader
from agenttrail_shippers.values import Record, mapping

_FOLDERS = ("sessions", "archived_sessions")
_STAMP = re.compile(rb'^\{"timestamp": ?"([^"]+)"', re.MULTILINE)
_TAIL_BYTES = 2**18


def thread_id(path: str) -> str:
    """Return the UUID in a rollout's name. A thread that was reverted goes on in a file named `THREAD_ROLLOUT`."""
    return os.path.basename(path).partition(".jsonl")[0].partition("_")[0][-36:]


@lru_cache(maxsize=2**14)
def _family(path: str, is_empty: bool) -> str:
    return lineage(mapping(first_record(path).get("payload"))).get("root_id") or thread_id(path)


def _is_whole_until(log: Path, thread: str, ts: float) -> bool:
    """Return whether a thread's log has its beginning, and goes on to that time. A compressed one is finished."""
    if mapping(first_record(str(log)).get("payload")).get("id") != thread:
        return False
    if log.suffix == ".zst":
        return True
    try:
        with log.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            stamps = _STAMP.findall(file.read(_TAIL_BYTES))
    except OSError:
        return False
    return bool(stamps) and (parse_time(stamps[-1].decode(errors="replace")) or 0) >= ts


def _has_parent_log(path: str) -> bool:
    """Return whether this is a subagent's log, and its parent's has all that it can have replayed.

    That log is looked for beside this one, and in the folder of the day it began.
    """
    related = lineage(mapping(first_record(path).get("payload")))
    if related.get("relation") != "subagent" or not (began := created_at(parent := related["parent_id"])):
        return False
    folder = Path(path).parent
    folders = {folder, *(each / time.strftime("%Y/%m/%d", time.localtime(began)) for each in folder.parents[2:3])}
    patterns = (f"rollout-*-{glob.escape(parent)}{ending}" for ending in (".jsonl", ".jsonl.zst"))
    logs = (log for pattern in patterns for each in folders for log in each.glob(pattern))
    return any(_is_whole_until(log, parent, created_at(thread_id(path)) or math.inf) for log in logs)


class _RolloutReader(JsonlReader):
    def __init__(self, source: JsonlSource, path: str, saved: Record | None, index: names.Names) -> None:
        super().__init__(source, path, saved)
        self._index = index

    def _read_lines(self, until: int) -> None:
        super()._read_lines(until)
        if self.done and (name := self._index.by_thread.get(self._parser.state.about.get("id"))):
            cast(Rollout, self._parser).name(name)


class Codex(JsonlSource):
    name = HARNESS.name
    version = 2
    keeps_history = True
    pattern = re.compile(r"(?:.*/)?rollout-[^/]*\.jsonl(?:\.zst)?")
    side_files = re.compile(r"(?:history|session_index)\.jsonl")
    depth = 5

    def __init__(self, machine: Machine, extra: Sequence[Path] = ()) -> None:
        super().__init__(machine, extra)
        homes = (self._home(), *(folder.parent if folder.name in _FOLDERS else folder for folder in extra))
        self._names = names.Names(home / names.FILE_NAME for home in homes)

    def _home(self) -> Path:
        return self.machine.folder("CODEX_HOME", self.machine.home / ".codex")

    def roots(self, projects: Collection[str]) -> list[Path]:
        return [*(self._home() / name for name in _FOLDERS), *self.extra_roots(*_FOLDERS)]

    def read_index(self) -> bool:
        return self._names.refresh()

    def index_entry(self, path: str) -> str:
        name = self._names.by_thread.get(thread_id(path))
        return digest(*name) if name else ""

    def family(self, path: str) -> str:
        try:
            return _family(path, not os.path.getsize(path))
        except OSError:
            return path

    def relatives(self, recent: Mapping[str, float], old: Mapping[str, float]) -> Iterable[tuple[str, float]]:
        active = {self.family(path): at for path, at in sorted(recent.items(), key=lambda item: item[1])}
        since = min(created_at(root) or math.inf for root in active)  # No relative is older than its root.
        for path, at in old.items():
            if (family := self.family(path) if at >= since else thread_id(path)) in active:
                yield path, active[family]

    def context(self, path: str, previous: Record) -> Record:
        # What has been reported stays as it is if the parent's log comes or goes later.
        has_parent_log = previous.get("has_parent_log") if previous.get("begun") else _has_parent_log(path)
        return {"id": thread_id(path), "has_parent_log": has_parent_log}

    def parser(self, path: str) -> type[Parser[Any]]:
        return Rollout

    def open(self, path: str, saved: Record | None) -> Reader:
        return _RolloutReader(self, path, saved, self._names)
