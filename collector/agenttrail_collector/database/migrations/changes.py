"""The migration that makes the tables of the folder `changes`. They are filled by its `tracking.examine_some`."""

STATEMENTS = [
    # See writes.py. Times are in Unix microseconds.
    """CREATE TABLE writes (
        ts INTEGER NOT NULL,
        seq INTEGER NOT NULL,
        id TEXT NOT NULL,           -- the diff's
        session INTEGER NOT NULL,
        path TEXT NOT NULL,
        renamed_from TEXT,
        repository TEXT,
        checkout TEXT,
        change TEXT NOT NULL,
        added INTEGER NOT NULL,
        removed INTEGER NOT NULL,
        name TEXT NOT NULL,         -- the last part of `path`
        former_name TEXT,
        PRIMARY KEY (session, id)
    ) WITHOUT ROWID""",
    "CREATE INDEX writes_by_name ON writes (name)",
    "CREATE INDEX writes_by_former_name ON writes (former_name) WHERE former_name NOT NULL",
    # See runs.py.
    """CREATE TABLE runs (
        session INTEGER NOT NULL,
        ts INTEGER NOT NULL,
        seq INTEGER NOT NULL,
        id TEXT NOT NULL,           -- the call's event's
        call_id TEXT,
        has_tests INTEGER NOT NULL,
        publishes INTEGER NOT NULL, -- it tries to commit, or to open a pull request
        outcome TEXT NOT NULL,      -- JSON
        PRIMARY KEY (session, id)
    ) WITHOUT ROWID""",
    "CREATE TABLE unexamined (session INTEGER PRIMARY KEY)",
    "INSERT INTO unexamined SELECT number FROM sessions WHERE root_key != ''",
    """CREATE TRIGGER forget_changes AFTER DELETE ON sessions BEGIN
        DELETE FROM writes WHERE session = old.number;
        DELETE FROM runs WHERE session = old.number;
        DELETE FROM unexamined WHERE session = old.number;
    END""",
    "CREATE INDEX sessions_by_checkout ON sessions (json_extract(about, '$.checkout'))",
    "UPDATE listing SET holds_until = 0",
]
