"""Which sessions need a person, and which changes that person is to be told of.

The wall, the browser's notifications and every notice that is sent start from here.
"""

import sqlite3
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from agenttrail.times import iso
from agenttrail_collector.queries.sessions import Queries
from agenttrail_collector.sessions.blocked.retries import RETRYING
from agenttrail_collector.sessions.rows import SessionRow
from agenttrail_collector.sessions.state import NEEDS_A_PERSON, SILENCE_ENDS_S

FINISHED = "finished"  # What the notice of a long turn's end is about. Any other is about a state.
SETTLES_S = 1  # Routes arrive a moment apart, and the first can give a state that the next corrects.
LINGERS_S = 30 * 60  # How long a failed or lost session goes on needing a person.
_WAIT_SLACK_S = 0.5
_SAME_CHANGE = "state = ? AND since >= ? AND (family = ? OR recording = ?)"


class Need(SessionRow):
    notice: int | None  # Rises with each change that the person should be told of.


class News(NamedTuple):
    """A change that still holds, with the number of its notice if it has one yet."""

    about: str
    since: float
    row: SessionRow
    notice: int | None


def _time(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def slack_s(about: str) -> float:
    """Return how much later another route may date the same change. One question can follow another closely."""
    return _WAIT_SLACK_S if about == "waiting" else SETTLES_S


def notice_of(db: sqlite3.Connection, about: str, since: float, row: SessionRow) -> int | None:
    """Another route may first have given the same change to the terminal's stand-in."""
    same = about, since - slack_s(about), row["root_key"], row["recording_id"]
    number: int | None = db.execute(f"SELECT max(number) FROM notices WHERE {_SAME_CHANGE}", same).fetchone()[0]
    return number


def _needs_a_person(row: SessionRow, now: float) -> bool:
    if row["helper"] or row["dismissed"]:
        return False
    if row["relation"] == "subagent":  # Its parent deals with its failure, and stalls with its silence.
        is_retrying = row["state"] == "stalled" and row["state_reason"].startswith(RETRYING)
        return is_retrying or row["state"] in ("waiting", "looping")
    if row["state"] in ("failed", "lost"):
        return row["terminal_live"] or row["state_since"] >= iso(now - LINGERS_S)
    return row["state"] in NEEDS_A_PERSON


def _urgency(row: SessionRow) -> tuple[bool, str, str]:
    return row["state"] != "waiting", row["state_since"], row["key"]


def recent_rows(queries: Queries, now: float) -> list[SessionRow]:
    """Return the sessions that may be active, or may need a person."""
    return queries.sessions(seen_since=queries.sleeps.before(now, SILENCE_ENDS_S))


def troubles(db: sqlite3.Connection, recent: Sequence[SessionRow], now: float) -> list[News]:
    """Return one session of each family that needs a person: those that wait and then the others, the longest first."""
    rows = sorted((row for row in recent if _needs_a_person(row, now)), key=_urgency)
    chosen: dict[str, SessionRow] = {}
    for row in sorted(rows, key=lambda row: (row["state"] != "waiting", row["relation"] == "subagent")):
        chosen.setdefault(row["root_key"], row)
    # A subagent's hook and its parent's screen see one prompt, and the first to do so gives the notice.
    firsts = {(row["root_key"], row["state"]): row for row in reversed(rows)}
    found = []
    for row in sorted(chosen.values(), key=_urgency):
        first = firsts[row["root_key"], row["state"]]
        notice = notice_of(db, row["state"], _time(first["state_since"]), first)
        found.append(News(row["state"], _time(row["state_since"]), row, notice))
    return found


def finish_of(db: sqlite3.Connection, row: SessionRow) -> News | None:
    """A turn that failed is told of as a failure."""
    if not row["turn_ended_at"] or row["state"] == "failed":
        return None
    ended_at = _time(row["turn_ended_at"])
    return News(FINISHED, ended_at, row, notice_of(db, FINISHED, ended_at, row))


def news(queries: Queries, now: float) -> list[News]:
    """Return the troubles, and then the turns that have ended lately, however short they were."""
    recent = recent_rows(queries, now)
    return [*troubles(queries.db, recent, now), *filter(None, (finish_of(queries.db, row) for row in recent))]


def needs(queries: Queries, now: float) -> list[Need]:
    return [{**each.row, "notice": each.notice} for each in troubles(queries.db, recent_rows(queries, now), now)]
