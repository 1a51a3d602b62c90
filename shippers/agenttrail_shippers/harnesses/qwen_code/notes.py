"""Find which chat each interactive Qwen Code has open, from the `.runtime.json` beside that chat.

These files outlive their processes, so they are searched only when the register of running processes changes. The
register's own files hold a token, and are listed but never opened.
"""

import os
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from agenttrail_shippers.processes.notes import ProcessNote
from agenttrail_shippers.values import count, json_object, number

_ENDING = ".runtime.json"
_SETTLES_S = 2  # The register and the chat's file are written apart, in either order.


class OpenChat(NamedTuple):
    path: Path
    note: ProcessNote


class _Registered(NamedTuple):
    pid: int
    changed_at: float


def _registered(folder: Path) -> frozenset[_Registered]:
    found = set()
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            pid = entry.name.removesuffix(".json")
            with suppress(OSError):
                if pid.isdecimal() and len(pid) < 9:
                    found.add(_Registered(int(pid), entry.stat().st_mtime))
    return frozenset(found)


def _search(projects: Path, registered: frozenset[_Registered]) -> list[OpenChat]:
    pids, chats = {each.pid for each in registered}, []
    for path in projects.glob(f"*/chats/*{_ENDING}"):
        with suppress(OSError):
            runtime, log = json_object(path.read_bytes()), path.with_name(path.name.removesuffix(_ENDING) + ".jsonl")
            if (pid := count(runtime.get("pid"))) in pids and (opened_at := number(runtime.get("started_at"))):
                chats.append(OpenChat(log, ProcessNote(pid, log.name, None, opened_at, waiting=False)))
    return chats


_search_once = lru_cache(maxsize=4)(_search)


def open_chats(home: Path, projects: Path) -> list[OpenChat]:
    """A killed process stays in the register, and its pid may have been used again."""
    if not (registered := _registered(home / "sessions")):
        return []
    is_settled = all(abs(time.time() - each.changed_at) > _SETTLES_S for each in registered)
    return (_search_once if is_settled else _search)(projects, registered)
