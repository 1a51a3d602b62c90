"""The part of a migration that makes the table `listing`: see sessions/listing.py. Once released, it is not edited."""

_OUTDATE = "UPDATE listing SET holds_until = 0, family = NULL WHERE"
_SHOWN_IN = "SELECT number FROM links CROSS JOIN sessions ON key = session_key WHERE recording ="
_NUMBER_OF = "SELECT number FROM sessions WHERE key ="


def _trigger(name: str, when: str, *statements: str) -> str:
    return f"CREATE TRIGGER listing_{name} {when} BEGIN {'; '.join(statements)}; END"


STATEMENTS = [
    # It has a row for each session that has not been replaced or retired. Times that are text are in ISO 8601.
    """CREATE TABLE listing (
        number INTEGER PRIMARY KEY,
        holds_from REAL NOT NULL DEFAULT 0,
        holds_until REAL NOT NULL DEFAULT 0,
        family TEXT,                -- the root's key, if its relatives bear on its state
        terminal_seen_at REAL,
        started_at TEXT, key TEXT, last_activity_at TEXT, open_until TEXT, harness TEXT, agent TEXT, ticket TEXT,
        state TEXT, outcome TEXT, category TEXT, helper INTEGER, is_subagent INTEGER, cost_usd REAL,
        is_unpriced INTEGER, repository TEXT, branch TEXT, host TEXT,
        models TEXT,                -- a JSON string on each line
        row TEXT                    -- JSON
    )""",
    """INSERT INTO listing (number) SELECT number FROM sessions
        WHERE root_key != '' AND key NOT IN (SELECT key FROM replaced)""",
    """CREATE INDEX listing_by_start ON listing (started_at, key, helper, state, harness, agent, ticket, open_until,
        last_activity_at, models, outcome, category, cost_usd, is_unpriced, repository, branch, host)""",
    "CREATE INDEX listing_by_name ON listing (is_subagent, harness, agent, ticket, last_activity_at)",
    "CREATE INDEX listing_by_activity ON listing (is_subagent, last_activity_at, harness, agent, ticket)",
    "CREATE INDEX listing_by_state ON listing (is_subagent, harness, state)",
    "CREATE INDEX listing_by_repository ON listing (repository) WHERE repository NOT NULL",
    "CREATE INDEX listing_by_holds_from ON listing (holds_from)",
    "CREATE INDEX listing_by_holds_until ON listing (holds_until)",
    "CREATE INDEX listing_by_family ON listing (family) WHERE family NOT NULL",
    "CREATE INDEX listing_by_terminal ON listing (terminal_seen_at) WHERE terminal_seen_at NOT NULL",
    "ALTER TABLE store ADD COLUMN listed_sleeps TEXT NOT NULL DEFAULT '[]'",  # Those that the rows were made with.
    _trigger(
        "saved",
        "BEFORE INSERT ON sessions",
        f"{_OUTDATE} number = new.number AND holds_until > 0",
        f"{_OUTDATE} family IN (new.key, new.root_key, (SELECT root_key FROM sessions WHERE number = new.number))",
        """INSERT INTO listing (number) SELECT new.number WHERE new.key NOT IN (SELECT key FROM replaced)
            AND NOT EXISTS (SELECT 1 FROM listing WHERE number = new.number)""",
    ),
    _trigger(
        "changed",
        "AFTER UPDATE OF summary, root_key ON sessions",
        f"{_OUTDATE} number = old.number OR family IN (old.key, old.root_key)",
        "DELETE FROM listing WHERE number = old.number AND new.root_key = ''",
    ),
    _trigger("replaced", "AFTER INSERT ON replaced", f"DELETE FROM listing WHERE number = ({_NUMBER_OF} new.key)"),
    _trigger("restored", "AFTER DELETE ON replaced", f"INSERT INTO listing (number) {_NUMBER_OF} old.key"),
    _trigger(
        "recorded",
        "AFTER UPDATE OF active_at, seen_at, ended_at, exit_code ON recordings",
        f"{_OUTDATE} number IN ({_SHOWN_IN} new.number) AND +holds_until > 0",
    ),
    _trigger("linked", "AFTER INSERT ON links", f"{_OUTDATE} number IN ({_SHOWN_IN} new.recording)"),
    _trigger("unlinked", "BEFORE DELETE ON links", f"{_OUTDATE} number IN ({_SHOWN_IN} old.recording)"),
]
