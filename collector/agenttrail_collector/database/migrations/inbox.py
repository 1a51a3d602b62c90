"""The migration that makes the tables for unread turns, and for notices that go to several targets."""

STATEMENTS = [
    # See sessions/unread.py. Only a session that was followed live, or was dismissed, has a row.
    """CREATE TABLE inbox (
        session INTEGER PRIMARY KEY,
        watched_at REAL,            -- when the turn that is under way was last seen live
        ended_at REAL,              -- of its last turn, if that ended live
        turn_s REAL,
        unread INTEGER NOT NULL,
        dismissed_at REAL,          -- the time of the failure that was dismissed
        reply_number INTEGER,       -- the event that `reply` is the end of
        reply TEXT
    )""",
    "CREATE INDEX inbox_unread ON inbox (ended_at) WHERE unread",
    """CREATE TRIGGER forget_inbox AFTER UPDATE OF root_key ON sessions WHEN new.root_key = ''
        BEGIN DELETE FROM inbox WHERE session = old.number; END""",
    "UPDATE listing SET holds_until = 0",
    "UPDATE store SET noticing_from = NULL",  # All that came before the upgrade is history.
    # See alerts/delivery.py.
    """CREATE TABLE undelivered (
        target TEXT NOT NULL,
        notice INTEGER NOT NULL,
        PRIMARY KEY (target, notice)
    ) WITHOUT ROWID""",
    "INSERT INTO undelivered SELECT 'webhook', number FROM notices WHERE unposted",
    "ALTER TABLE notices RENAME TO old_notices",
    "INSERT INTO sqlite_sequence SELECT 'notices', seq FROM sqlite_sequence WHERE name = 'old_notices'",
    # The recent changes that a person was to be told of: see alerts/notices.py.
    """CREATE TABLE notices (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        state TEXT NOT NULL,        -- or 'finished', for the end of a long turn
        since REAL NOT NULL,
        family TEXT NOT NULL,
        recording TEXT
    )""",
    "INSERT INTO notices SELECT number, state, since, family, recording FROM old_notices",
    "DROP TABLE old_notices",
    "CREATE INDEX notices_by_state ON notices (state, since)",
    """CREATE TRIGGER forget_undelivered AFTER DELETE ON notices
        BEGIN DELETE FROM undelivered WHERE notice = old.number; END""",
]
