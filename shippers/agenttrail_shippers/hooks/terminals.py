"""Join a session to the terminal in which its hooks fire, before it has a log.

A terminal is known by the process that leads its Unix session. The hooks' deliverer notes each terminal's session,
and `run` looks its own terminal up there. In turn, `run` leaves the key of the session that stands in for its program,
so that the hooks' first events can replace it, and one agent never shows twice.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
import psutil

from agenttrail.event_data import EventData
from agenttrail.events import Session, TimelineEvent
from agenttrail.ids import digest
from agenttrail.pairing import TURN_WORK
from agenttrail_shippers.harnesses import all_harnesses
from agenttrail_shippers.hooks import spool
from agenttrail_shippers.parser import recall, remember
from agenttrail_shippers.processes.holders import UNREADABLE, is_daemon_of
from agenttrail_shippers.values import Record

_TENANTS_FILE = "terminals.json"
_CLOCK_SLACK_S = 2
_MOST_TENANTS = 200
_LAST_SEQ = 10**9


class Tenant(msgspec.Struct):
    """The session that a terminal shows. The names are stored."""

    session: Session
    since: float
    leader: int


def _read_tenants(folder: Path) -> list[Tenant]:
    """Return them oldest first."""
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((folder / _TENANTS_FILE).read_bytes(), type=list[Tenant])
    return []


def _stand_in_file(folder: Path, leader: int) -> Path:
    return folder / f"{leader}.run"


def _stand_in(folder: Path, leader: int) -> str | None:
    """A run that was killed leaves its file behind, and its leader's id may have been used again."""
    path = _stand_in_file(folder, leader)
    with suppress(*UNREADABLE, ValueError):
        if psutil.Process(leader).create_time() <= path.stat().st_mtime + _CLOCK_SLACK_S:
            return path.read_text() or None
    return None


class RunsTerminal:
    """The side of `run`. If a file cannot be written, the recording is linked later, by the session's log."""

    def __init__(self, home: str, folder: str, leader: int, stand_in_key: str) -> None:
        self._folder, self._leader, self._version = Path(folder), leader, (0, 0)
        self._tenants: list[Tenant] = []
        with suppress(OSError):
            spool.make_folder(home, folder)
            for path in self._folder.glob("*.run"):
                if path.stem.isdecimal() and not psutil.pid_exists(int(path.stem)):
                    path.unlink(missing_ok=True)
            spool.write_private(str(_stand_in_file(self._folder, leader)), stand_in_key.encode())

    def tenant(self, after: float, is_noted: Callable[[Tenant], bool]) -> Tenant | None:
        """Return the terminal's latest session, if it began after that time. `is_noted` may know one to be ours."""
        with suppress(OSError):
            status = (self._folder / _TENANTS_FILE).stat()
            if self._version != (version := (status.st_ino, status.st_mtime_ns)):
                self._version, self._tenants = version, _read_tenants(self._folder)
        newer = (each for each in reversed(self._tenants) if each.since > after)
        return next((each for each in newer if each.leader == self._leader or is_noted(each)), None)

    def close(self) -> None:
        with suppress(OSError):
            _stand_in_file(self._folder, self._leader).unlink()


class Tenancies:
    """The side of the hooks, for one batch. `state` is kept between batches."""

    def __init__(self, folder: Path, state: Record) -> None:
        self._folder, self._state = folder, state
        self._new: list[Tenant] = []

    def _moves_in(self, leader: int, session: Session, kinds: set[str]) -> bool:
        """An agent that starts in the middle of another's turn was started by that one, and gets no terminal.

        A session whose hook knows no leader is taken to be alone in its terminal, which its agent's note may yet name.
        """
        key = digest("terminal", leader or session.key)
        holder, is_busy = recall(self._state, key, tuple[str, bool]) or ("", False)
        is_new = holder != session.key
        if is_new and (is_busy or "session_end" in kinds):
            return False
        if not kinds.isdisjoint(("turn_end", "session_end")) or is_new:
            is_busy = False
        is_busy = is_busy or ("turn_end" not in kinds and not kinds.isdisjoint(TURN_WORK))
        self._state.pop(key, None)  # It is the newest again.
        remember(self._state, key, (session.key, is_busy))
        return is_new

    def follow(self, events: Sequence[TimelineEvent], origin: spool.Origin) -> list[TimelineEvent]:
        """Take one hook's events, and return one that says where their session runs, if that is news."""
        if not (own := [event for event in events if event.session.relation != "subagent"]):
            return []
        (leader, pane), session, ts, kinds = origin, own[0].session, own[0].ts, {str(event.kind) for event in own}
        has_moved_in = self._moves_in(leader, session, kinds)
        key, said = digest(session.key, "pane"), digest(sorted(pane.items()))
        is_another_pane = bool(pane) and recall(self._state, key, str) != said
        if "session_end" in kinds or not (has_moved_in or is_another_pane or (pane and "session_start" in kinds)):
            return []
        if pane:
            remember(self._state, key, said)
        if is_daemon_of(leader, next((each.command for each in all_harnesses() if each.name == session.harness), "")):
            return []  # It serves every terminal, with the variables of the first.
        if has_moved_in:
            self._new.append(Tenant(session, ts, leader))
        data = EventData(pane=pane or None, replaces=_stand_in(self._folder, leader) if has_moved_in else None)
        if not any(data.values()):
            return []
        detail = "Its terminal is known"
        return [
            TimelineEvent(session, digest("pane", ts), ts, "state", "ok", "hook", _LAST_SEQ, detail=detail, data=data)
        ]

    def save(self) -> None:
        """Do it before the events are sent, so that a run which starts meanwhile finds its session."""
        if self._new:
            tenants = [*_read_tenants(self._folder), *self._new][-_MOST_TENANTS:]
            draft = self._folder / f"{_TENANTS_FILE}.new"
            with suppress(OSError):
                spool.write_private(str(draft), msgspec.json.encode(tenants))
                os.replace(draft, self._folder / _TENANTS_FILE)
