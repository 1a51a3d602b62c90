"""Write a small database of OpenCode's or Kilo's, or the JSON store that OpenCode had before."""

import json
import os
import sqlite3

from support.harnesses.logs import SONNET, START

TOKENS = {"input": 10, "output": 5, "reasoning": 2, "cache": {"read": 100, "write": 20}}
SCHEMA = """PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS session (id PRIMARY KEY, parent_id, directory, title, version, time_created, time_updated);
CREATE TABLE IF NOT EXISTS message (id PRIMARY KEY, session_id, time_created, time_updated, data);
CREATE TABLE IF NOT EXISTS part (id PRIMARY KEY, message_id, session_id, time_created, time_updated, data);"""


def ms(seconds):
    return round((START + seconds) * 1000)


class OpenCode:
    """One session. Writing a message or part with the same time again updates its row."""

    folder = ".local/share/opencode"

    def __init__(self, home, session="ses_a", at=0, parent=None, project="/work/shop", name=None):
        self.path, self.id = home / self.folder / (name or f"{os.path.basename(self.folder)}.db"), session
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.db = sqlite3.connect(self.path, isolation_level=None)
        self.db.executescript(SCHEMA)
        self._put("session", session, parent, project, "New session - 2026", "1.19.5", ms(at), ms(at))

    def _put(self, table, *row):
        self.db.execute(f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        return self

    def message(self, at, role, end=None, **data):
        self.last, times = f"msg_{ms(at)}{self.id}", {"created": ms(at)} | ({"completed": ms(end)} if end else {})
        self.db.execute("UPDATE session SET time_updated = max(time_updated, ?) WHERE id = ?", (ms(at), self.id))
        data = json.dumps({"role": role, "time": times} | data)
        return self._put("message", self.last, self.id, ms(at), ms(end or at), data)

    def part(self, at, kind, end=None, **data):
        data = json.dumps({"type": kind} | data)
        return self._put("part", f"prt_{ms(at)}{self.id}", self.last, self.id, ms(at), ms(end or at), data)

    def user(self, at, text, **data):
        return self.message(at, "user").part(at, "text", text=text, **data)

    def response(self, at, end=None, finish="tool-calls", **data):
        done = {"finish": finish, "tokens": TOKENS, "cost": 0.01} if end else {}
        return self.message(at, "assistant", end, **{"modelID": SONNET} | done | data)

    def say(self, at, text, kind="text"):
        return self.part(at, kind, text=text, time={"start": ms(at), "end": ms(at)})

    def reply(self, at, text, **data):
        return self.response(at, at + 1, "stop", **data).say(at + 1, text)

    def call(self, at, end, tool, arguments, output="", error=None, call_id=None, **metadata):
        status = "error" if error else "completed" if end else "running"
        times = {"start": ms(at)} | ({"end": ms(end)} if end else {})
        state = {"status": status, "input": arguments, "output": output, "error": error, "metadata": metadata}
        return self.part(at, "tool", end, tool=tool, callID=call_id or f"call-{at}", state=state | {"time": times})

    def step(self, at, cost=0.01, **tokens):
        return self.part(at, "step-finish", tokens=TOKENS | tokens, cost=cost)

    def copy(self, origin, at):
        """Do as a fork does: the rows get new ids, and the parts' rows a new time."""
        messages = "INSERT INTO message SELECT id || ?1, ?1, time_created, ?2, data FROM message WHERE session_id = ?3"
        parts = "INSERT INTO part SELECT id || ?1, message_id || ?1, ?1, ?2, ?2, data FROM part WHERE session_id = ?3"
        for statement in (messages, parts):
            self.db.execute(statement, (self.id, ms(at), origin.id))
        return self

    def as_json(self, home):
        """Write the whole database as the JSON store of that home, and return its folder."""
        storage = home / self.folder / "storage"
        sessions = """SELECT 'session/shop', id, json_object('parentID', parent_id, 'directory', directory,
            'title', title, 'version', version, 'time', json_object('created', time_created)) FROM session"""
        others = "SELECT 'message/' || session_id, id, data FROM message UNION SELECT 'part/' || message_id, id, data"
        for folder, name, data in self.db.execute(f"{sessions} UNION {others} FROM part"):
            (storage / folder).mkdir(parents=True, exist_ok=True)
            (storage / folder / f"{name}.json").write_text(json.dumps({"id": name} | json.loads(data)))
        return storage


class Kilo(OpenCode):
    folder = ".local/share/kilo"
