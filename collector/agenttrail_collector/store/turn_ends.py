"""Note in the table `inbox` each turn that ends live, and the end of the last reply, as a session's events are written.

A turn ends live if its end is news when it arrives, or if the turn was seen under way and an outage held back its end.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

from agenttrail.cleaning import printable, safe_text
from agenttrail.events import Kind, Session, TimelineEvent
from agenttrail.pairing import CALL, TURN, TURN_WORK
from agenttrail.times import microseconds
from agenttrail_collector.database.event_codec import COLUMNS, EventCodec, without_text
from agenttrail_collector.sessions import unread
from agenttrail_collector.sessions.state import SILENCE_ENDS_S
from agenttrail_collector.sessions.unread import NEWS_FOR_S, REDATED_S, Entry

REPLY_CHARACTERS = 400
_LONGEST_WORD = 40
_TELLING: tuple[Kind, ...] = (*TURN_WORK, TURN.closes, "error", "session_end")


class _Stored(NamedTuple):
    event: TimelineEvent  # Without its text.
    number: int


def reply_end(text: str) -> str:
    """Return the end of a text, from the start of a word if one is near."""
    end = printable(text.rstrip()[-2 * REPLY_CHARACTERS :]).strip()
    if len(end) > REPLY_CHARACTERS:
        end = end[-REPLY_CHARACTERS:]
        word_end = next((at for at, character in enumerate(end[:_LONGEST_WORD]) if character.isspace()), 0)
        end = "…" + end[word_end:].lstrip()
    return safe_text(end)  # A control character that is dropped may have split a secret.


def _is_reply(event: TimelineEvent) -> bool:
    return event.kind == "message" and event.typed_data["sender"] is None


def _ends_turn(event: TimelineEvent) -> bool:
    if event.kind == "error":
        return event.status == "error" and not event.typed_data["retried"]
    return event.kind == TURN.closes or bool(event.typed_data["may_end_turn"])


class _Turns:
    """Reads one session's latest events."""

    def __init__(self, db: sqlite3.Connection, number: int, session: Session) -> None:
        self._db, self._number, self._session = db, number, session

    def _newest_first(self, kinds: Sequence[Kind], after: float = 0) -> Iterator[_Stored]:
        """Asides are left out."""
        select = f"""SELECT number, {COLUMNS} FROM events INDEXED BY events_by_session
            WHERE session = ? AND ts > ? AND kind IN ({", ".join("?" * len(kinds))}) ORDER BY ts DESC, seq DESC"""
        with closing(self._db.execute(select, (self._number, microseconds(after), *kinds))) as rows:
            for number, *row in rows:
                if not (event := without_text(self._session, row)).typed_data["note"]:
                    yield _Stored(event, number)

    def has(self, kinds: Sequence[Kind], after: float) -> bool:
        return any(self._newest_first(kinds, after))

    def went_on_after(self, ended_at: float) -> bool:
        """Say whether another turn has begun. What follows an end closely may be another route's report of it."""
        return self.has((TURN.opens, CALL.opens), ended_at) or self.has(("message", "error"), ended_at + REDATED_S)

    def last_word(self) -> tuple[TimelineEvent | None, bool]:
        """Return the latest event of a turn, and whether the turn ended with it, as with a reply before a good exit."""
        has_exited = False
        for event, _ in self._newest_first(_TELLING):
            if event.kind != "session_end":
                return event, _ends_turn(event) or (has_exited and _is_reply(event))
            has_exited = event.status == "ok"
        return None, False

    def length_s(self, end: TimelineEvent) -> float:
        """A prompt that is typed during a turn joins it. A turn that no prompt began starts with its first work."""
        if end.kind == TURN.closes and end.duration_s:
            return end.duration_s
        began_at, has_work, has_prompt = end.ts, False, False
        for event, _ in self._newest_first((*TURN_WORK, TURN.closes)):
            is_another_turn = has_prompt and not (end.turn_id and event.turn_id == end.turn_id)
            if is_another_turn or (has_work and event.kind == TURN.closes):
                break
            if event.kind != TURN.closes:
                began_at, has_work, has_prompt = event.ts, True, has_prompt or event.kind == TURN.opens
        return end.ts - began_at

    def with_reply(self, entry: Entry, codec: EventCodec) -> Entry:
        number = next((each.number for each in self._newest_first(["message"]) if _is_reply(each.event)), None)
        if number == entry.reply_number:
            return entry
        row = self._db.execute(f"SELECT {COLUMNS} FROM events WHERE number = ?", [number]).fetchone()
        reply = codec.unpack(self._session, row) if row else None
        return entry._replace(reply_number=number, reply=(reply and reply_end(reply.body or reply.detail)) or None)


def _with_turn(entry: Entry, turns: _Turns, news_from: float) -> Entry:
    last, is_end = turns.last_word()
    if entry.dismissed_at is not None and turns.went_on_after(entry.dismissed_at):
        entry = entry._replace(dismissed_at=None)
    is_cancelled = last is not None and last.kind == TURN.closes and last.status == "cancelled"  # A person was there.
    if entry.ended_at is not None and last and not is_cancelled and not turns.went_on_after(entry.ended_at):
        return entry
    entry = entry._replace(ended_at=None, turn_s=None, unread=False)
    if not last or is_cancelled:
        return entry._replace(watched_at=None)
    if not is_end:
        return entry._replace(watched_at=last.ts) if last.ts >= news_from else entry
    if last.ts < news_from and (entry.watched_at is None or turns.has([TURN.opens], entry.watched_at)):
        return entry._replace(watched_at=None)
    watched_at = None if last.kind == TURN.closes else last.ts  # A turn may go on after a reply or an error.
    return entry._replace(watched_at=watched_at, ended_at=last.ts, turn_s=turns.length_s(last), unread=True)


def update(db: sqlite3.Connection, codec: EventCodec, number: int, session: Session, age_s: float, now: float) -> None:
    """Call it when a session's events have changed. `age_s` is the time since its last activity."""
    old = unread.entry_of(db, number)
    if old and session.relation == "subagent":  # That can turn out later.
        db.execute("DELETE FROM inbox WHERE session = ?", [number])
    if session.relation == "subagent" or (not old and age_s > SILENCE_ENDS_S):
        return
    (noticing_from,) = db.execute("SELECT noticing_from FROM store").fetchone()
    news_from = float("inf") if noticing_from is None else max(noticing_from, now - NEWS_FOR_S)
    turns = _Turns(db, number, session)
    new = turns.with_reply(_with_turn(old or Entry(), turns, news_from), codec)
    if new != (old or Entry()):
        unread.save(db, number, new)
