"""Write a small Goose database, as release 1.34 does or, with a ledger, as 1.52 does."""

import json
import sqlite3
from datetime import UTC, datetime
from uuid import uuid4

from support.harnesses.logs import SONNET, START

SCHEMA = """PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS schema_version (version, applied_at);
CREATE TABLE IF NOT EXISTS sessions (id PRIMARY KEY, name, session_type, working_dir, created_at, updated_at,
    model_config_json, goose_mode, input_tokens, accumulated_input_tokens, accumulated_output_tokens, accumulated_cost);
CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY AUTOINCREMENT, message_id, session_id, role, content_json,
    created_timestamp, timestamp, metadata_json);"""
LEDGER = """ALTER TABLE sessions ADD accumulated_cache_read_tokens; ALTER TABLE sessions ADD parent_session_id;
CREATE TABLE usage_ledger (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id, created_timestamp, model, input_tokens,
    output_tokens, cache_read_tokens, cache_write_tokens, cost, cost_source);"""
COPIED = "message_id, role, content_json, created_timestamp, metadata_json"
HIDDEN = {"userVisible": False}


def utc(at):
    return datetime.fromtimestamp(START + at, UTC).strftime("%Y-%m-%d %H:%M:%S")


def said(text):
    return {"type": "text", "text": text}


class Goose:
    """One session. Each response uses 100 tokens of input, of which 60 are read from the cache, and 5 of output."""

    def __init__(self, home, session="20270101_1", at=0, kind="user", ledger=True, folder=".local/share/goose"):
        self.path, self.id, self.has_ledger = home / folder / "sessions/sessions.db", session, False
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.db = sqlite3.connect(self.path, isolation_level=None)
        self.db.executescript(SCHEMA)
        self._put("schema_version", version=1, applied_at=utc(at))
        self._put("sessions", id=session, name="CLI Session", session_type=kind, working_dir="/work/shop")
        self.set(created_at=utc(at), updated_at=utc(at), model_config_json=json.dumps({"model_name": SONNET}))
        if ledger:
            self.upgrade()

    def _put(self, table, **row):
        self.db.execute(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})", [*row.values()])

    def upgrade(self):
        if not self.db.execute("SELECT 1 FROM sqlite_master WHERE name = 'usage_ledger'").fetchone():
            self.db.executescript(LEDGER)
        self.has_ledger = True
        return self

    def set(self, **columns):
        for name, value in columns.items():
            self.db.execute(f"UPDATE sessions SET {name} = ? WHERE id = ?", (value, self.id))
        return self

    def row(self, at, role, *blocks, **metadata):
        content = {"content_json": json.dumps(blocks), "metadata_json": json.dumps(metadata)}
        times = {"created_timestamp": int(START + at), "timestamp": utc(at)}
        self._put("messages", message_id=f"msg_{uuid4()}", session_id=self.id, role=role, **content, **times)
        return self.set(updated_at=utc(at))

    def spend(self, at, took=0, tokens=100, cost=0.01):
        """Return the metadata of the response's first row."""
        spent = {"input_tokens": tokens, "output_tokens": 5, "cost": cost}
        if self.has_ledger:
            spent["cache_read_tokens"] = 60
            self._put("usage_ledger", session_id=self.id, created_timestamp=int(START + at), model=SONNET, **spent)
        for name, amount in spent.items():
            total = f"accumulated_{name}"
            self.db.execute(f"UPDATE sessions SET {total} = coalesce({total}, 0) + ? WHERE id = ?", (amount, self.id))
        self.set(input_tokens=tokens)
        usage = {"inputTokens": tokens, "outputTokens": 5, "elapsedMs": took * 1000 + 250, "timeToFirstTokenMs": 250}
        return {"inference": {"requestedModel": SONNET}, "usage": usage} if self.has_ledger else {}

    def user(self, at, text, **metadata):
        return self.row(at, "user", said(text), **metadata)

    def reply(self, at, text, **spent):
        return self.row(at, "assistant", said(text), **self.spend(at, **spent))

    def call(self, at, end, tool, arguments, output="", say=None, call_id=None, then=lambda: None, **result):
        """Nothing is written until the call has finished. `then` is called between the rows."""
        call_id, metadata = call_id or f"call-{at}", self.spend(end, end - at)
        request = {"type": "toolRequest", "id": call_id, "toolCall": {"value": {"name": tool, "arguments": arguments}}}
        if self.has_ledger:
            self.row(at, "assistant", *([said(say)] if say else []), request, **metadata)
        else:
            if say:
                self.row(at, "assistant", said(say))
            self.row(end, "assistant", request)
        then()
        value = {"content": [said(output)]} | result
        return self.row(at, "user", {"type": "toolResponse", "id": call_id, "toolResult": {"value": value}})

    def copy(self, origin):
        """Replace the rows with those of a session, which may be this one, in the order of their times."""
        select = f"SELECT {COPIED} FROM messages WHERE session_id = ? ORDER BY created_timestamp, id"
        rows = self.db.execute(select, [origin.id]).fetchall()
        self.db.execute("DELETE FROM messages WHERE session_id = ?", [self.id])
        for row in rows:
            self._put("messages", session_id=self.id, **dict(zip(COPIED.split(", "), row, strict=True)))
        return self

    def compact(self, at, prompt):
        """An automatic compaction, which repeats the latest prompt. Without a ledger, it hides the prompt itself."""
        if not self.has_ledger:
            hide = "UPDATE messages SET metadata_json = ? WHERE content_json = ?"
            self.db.execute(hide, (json.dumps(HIDDEN), json.dumps([said(prompt)])))
        self.copy(self).spend(at)
        self.user(at, "Summary.", **HIDDEN).row(at, "assistant", said("Your context was compacted. Go on."), **HIDDEN)
        return self.user(at, prompt, userVisible=not self.has_ledger)
