"""Bookmarks in the store."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from agenttrail.bookmarks import Bookmark
from agenttrail.errors import NotFound
from agenttrail_collector.database.session_codec import pack_session, unpack_session

COLUMNS = "bookmarks.about, id, ts, label, changed_at, event_id, deleted"


def unpack(row: Sequence[Any]) -> Bookmark:
    description, bookmark_id, ts, label, changed_at, event_id, deleted = row
    return Bookmark(unpack_session(description), bookmark_id, ts, label, changed_at, event_id, bool(deleted))


def write(db: sqlite3.Connection, bookmarks: Sequence[Bookmark]) -> bool:
    """Return whether any was news."""
    before = db.total_changes
    for each in bookmarks:
        db.execute("DELETE FROM bookmarks WHERE id = ? AND changed_at < ?", (each.id, each.changed_at))
        description, label = pack_session(each.session), "" if each.deleted else each.label
        db.execute(
            "INSERT OR IGNORE INTO bookmarks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
            (each.id, each.session.key, description, each.ts, label, each.changed_at, each.event_id, each.deleted),
        )
    return db.total_changes > before


def relabel(db: sqlite3.Connection, bookmark_id: str, label: str | None, now: float) -> None:
    """Rename a bookmark, or with no label delete it. The change holds even if its maker's clock was ahead of ours."""
    if not (
        row := db.execute(f"SELECT {COLUMNS} FROM bookmarks WHERE id = ? AND NOT deleted", (bookmark_id,)).fetchone()
    ):
        raise NotFound(f"No bookmark has the id {bookmark_id!r}. It may have been deleted.")
    old = unpack(row)
    write(db, [replace(old, label=label or "", deleted=label is None, changed_at=max(now, old.changed_at + 0.001))])
    db.execute("UPDATE store SET revision = revision + 1")


def read(db: sqlite3.Connection, condition: str, parameters: Sequence[Any]) -> Iterator[tuple[int, Bookmark]]:
    """Yield the bookmarks that were not deleted, in time order, each after its session's number.

    One made on a stand-in session belongs to the session that replaced it.
    """
    select = f"""SELECT sessions.number, {COLUMNS} FROM bookmarks LEFT JOIN replaced ON replaced.key = session_key
        JOIN sessions ON sessions.key = coalesce(by_key, session_key)
        WHERE NOT deleted AND {condition} ORDER BY ts, id"""
    return ((number, unpack(row)) for number, *row in db.execute(select, parameters))
