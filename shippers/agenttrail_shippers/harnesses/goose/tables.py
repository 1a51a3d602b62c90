"""Goose's `sessions`, `messages` and `usage_ledger` tables. Which columns there are depends on the release."""

import sqlite3
from collections.abc import Mapping
from datetime import UTC

from agenttrail.ids import digest
from agenttrail.times import parse_time
from agenttrail_shippers.harnesses.goose.conversation import SUMMED, Conversation
from agenttrail_shippers.harnesses.goose.layout import blocks_of, entries
from agenttrail_shippers.source import Stamp
from agenttrail_shippers.tables import Cursor, Rows, SessionRow, Tables, named_rows
from agenttrail_shippers.values import Record, count, json_object, nested, text

_END_OF_A_SECOND_S = 0.999  # Times are whole seconds, and a process must not seem younger than what it wrote.
_LINK = "subagent_session_id"
_OPTIONAL = ("name", "description", "session_type", "parent_session_id")
_SESSION = "SELECT rowid AS number, * FROM sessions WHERE id = ?"
_MESSAGES = "SELECT * FROM messages WHERE session_id = ? AND id > ? ORDER BY id"
_LATEST = "SELECT count(id), max(id) FROM messages WHERE session_id = ?"
_LEDGER = "SELECT * FROM usage_ledger WHERE session_id = ? AND cost_source IS NOT 'carried_forward' AND id > ?"
_LEDGER_SUMS = f"SELECT {', '.join(f'sum({name}) AS {name}' for name in SUMMED)} FROM ({_LEDGER})"
_LINKS = f"""SELECT sessions.rowid, session_id, content_json FROM messages JOIN sessions ON sessions.id = session_id
    WHERE messages.id > ? AND instr(content_json, '"{_LINK}"')"""
# Of the earlier sessions that have this one's newest copied message, the first is the one that made it.
_ORIGIN = """SELECT theirs.session_id FROM messages ours
    JOIN messages theirs USING (message_id, created_timestamp) JOIN sessions ON sessions.id = theirs.session_id
    WHERE ours.session_id = :id AND sessions.rowid < :number
    AND ours.created_timestamp <= 0 + strftime('%s', :created_at)
    ORDER BY ours.created_timestamp DESC, sessions.rowid LIMIT 1"""
_SINCE = """SELECT role, metadata_json FROM messages
    WHERE session_id = ? AND created_timestamp >= 0 + strftime('%s', ?)"""


def _columns(db: sqlite3.Connection, table: str) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))}


def _title(session: Record) -> str:
    return text(session.get("name") or session.get("description"))


def _imported_totals(db: sqlite3.Connection, copy: Record) -> Record:
    """Return the totals that a copy brought along from its origin. An import does that, and a fork does not.

    Nothing says which it is. But each request follows a row of the user's, and until a summary shortens the context,
    none is longer than the last. A total that those requests cannot explain was imported.
    """
    own = db.execute(_SINCE, (copy["id"], copy["created_at"])).fetchall()
    source = copy
    if own:
        [source] = named_rows(db.execute(_SESSION, (copy["origin"],)))
        has_summary = any(json_object(metadata).get("userVisible") is False for _, metadata in own)
        at_most = sum(role == "user" for role, _ in own) * count(copy.get("input_tokens"))
        ours, theirs = (count(each.get("accumulated_input_tokens")) for each in (copy, source))
        origin_went_on = db.execute(_SINCE, (source["id"], copy["created_at"])).fetchone()
        if has_summary or origin_went_on or not at_most or ours <= max(at_most, theirs):
            return {}
    return {name: source.get(f"accumulated_{name}") for name in SUMMED}


def database_name(db: sqlite3.Connection) -> str:
    """Name a database by when it was made, which stays the same when it is moved."""
    if not _columns(db, "schema_version"):
        return ""
    return digest(db.execute("SELECT min(applied_at) FROM schema_version").fetchone())


class _Links:
    """Finds subagents' parents in a release that names a subagent only in the result of its parent's call."""

    def __init__(self) -> None:
        self._searched = -1  # The messages up to this one.
        self._callers: dict[str, dict[int, str]] = {}  # For each subagent, the sessions that name it, by row number.

    def search(self, db: sqlite3.Connection) -> None:
        (last,) = db.execute("SELECT coalesce(max(id), 0) FROM messages").fetchone()
        if last < self._searched:  # The file was replaced.
            self._searched, self._callers = -1, {}
        for number, session, content in db.execute(_LINKS, (self._searched,)):
            for block in blocks_of(content):
                if child := text(nested(block, ("toolResult", "value", "_meta", _LINK))):
                    self._callers.setdefault(child, {})[number] = session
        self._searched = last

    def parent_of(self, child: Record) -> str | None:
        """A fork of the parent names the subagent too, but was made after it."""
        callers = self._callers.get(child["id"], {})
        return callers[min(callers)] if callers and min(callers) < child["number"] else None


class SessionTables(Tables):
    parser = Conversation

    def __init__(self, is_usual: bool) -> None:
        self._is_usual, self._links = is_usual, _Links()

    def check(self, db: sqlite3.Connection) -> None:
        self.sessions(db)
        db.execute("SELECT role, content_json, created_timestamp FROM messages WHERE session_id = '' AND id = 0")

    def sessions(self, db: sqlite3.Connection) -> Mapping[str, SessionRow]:
        present = _columns(db, "sessions").intersection(_OPTIONAL)
        columns = ", ".join(["rowid AS number", "id", "updated_at", *present])
        rows = named_rows(db.execute(f"SELECT {columns} FROM sessions"))
        orphans = [row for row in rows if row.get("session_type") == "sub_agent" and not row.get("parent_session_id")]
        if orphans:
            self._links.search(db)
        for row in orphans:
            row["parent_session_id"] = self._links.parent_of(row)
        return {
            row["id"]: SessionRow(
                text(row.get("parent_session_id")) if row.get("session_type") == "sub_agent" else None,
                (parse_time(row["updated_at"], UTC) or 0) + _END_OF_A_SECOND_S,
                _title(row),
            )
            for row in rows
        }

    def latest(self, db: sqlite3.Connection, session: str) -> Stamp:
        return Stamp(0, digest(*(db.execute(query, (session,)).fetchall() for query in (_SESSION, _LATEST))))

    def rows(self, db: sqlite3.Connection, session: str, after: Cursor) -> Rows | None:
        if not (found := named_rows(db.execute(_SESSION, (session,)))):
            return None
        context = found[0] | {"title": _title(found[0]), "database": "" if self._is_usual else database_name(db)}
        select = "SELECT * FROM messages WHERE session_id = ? AND id = ?"
        last_read = named_rows(db.execute(select, (session, after.order)))
        if starts_over := [text(row.get("message_id")) for row in last_read] != [after.id]:
            after = Cursor()
            if "message_id" in _columns(db, "messages"):
                (context["origin"],) = db.execute(_ORIGIN, context).fetchone() or (None,)
        ledger = []
        if _columns(db, "usage_ledger"):
            ledger = named_rows(db.execute(f"{_LEDGER} ORDER BY id", (session, after.beside)))
            [context["in_ledger"]] = named_rows(db.execute(_LEDGER_SUMS, (session, -1)))
        elif context.get("origin"):
            context["imported"] = _imported_totals(db, context)
        messages = named_rows(db.execute(_MESSAGES, (session, after.order)))
        return Rows(context, list(entries(messages, ledger, after)), starts_over)
