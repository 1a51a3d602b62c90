"""Write what recorded terminals send, inside the store's transaction."""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from agenttrail.event_data import EventData
from agenttrail.events import Session, TimelineEvent
from agenttrail.ids import digest
from agenttrail.terminal import HARNESS, Frame, TerminalRecord
from agenttrail.times import microseconds
from agenttrail_collector.database.compression import pack_body
from agenttrail_collector.database.drops import Drop
from agenttrail_collector.terminals import line_rows, line_store, recording_budget
from agenttrail_collector.terminals.recordings import SILENT_AFTER_S

_ROW_CHANGES_EVERY_S = 2  # How often output alone makes a session's row worth fetching again.
GAP = Drop("terminal output that the spool could not hold", "gap")
_KEEP_FAMILIES = """UPDATE families SET active_at = max(active_at, ?)
    WHERE root_key IN (SELECT root_key FROM sessions JOIN links ON key = session_key WHERE recording = ?)"""
_STATES = """SELECT id, number, active_at, seen_at, coalesce(size, 0), gap NOT NULL,
        (SELECT coalesce(max(seq), -1) FROM lines WHERE recording = recordings.number)
    FROM recordings WHERE id IN (SELECT value FROM json_each(?))"""
_CURRENT_SESSION = "SELECT session_key FROM links WHERE recording = ? ORDER BY own, since DESC LIMIT 1"


class _State(NamedTuple):
    """A recording as it was before a write."""

    number: int
    active_at: float
    seen_at: float
    size: int
    has_gap: bool
    last_line_seq: int


class _Arrival(NamedTuple):
    """What a batch holds for one recording."""

    state: _State
    frames: list[TerminalRecord]
    lines: list[TerminalRecord]
    heartbeats: list[float]


def _number(db: sqlite3.Connection, recording: str, ts: float) -> int:
    """Return the recording's number, and add it if it is new."""
    insert = "INSERT OR IGNORE INTO recordings (id, started_at, active_at, seen_at, size) VALUES (?1, ?2, ?2, ?2, 0)"
    db.execute(insert, (recording, ts))
    number: int = db.execute("SELECT number FROM recordings WHERE id = ?", (recording,)).fetchone()[0]
    return number


def ticket_event(session: Session, ticket: str, ts: float) -> TimelineEvent:
    detail = f"ticket: {ticket}" if ticket else "The ticket was removed"
    return TimelineEvent(
        session,
        digest("ticket", ts),
        ts,
        "config",
        route="terminal",
        seq=2 * 10**9,
        detail=detail,
        data=EventData(ticket=ticket),
    )


def write_links(db: sqlite3.Connection, events: Sequence[TimelineEvent]) -> Iterator[TimelineEvent]:
    """Note what the events say about recordings. If a terminal's ticket was changed, yield it for each new session."""
    for event in events:
        if event.route != "terminal" or (recording := (data := event.typed_data)["recording"]) is None:
            continue
        number, is_own_session = _number(db, recording, event.ts), event.harness == HARNESS
        if event.kind == "session_end":
            exit_code = data["exit_code"]
            db.execute(
                "UPDATE recordings SET ended_at = ?, exit_code = ? WHERE number = ?", (event.ts, exit_code, number)
            )
        elif (since := data["since"]) is not None:
            db.execute(
                "INSERT OR IGNORE INTO links VALUES (?, ?, ?, ?)", (number, is_own_session, since, event.session.key)
            )
            if is_own_session:
                command = data["title"] or ""
                db.execute(
                    "UPDATE recordings SET started_at = ?, command = ? WHERE number = ?", (event.ts, command, number)
                )
            ticket, changed_at = db.execute(
                "SELECT ticket, ticket_at FROM recordings WHERE number = ?", (number,)
            ).fetchone()
            if changed_at and not is_own_session:
                yield ticket_event(event.session, ticket, max(changed_at, event.ts))


def note_ticket(db: sqlite3.Connection, session: Session, ticket: str, ts: float) -> None:
    """A ticket outlasts `/clear`, so the terminals that show the session now remember it."""
    for (number,) in db.execute("SELECT recording FROM links WHERE session_key = ?", (session.key,)).fetchall():
        if db.execute(_CURRENT_SESSION, (number,)).fetchone() == (session.key,):
            db.execute("UPDATE recordings SET ticket = ?, ticket_at = ? WHERE number = ?", (ticket, ts, number))


def _states(db: sqlite3.Connection, first_times: Mapping[str, float]) -> dict[str, _State]:
    """Return these recordings' states by their ids. Those that are new are added, at the times given."""
    states = {name: _State(*row) for name, *row in db.execute(_STATES, [json.dumps([*first_times])])}
    for name, ts in first_times.items():
        if name not in states:
            states[name] = _State(_number(db, name, ts), ts, ts, size=0, has_gap=False, last_line_seq=-1)
    return states


def _new_lines(db: sqlite3.Connection, state: _State, lines: Sequence[TerminalRecord]) -> list[TerminalRecord]:
    new = {each.seq: each for each in lines}
    if (first := min(new)) <= state.last_line_seq:
        for stored in line_rows.stored_seqs(db, state.number, first, max(new)):
            new.pop(stored, None)
    return list(new.values())


def _last_seen(seen_at: float, heartbeats: Sequence[float]) -> float:
    """A heartbeat from well before the last one means that the sender's clock was fast, and has been put right."""
    for ts in heartbeats:
        seen_at = ts if ts < seen_at - SILENT_AFTER_S else max(seen_at, ts)
    return seen_at


def _sorted_out(db: sqlite3.Connection, records: Sequence[TerminalRecord]) -> Iterator[_Arrival]:
    by_recording: dict[str, list[TerminalRecord]] = {}
    for name, group in groupby(records, attrgetter("recording")):
        by_recording.setdefault(name, []).extend(group)
    states = _states(db, {name: batch[0].ts for name, batch in by_recording.items()})
    for name, batch in by_recording.items():
        if (state := states[name]).has_gap:
            batch = recording_budget.untrimmed(db, state.number, batch)
        yield _Arrival(
            state,
            frames=[each for each in batch if each.kind == "terminal_frame"],
            lines=[each for each in batch if each.kind in ("terminal_line", "terminal_gap")],
            heartbeats=[each.ts for each in batch if each.kind == "terminal_alive"],
        )


def _write_times(db: sqlite3.Connection, arrivals: Sequence[_Arrival], revision: int) -> bool:
    """Return whether a session's row has changed."""
    times, kept, changed = [], [], []
    for state, frames, lines, heartbeats in arrivals:
        active_at = max([state.active_at] + [each.ts for each in frames + lines])
        seen_at = max(active_at, _last_seen(state.seen_at, heartbeats))
        times.append((active_at, seen_at, state.number))
        if row_changed := seen_at // _ROW_CHANGES_EVERY_S != state.seen_at // _ROW_CHANGES_EVERY_S:
            changed.append((revision, state.number))
        if lines or row_changed:
            kept.append((seen_at, state.number))
    db.executemany("UPDATE recordings SET active_at = ?, seen_at = ? WHERE number = ?", times)
    db.executemany(_KEEP_FAMILIES, kept)
    db.executemany(f"UPDATE sessions SET revision = ? WHERE key = ({_CURRENT_SESSION})", changed)
    return bool(changed)


def write_records(db: sqlite3.Connection, records: Sequence[TerminalRecord], revision: int) -> tuple[bool, int]:
    """Return whether a session's row may have changed, and how many gaps arrived.

    A batch often has a little from each of many recordings, so most statements serve all of them.
    """
    if not records:
        return False, 0
    arrivals = {each.state.number: each for each in _sorted_out(db, records)}
    frames = [
        (number, frame.seq, microseconds(frame.ts), Frame.is_key(frame.text), pack_body(frame.text))
        for number, each in arrivals.items()
        for frame in each.frames
    ]
    db.executemany("INSERT OR IGNORE INTO frames VALUES (NULL, ?, ?, ?, ?, ?)", frames)
    lines = {number: _new_lines(db, each.state, each.lines) for number, each in arrivals.items() if each.lines}
    line_store.append(db, lines)
    trimmed = False
    for number in recording_budget.due(db, {number: each.state.size for number, each in arrivals.items()}):
        grown = arrivals[number]
        last_seq = max([each.seq for each in grown.frames + grown.lines])
        trimmed |= recording_budget.enforce(db, number, grown.state.size, last_seq)
    gaps = [line.kind for new in lines.values() for line in new].count("terminal_gap")
    return _write_times(db, [*arrivals.values()], revision) or trimmed, gaps
