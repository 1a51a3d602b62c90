"""An account holds the labels of a session that has spent something. It has no text, and outlasts the session."""

import sqlite3

from agenttrail.events import Session, agent_name

_PLACES = ("project", "host", "repository", "branch")
_COLUMNS = ("key", "root_key", "session_id", "harness", "agent", "ticket", *_PLACES)
_UPSERT = f"""INSERT INTO accounts ({", ".join(_COLUMNS)}) VALUES ({", ".join("?" * len(_COLUMNS))})
    ON CONFLICT (key) DO UPDATE SET root_key = excluded.root_key,
    {", ".join(f"{name} = coalesce(excluded.{name}, {name})" for name in _PLACES if name != "repository")}"""
_WITH_NAMES = f"""{_UPSERT}, agent = excluded.agent, ticket = excluded.ticket,
    repository = coalesce(excluded.repository, repository)"""
# By the time that an old log is read, its folder may hold another repository.
_KEEPING_NAMES = f"{_UPSERT}, repository = coalesce(repository, excluded.repository)"


def number_of(db: sqlite3.Connection, key: str) -> int | None:
    found = db.execute("SELECT number FROM accounts WHERE key = ?", (key,)).fetchone()
    return found[0] if found else None


def save(db: sqlite3.Connection, session: Session, is_stored: bool) -> int:
    """Return the account's number. Only a stored session renames it, since a log lacks the names that a person gave."""
    agent = agent_name(session.agent, session.project, session.harness)
    labels = session.key, session.root_key, session.id, session.harness, agent, session.ticket
    db.execute(_WITH_NAMES if is_stored else _KEEPING_NAMES, (*labels, *(getattr(session, name) for name in _PLACES)))
    number = number_of(db, session.key)
    assert number is not None, "it was just saved"
    return number
