"""The migration that makes the tables of the folder `spending`, and fills them from the stored sessions."""

import json
import sqlite3
from typing import Any

from agenttrail.events import agent_name
from agenttrail.times import microseconds
from agenttrail_collector.database.session_codec import unpack_session


def _responses(table: str) -> list[str]:
    """Return the statements that make a table for responses.py. The columns are like those of `events`."""
    return [
        f"""CREATE TABLE {table} (
            account INTEGER NOT NULL,
            id TEXT NOT NULL,
            ts INTEGER NOT NULL,
            route TEXT NOT NULL,
            model TEXT,
            tokens TEXT NOT NULL,
            price INTEGER,
            fact INTEGER,
            edition INTEGER,
            is_copy INTEGER NOT NULL,
            PRIMARY KEY (account, id)
        ) WITHOUT ROWID""",
        f"CREATE INDEX {table}_by_fact ON {table} (fact) WHERE fact NOT NULL",
    ]


STATEMENTS = [
    "ALTER TABLE store ADD COLUMN totals_s REAL NOT NULL DEFAULT 34560000",  # For how long totals are kept: 400 days.
    # See accounts.py.
    """CREATE TABLE accounts (
        number INTEGER PRIMARY KEY,
        key TEXT NOT NULL UNIQUE,   -- the session's
        root_key TEXT NOT NULL,
        session_id TEXT NOT NULL,
        harness TEXT NOT NULL,
        agent TEXT NOT NULL,
        ticket TEXT,
        project TEXT,
        host TEXT,
        repository TEXT,
        branch TEXT
    )""",
    "CREATE INDEX accounts_by_root ON accounts (root_key)",
    # See totals.py.
    """CREATE TABLE totals (
        quarter INTEGER NOT NULL,   -- quarters of an hour since 1970
        account INTEGER NOT NULL,
        model TEXT NOT NULL,        -- empty if it is not known
        responses INTEGER NOT NULL,
        unpriced INTEGER NOT NULL,
        input INTEGER NOT NULL,
        output INTEGER NOT NULL,
        cache_read INTEGER NOT NULL,
        cache_write INTEGER NOT NULL,
        price INTEGER NOT NULL,     -- billionths of a US dollar
        PRIMARY KEY (quarter, account, model)
    ) WITHOUT ROWID""",
    *_responses("past_responses"),
    *_responses("uncounted"),
    "CREATE TABLE unaccounted AS SELECT number FROM sessions WHERE root_key != ''",
]
AFTERWARDS = ["DROP TABLE unaccounted"]
_SESSIONS_A_STEP = 500
_TOKENS = ", ".join(f"sum(json_extract('[' || replace(tokens, ' ', ',') || ']', '$[{at}]'))" for at in range(4))
_SUM = f"""INSERT INTO totals SELECT ts / 900000000, ?1, coalesce(model, ''), count(*), count(*) - count(price),
    {_TOKENS}, coalesce(sum(price), 0) FROM {{}} GROUP BY 1, 3"""
_RESPONSES = "events WHERE session = ?1 AND kind = 'usage' AND tokens NOT NULL AND route NOT IN ('record', 'terminal')"


def _add_record(db: sqlite3.Connection, number: int, summary: dict[str, Any]) -> int:
    """Count another tool's summary of a session that has no log."""
    recorded, counts, prefix = summary.get("recorded", {}), summary["counts"], "recorded model "
    if counts.get("logged") or (recorded.get("tokens"), recorded.get("price")) == (None, None):
        return 0
    models = [name.removeprefix(prefix) for name, count in counts.items() if count and name.startswith(prefix)]
    model, tokens = models[0] if len(models) == 1 else None, " ".join(map(str, recorded.get("tokens") or [0] * 5))
    insert = "INSERT INTO past_responses VALUES (?, 'record', ?, 'record', ?, ?, ?, NULL, NULL, FALSE)"
    db.execute(insert, (number, microseconds(recorded["ts"]), model, tokens, recorded.get("price")))
    return db.execute(_SUM.format("past_responses WHERE account = ?1"), (number,)).rowcount


def fill_some(db: sqlite3.Connection) -> int:
    """Take a step, and return how many sessions are left. Each account gets its session's number."""
    some = f"SELECT number FROM unaccounted ORDER BY rowid LIMIT {_SESSIONS_A_STEP}"
    select = f"SELECT number, key, root_key, session_id, about, summary FROM sessions WHERE number IN ({some})"
    for number, *keys, description, summary in db.execute(select).fetchall():
        if db.execute(_SUM.format(_RESPONSES), (number,)).rowcount or _add_record(db, number, json.loads(summary)):
            session = unpack_session(description)
            agent = agent_name(session.agent, session.project, session.harness)
            labels = session.harness, agent, session.ticket, session.project, session.host
            db.execute("INSERT INTO accounts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)", (number, *keys, *labels))
    db.execute(f"DELETE FROM unaccounted WHERE number IN ({some})")
    left: int = db.execute("SELECT count(*) FROM unaccounted").fetchone()[0]
    return left
