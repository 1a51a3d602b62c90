"""Claude Code's `sessions/<pid>.json`, as written by 2.1.358. A process that is killed leaves its note behind."""

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from agenttrail_shippers.processes.notes import ProcessNote
from agenttrail_shippers.values import json_object, text

_MOST_BYTES = 2**16
_OWN_MENU = "dialog open"  # As after `/model`: the person is already there.


def _seconds(milliseconds: object) -> float | None:
    return milliseconds / 1000 if isinstance(milliseconds, int | float) and 0 < milliseconds < 2**43 else None


@lru_cache(maxsize=1024)
def _note(path: str, pid: int, modified_ns: int, size: int) -> ProcessNote | None:
    note = json_object(Path(path).read_bytes()) if size <= _MOST_BYTES else {}
    if not (session := text(note.get("sessionId"))):
        return None
    changed_at = _seconds(note.get("statusUpdatedAt")) or modified_ns / 1e9
    waiting = note.get("status") == "waiting" and note.get("waitingFor") != _OWN_MENU
    pane = text(note.get("tmux")).rpartition(".")[2]  # Of `work:@5.%5`. The names before it can be changed.
    is_idle = note.get("status") == "idle" and changed_at > (_seconds(note.get("promptedAt")) or changed_at)
    return ProcessNote(pid, f"{session}.jsonl", _seconds(note.get("startedAt")), changed_at, waiting, pane, is_idle)


def read_notes(folder: Path) -> list[ProcessNote]:
    """A note that cannot be read, or is half written, is left out."""
    notes = []
    with suppress(OSError):
        for entry in list(os.scandir(folder)):
            pid = entry.name.removesuffix(".json")
            with suppress(OSError):
                if pid != entry.name and pid.isdecimal() and len(pid) < 9 and entry.is_file():
                    notes.append(_note(entry.path, int(pid), entry.stat().st_mtime_ns, entry.stat().st_size))
    return [note for note in notes if note]
