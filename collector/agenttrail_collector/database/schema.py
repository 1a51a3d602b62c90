"""The store's format. A released migration is never edited: a change is a further one.

The first migration's comments keep the names of release 0.1.0. For `moments.py` read `sessions/snapshots.py`, and for
`states.Memory` read `sessions.state.StateMachine`. `words.py` went with its tables.
"""

from agenttrail.database import Migration
from agenttrail_collector.database.migrations import changes, inbox, listing, moving_texts, spending

FILE_NAME = "store.db"
FRAME_BYTES = "64 + length(CAST(body AS BLOB))"  # What a frame takes on disk, with its indexes.


def _sizing_frames() -> list[str]:
    """Return the triggers that count frames in their recording's size."""
    added, removed = (f"({FRAME_BYTES.replace('body', f'{row}.body')})" for row in ("new", "old"))
    return [
        f"""CREATE TRIGGER size_after_{change.lower()}_on_frames AFTER {change} ON frames
            BEGIN UPDATE recordings SET size = size {difference} WHERE number = {row}.recording; END"""
        for change, row, difference in (
            ("INSERT", "new", f"+ {added}"),
            ("UPDATE", "new", f"+ {added} - {removed}"),
            ("DELETE", "old", f"- {removed}"),
        )
    ]


def _blocks(table: str) -> list[str]:
    """Return the statements that make a table for text_blocks.py."""
    return [
        f"""CREATE TABLE {table} (
            number INTEGER PRIMARY KEY,
            owner INTEGER NOT NULL,     -- a session's number, or a recording's
            last INTEGER NOT NULL,      -- the number of its last text's row
            oldest INTEGER NOT NULL,    -- Unix microseconds
            newest INTEGER NOT NULL,
            size INTEGER NOT NULL,      -- of its texts, in bytes
            changed_by_folding TEXT,    -- see block_folding.py
            signature BLOB,             -- see signatures.py
            content BLOB NOT NULL,
            UNIQUE (owner, last)
        )""",
        f"CREATE INDEX {table}_by_time ON {table} (newest, oldest, owner)",
    ]


def _set_aside(table: str, *indexes: str) -> list[str]:
    """Return the statements that make way for a new table of this name, whose numbers go on from the old one's."""
    return [
        *(f"DROP INDEX {index}" for index in indexes),
        f"ALTER TABLE {table} RENAME TO old_{table}",
        f"INSERT INTO sqlite_sequence SELECT '{table}', seq FROM sqlite_sequence WHERE name = 'old_{table}'",
    ]


MIGRATIONS: list[Migration] = [
    [
        """CREATE TABLE store (
            id TEXT NOT NULL,
            retention_s REAL NOT NULL,
            prices TEXT NOT NULL,       -- a digest of the user's price overrides
            epoch INTEGER NOT NULL,     -- rises when either of those changes, so that shippers read again
            revision INTEGER NOT NULL,  -- rises with every write that a viewer could see
            noticing_from REAL          -- when a collector first ran: all before that is history
        )""",
        "INSERT INTO store VALUES (lower(hex(randomblob(8))), 604800, '', 0, 0, NULL)",
        # A root session and its subagents, which expire together.
        """CREATE TABLE families (
            root_key TEXT PRIMARY KEY,
            active_at REAL NOT NULL,
            written_at REAL NOT NULL
        ) WITHOUT ROWID""",
        """CREATE TABLE sessions (
            number INTEGER PRIMARY KEY,
            key TEXT NOT NULL UNIQUE,
            root_key TEXT NOT NULL,
            session_id TEXT NOT NULL,
            revision INTEGER NOT NULL,
            active_at REAL NOT NULL,
            about TEXT NOT NULL,        -- JSON of events.Session
            summary TEXT NOT NULL       -- JSON of summary.Summary
        )""",
        "CREATE INDEX sessions_by_root ON sessions (root_key, active_at)",
        "CREATE INDEX sessions_by_id ON sessions (session_id)",
        "CREATE INDEX sessions_by_revision ON sessions (revision)",
        "CREATE INDEX sessions_by_observation ON sessions (json_extract(summary, '$.memory.seen_at'))",
        "CREATE INDEX families_by_activity ON families (active_at)",
        # An event that changes gets a new number, so the table is also a log of changes for followers.
        """CREATE TABLE events (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            session INTEGER NOT NULL,
            first_id TEXT,              -- the id under which it was first stored, if that was another
            price INTEGER,              -- billionths of a US dollar
            id TEXT NOT NULL,
            ts INTEGER NOT NULL,        -- Unix microseconds
            kind TEXT NOT NULL,
            status TEXT NOT NULL,
            route TEXT NOT NULL,
            seq INTEGER NOT NULL,
            tool TEXT,
            duration_s REAL,
            turn_id TEXT,
            call_id TEXT,
            model TEXT,
            cost_usd REAL,
            tokens TEXT,                -- the counts of events.Tokens, with spaces between
            data TEXT,                  -- JSON
            detail TEXT NOT NULL,
            body,                       -- text, or a blob of zstd
            UNIQUE (session, id)
        )""",
        "CREATE INDEX events_by_session ON events (session, ts, seq, kind)",
        "CREATE INDEX events_by_time ON events (ts)",
        # What a session's events up to `ts` leave to decide its state: see moments.py.
        """CREATE TABLE moments (
            session INTEGER NOT NULL,
            ts INTEGER NOT NULL,
            until INTEGER,              -- the next event, if there is one
            steps INTEGER NOT NULL,     -- events since the moment before
            memory TEXT NOT NULL,       -- JSON of states.Memory
            PRIMARY KEY (session, ts)
        ) WITHOUT ROWID""",
        """CREATE TRIGGER forget_moments AFTER DELETE ON sessions
            BEGIN DELETE FROM moments WHERE session = old.number; END""",
        # Which events hold a word, and no more: see words.py.
        "CREATE VIRTUAL TABLE words USING fts5(text, content='', detail=none, columnsize=0, tokenize='ascii')",
        # Fewer, larger merges.
        "INSERT INTO words (words, rank) VALUES ('automerge', 16), ('usermerge', 16), ('crisismerge', 48)",
        "INSERT INTO words (words, rank) VALUES ('hashsize', 16777216)",  # One segment even for a large batch.
        """CREATE TABLE recordings (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            id TEXT NOT NULL UNIQUE,
            command TEXT NOT NULL DEFAULT '',
            started_at REAL NOT NULL,
            active_at REAL NOT NULL,    -- its last output
            seen_at REAL NOT NULL,      -- its last sign of life
            ended_at REAL,
            exit_code INTEGER,
            ticket TEXT,                -- as changed through the API
            ticket_at REAL
        )""",
        # From `since` on, the recording shows that session. Its `own` session counts only while it has no other.
        """CREATE TABLE links (
            recording INTEGER NOT NULL,
            own INTEGER NOT NULL,
            since REAL NOT NULL,
            session_key TEXT NOT NULL,
            PRIMARY KEY (recording, own, since)
        ) WITHOUT ROWID""",
        "CREATE INDEX links_by_session ON links (session_key)",
        """CREATE TABLE lines (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            recording INTEGER NOT NULL,
            seq INTEGER NOT NULL,
            ts INTEGER NOT NULL,
            text TEXT NOT NULL,
            UNIQUE (recording, seq)
        )""",
        "CREATE INDEX lines_by_time ON lines (ts, seq)",
        "CREATE VIRTUAL TABLE line_words USING fts5(text, content='', detail=none, columnsize=0, tokenize='ascii')",
        "INSERT INTO line_words (line_words, rank) VALUES ('automerge', 16), ('usermerge', 16), ('crisismerge', 48)",
        """CREATE TABLE frames (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            recording INTEGER NOT NULL,
            seq INTEGER NOT NULL,
            ts INTEGER NOT NULL,
            is_key INTEGER NOT NULL,
            body NOT NULL,              -- JSON of terminal.Frame, as text or a blob of zstd
            UNIQUE (recording, seq)
        )""",
        "CREATE INDEX key_frames ON frames (recording, seq, ts) WHERE is_key",
        # A stand-in session that turned out to be another one, and is no longer shown.
        "CREATE TABLE replaced (key TEXT PRIMARY KEY, by_key TEXT NOT NULL) WITHOUT ROWID",
        # Like an event, a bookmark that changes gets a new number.
        """CREATE TABLE bookmarks (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            id TEXT NOT NULL UNIQUE,
            session_key TEXT NOT NULL,
            about TEXT NOT NULL,        -- JSON of events.Session, which may not have arrived yet
            ts REAL NOT NULL,
            label TEXT NOT NULL,
            changed_at REAL NOT NULL,
            event_id TEXT,
            deleted INTEGER NOT NULL
        )""",
        # The families that retention leaves alone.
        """CREATE VIEW bookmarked AS
            SELECT root_key FROM bookmarks LEFT JOIN replaced ON replaced.key = session_key
            JOIN sessions ON sessions.key = coalesce(by_key, session_key) WHERE NOT deleted""",
        # The recent changes of state that a person was to be told of: see attention.py.
        """CREATE TABLE notices (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            state TEXT NOT NULL,
            since REAL NOT NULL,
            family TEXT NOT NULL,
            recording TEXT,
            unposted INTEGER NOT NULL   -- the webhook has yet to get it
        )""",
        "CREATE TABLE drops (reason TEXT PRIMARY KEY, count INTEGER NOT NULL) WITHOUT ROWID",
        "CREATE TABLE shippers (host TEXT PRIMARY KEY, reported_at REAL NOT NULL, report TEXT NOT NULL)",
    ],
    [
        # One row, from the first reading of the clock on: see trusted_time.py.
        """CREATE TABLE clock (
            id INTEGER PRIMARY KEY CHECK (id = 1),
            last REAL NOT NULL,
            trusted REAL NOT NULL,
            proposed REAL NOT NULL,
            held_s REAL NOT NULL
        )""",
        # See recording_budget.py. A recording from format 1 has no size, and is outside the budget.
        "ALTER TABLE recordings ADD COLUMN size INTEGER",
        "ALTER TABLE recordings ADD COLUMN gap TEXT",  # JSON
        *_sizing_frames(),
        # See drops.py. Format 1 kept only the reason, so the rest is filled in from the reasons that it could hold.
        "ALTER TABLE drops ADD COLUMN cause TEXT NOT NULL DEFAULT 'refused'",
        "ALTER TABLE drops ADD COLUMN exporter TEXT",
        """UPDATE drops SET exporter = substr(reason, 17, instr(reason, ':') - 17)  -- the name after those 16 letters
            WHERE reason GLOB 'not exported to *: *'""",
        """UPDATE drops SET cause = CASE
            WHEN reason GLOB 'text cut*' THEN 'cut'
            WHEN reason = 'terminal output that the spool could not hold' THEN 'gap'
            WHEN reason GLOB 'not exported to *: dated in the future' THEN 'future'
            WHEN reason GLOB 'not exported to *: expired before it was sent' THEN 'expired'
            WHEN reason GLOB 'not exported to *: older than retention' THEN 'too_old'
            WHEN reason GLOB 'not exported to *: held text, and export_text is off' THEN 'withheld'
            ELSE 'refused' END""",
    ],
    [
        "ALTER TABLE events ADD COLUMN fact INTEGER",
        "ALTER TABLE events ADD COLUMN edition INTEGER",
        "CREATE INDEX events_by_fact ON events (fact) WHERE fact NOT NULL",
        # See withdrawn.py.
        """CREATE TABLE withdrawn (
            number INTEGER PRIMARY KEY AUTOINCREMENT, session INTEGER NOT NULL, first_id TEXT NOT NULL, price INTEGER,
            id TEXT NOT NULL, ts INTEGER NOT NULL, kind TEXT NOT NULL, status TEXT NOT NULL, route TEXT NOT NULL,
            seq INTEGER NOT NULL, tool TEXT, duration_s REAL, turn_id TEXT, call_id TEXT, model TEXT, cost_usd REAL,
            tokens TEXT, data TEXT, detail TEXT NOT NULL, body, fact INTEGER, edition INTEGER,
            UNIQUE (session, id)
        )""",
        "CREATE INDEX withdrawn_by_session ON withdrawn (session, ts)",
        "CREATE INDEX withdrawn_by_fact ON withdrawn (fact)",
        # See repeated_history.py, and for `dated_to` forks.py. Times are in Unix microseconds.
        """CREATE TABLE kin (
            session INTEGER PRIMARY KEY,
            lineage INTEGER NOT NULL,
            begins INTEGER NOT NULL DEFAULT 0,
            own_from INTEGER NOT NULL DEFAULT 0,
            shared_until INTEGER NOT NULL DEFAULT 0,
            marked_until INTEGER NOT NULL DEFAULT 0,
            dated_to INTEGER NOT NULL DEFAULT 0
        )""",
        "CREATE INDEX kin_by_lineage ON kin (lineage)",
        # See aliases.py.
        "CREATE TABLE aliases (alias INTEGER PRIMARY KEY, fact INTEGER NOT NULL, session_key TEXT NOT NULL)",
        # See mending.py.
        "CREATE TABLE rereadings (session INTEGER PRIMARY KEY, edition INTEGER NOT NULL, since INTEGER NOT NULL)",
        """CREATE TRIGGER forget_withdrawn AFTER DELETE ON sessions BEGIN
            DELETE FROM withdrawn WHERE session = old.number;
            DELETE FROM kin WHERE session = old.number;
            DELETE FROM rereadings WHERE session = old.number;
        END""",
    ],
    [
        "DROP TABLE words",
        "DROP TABLE line_words",
        *_blocks("event_blocks"),
        *_blocks("line_blocks"),
        # A turn's id is long, and would be repeated in each of its events.
        """CREATE TABLE turns (
            number INTEGER PRIMARY KEY, session INTEGER NOT NULL, id TEXT NOT NULL, UNIQUE (session, id)
        )""",
        """CREATE TRIGGER forget_turns AFTER DELETE ON sessions
            BEGIN DELETE FROM turns WHERE session = old.number; END""",
        *_set_aside("events", "events_by_session", "events_by_time", "events_by_fact"),
        # An event that changes gets a new number, so the table is also a log of changes for followers.
        """CREATE TABLE events (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            session INTEGER NOT NULL,
            id TEXT NOT NULL,
            ts INTEGER NOT NULL,        -- Unix microseconds
            kind TEXT NOT NULL,
            status TEXT NOT NULL,
            route TEXT NOT NULL,
            seq INTEGER NOT NULL,
            turn INTEGER,
            detail_length INTEGER,      -- in characters, if the event has a text in `event_blocks`
            fact INTEGER,
            edition INTEGER,
            tool TEXT,
            call_id TEXT,
            duration_s REAL,
            model TEXT,
            tokens TEXT,                -- the counts of events.Tokens, with spaces between
            price INTEGER,              -- billionths of a US dollar
            cost_usd REAL,
            first_id TEXT,              -- the id under which it was first stored, if that was another
            data TEXT,                  -- JSON
            UNIQUE (session, id)
        )""",
        "CREATE INDEX events_by_session ON events (session, ts, seq, kind)",
        "CREATE INDEX events_by_time ON events (ts)",
        "CREATE INDEX events_by_fact ON events (fact) WHERE fact NOT NULL",
        *_set_aside("lines", "lines_by_time"),
        """CREATE TABLE lines (
            number INTEGER PRIMARY KEY AUTOINCREMENT,
            recording INTEGER NOT NULL,
            seq INTEGER NOT NULL,
            ts INTEGER NOT NULL,
            length INTEGER NOT NULL,    -- of its texts in `line_blocks`, in bytes
            count INTEGER NOT NULL,     -- of the lines that it stands for: see line_rows.py
            UNIQUE (recording, seq)
        )""",
        "CREATE INDEX lines_by_time ON lines (ts, seq)",
    ],
    moving_texts.move_some,
    ["DROP TABLE old_events", "DROP TABLE old_lines"],
    [
        # See snapshots.py. Times are in Unix microseconds.
        """CREATE TABLE unfolded (
            session INTEGER NOT NULL,
            ts INTEGER NOT NULL,
            PRIMARY KEY (session, ts)
        ) WITHOUT ROWID""",
        """CREATE TRIGGER forget_unfolded AFTER DELETE ON sessions
            BEGIN DELETE FROM unfolded WHERE session = old.number; END""",
        """CREATE TABLE old_moments AS SELECT session, ts, until, memory FROM moments
            WHERE EXISTS (SELECT 1 FROM events WHERE events.session = moments.session)""",
        "DROP TABLE moments",
        """CREATE TABLE moments (
            session INTEGER NOT NULL,
            ts INTEGER NOT NULL,
            until INTEGER,              -- the next event, if there is one
            memory TEXT NOT NULL,       -- JSON of sessions.state.StateMachine
            PRIMARY KEY (session, ts)
        ) WITHOUT ROWID""",
        "INSERT INTO moments SELECT * FROM old_moments",
        "DROP TABLE old_moments",
        # See repeated_history.py.
        "CREATE TABLE unjudged (session INTEGER PRIMARY KEY, since INTEGER NOT NULL)",
        """CREATE TRIGGER forget_unjudged AFTER DELETE ON sessions
            BEGIN DELETE FROM unjudged WHERE session = old.number; END""",
        *listing.STATEMENTS,
    ],
    spending.STATEMENTS,
    spending.fill_some,
    spending.AFTERWARDS,
    changes.STATEMENTS,
    [
        # See forgotten.py.
        "CREATE TABLE forgotten (key TEXT PRIMARY KEY) WITHOUT ROWID",
        "CREATE TABLE forgotten_facts (fact INTEGER PRIMARY KEY)",
    ],
    inbox.STATEMENTS,
]
