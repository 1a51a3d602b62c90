"""Write what recorded terminals send, inside the store's transaction."""

import sqlite3
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from agenttrail.event_data import EventData
from agenttrail.events import Session, TimelineEvent
from agenttrail.ids import digest
from agenttrail.terminal import HARNESS, Frame, TerminalRecord
from agenttrail.times import microseconds
from agenttrail_collector.database.compression import pack_body
from agenttrail_collector.database.drops import Drop
from agenttrail_collector.terminals import line_store, recording_budget
from agenttrail_collector.terminals.recordings import SILENT_AFTER_S

_ROW_CHANGES_EVERY_S = 2  # How often output alone makes a session's row worth fetching again.
GAP = Drop("terminal output that the spool could not hold", "gap")
_KEEP_FAMILIES = """UPDATE families SET active_at = max(active_at, ?)
    WHERE root_key IN (SELECT root_key FROM sessions JOIN links ON key = session_key WHERE recording = ?)"""
_TIMES = "SELECT number, active_at, seen_at FROM recordings WHERE id = ?"
_CURRENT_SESSION = "SELECT session_key FROM links WHERE recording = ? ORDER BY own, since DESC LIMIT 1"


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


def _write_lines(db: sqlite3.Connection, recording: int, lines: Sequence[TerminalRecord]) -> int:
    """Return how many of the new ones stand for gaps."""
    new = {each.seq: each for each in lines}
    select = "SELECT seq FROM lines WHERE recording = ? AND seq BETWEEN ? AND ?"
    for (stored,) in db.execute(select, (recording, min(new), max(new))):
        new.pop(stored, None)
    line_store.append(db, recording, list(new.values()))
    return [each.kind for each in new.values()].count("terminal_gap")


def _last_seen(seen_at: float, heartbeats: Sequence[float]) -> float:
    """A heartbeat from well before the last one means that the sender's clock was fast, and has been put right."""
    for ts in heartbeats:
        seen_at = ts if ts < seen_at - SILENT_AFTER_S else max(seen_at, ts)
    return seen_at


def write_records(db: sqlite3.Connection, records: Sequence[TerminalRecord], revision: int) -> tuple[bool, int]:
    """Return whether a session's row may have changed, and how many gaps arrived."""
    changed, gaps = False, 0
    for recording, group in groupby(records, attrgetter("recording")):
        batch = list(group)
        began_at, stored = batch[0].ts, db.execute(_TIMES, (recording,)).fetchone()
        number, active_at, seen_at = stored or (_number(db, recording, began_at), began_at, began_at)
        size, batch = recording_budget.size_of(db, number), recording_budget.untrimmed(db, number, batch)
        frames = [each for each in batch if each.kind == "terminal_frame"]
        rows = (
            (number, each.seq, microseconds(each.ts), Frame.is_key(each.text), pack_body(each.text)) for each in frames
        )
        db.executemany("INSERT OR IGNORE INTO frames VALUES (NULL, ?, ?, ?, ?, ?)", rows)
        if lines := [each for each in batch if each.kind in ("terminal_line", "terminal_gap")]:
            gaps += _write_lines(db, number, lines)
        if frames or lines:
            changed |= recording_budget.enforce(db, number, size, max([each.seq for each in batch]))
        active_at = max([active_at] + [each.ts for each in frames + lines])
        now_seen = max(active_at, _last_seen(seen_at, [each.ts for each in batch if each.kind == "terminal_alive"]))
        db.execute("UPDATE recordings SET active_at = ?, seen_at = ? WHERE number = ?", (active_at, now_seen, number))
        row_changed = now_seen // _ROW_CHANGES_EVERY_S != seen_at // _ROW_CHANGES_EVERY_S
        if lines or row_changed:
            db.execute(_KEEP_FAMILIES, (now_seen, number))
        if row_changed:
            db.execute(f"UPDATE sessions SET revision = ? WHERE key = ({_CURRENT_SESSION})", (revision, number))
            changed = True
    return changed, gaps
