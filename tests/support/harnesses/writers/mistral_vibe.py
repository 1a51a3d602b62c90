"""Write small sessions of Mistral Vibe. A time is given in seconds after `START`."""

import json
import os
import shutil
from collections import Counter

from support.harnesses.logs import START, Log, stamp

MODEL = "gpt-5.5"
ROOT = ".vibe/logs/session"


def ms(at):
    return round((START + at) * 1000)


def put(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value))


class Vibe:
    """A session of release 3. Each change goes to the journal, and a turn's end makes a new snapshot."""

    def __init__(self, home, name="main", kind="root", parent=None, **about):
        self.id, self.folder = name, home / ROOT / "unified" / name
        self.runtime = {"identity": {"kind": kind}, "session_metadata": {"cwd": "/work/shop"} | about, "callbacks": []}
        self.session = {"id": name, "createdAt": ms(0), "parentSessionId": parent}
        self.entries, self.turn, self.generation, self.used = {}, None, 0, Counter()
        if kind != "subagent":
            self.use(MODEL)
        self.snapshot()

    def use(self, model):
        put(self.folder / "meta.json", {"config": {"model_name": model}})
        return self

    def envelope(self):
        return {"session": self.session | {"tokenUsage": dict(self.used) or None}, "latestTurn": self.turn}

    def snapshot(self):
        self.generation += 1
        name, stale = f"{self.generation:016}", f"{self.generation - 2:016}"
        self.journal = Log(self.folder / f"journal/{name}.jsonl").raw(b"")
        manifest = {
            "projection_state": {"chunks": [name]},
            "recovery_journal_segment": {"path": f"journal/{name}.jsonl"},
        }
        put(self.folder / f"chunks/{name}.json", [*self.entries.values()])
        put(self.folder / f"generations/{name}/manifest.json", manifest)
        put(self.folder / f"generations/{name}/projection-state.json", {"snapshot": self.envelope()})
        put(self.folder / f"generations/{name}/runtime-state.json", self.runtime)
        put(self.folder / "CURRENT", {"generation": name})
        shutil.rmtree(self.folder / "generations" / stale, ignore_errors=True)
        for path in (f"journal/{stale}.jsonl", f"chunks/{stale}.json"):
            (self.folder / path).unlink(missing_ok=True)
        return self

    def note(self, at, kind, payload):
        self.journal.write(type=kind, payload=payload)
        os.utime(self.journal.path, (START + at, START + at))
        return self

    def entry(self, at, key, **fields):
        turn = self.turn["id"] if self.turn and "completedAt" not in self.turn else None
        old = self.entries.get(key)
        new = {"id": key, "createdAt": ms(at), "turnId": turn} | (old or {}) | {"generationStatus": "completed"}
        self.entries[key] = new | {"updatedAt": ms(at)} | fields
        change = {"op": "replace_entry" if old else "append_entry", "entry": self.entries[key]}
        return self.note(at, "projection_delta", {"delta": [change, {"op": "set_envelope", "state": self.envelope()}]})

    def message(self, at, role, text, key=None):
        return self.entry(
            at, key or f"{role}-{at}", type="message", role=role, content=[{"type": "text", "text": text}]
        )

    def spend(self, fresh=10):
        self.used.update(inputTokens=fresh + 100, cachedInputTokens=100, outputTokens=5)
        return self

    def user(self, at, text):
        self.turn = {"id": f"turn-{at}", "status": "in_progress"}
        return self.message(at, "user", text)

    def end(self, at, status, **fields):
        self.turn |= {"status": status, "completedAt": ms(at)} | fields
        return self.snapshot()

    def reply(self, at, text, fresh=10):
        return self.spend(fresh).message(at, "assistant", text).end(at, "completed")

    def call(self, at, tool, arguments, **detail):
        fields = {"detail": {"toolName": tool, "input": arguments} | detail, "state": {"status": "running"}}
        return self.spend().entry(at, f"effect-{at}", type="effect", generationStatus="in_progress", **fields)

    def result(self, at, called_at, output=None, status="completed", **state):
        state |= {"status": status, "output": {"structured_content": output}}
        return self.entry(at, f"effect-{called_at}", state=state)

    def ask(self, at):
        routing = {"relatedEntryId": f"effect-{at}", "createdAt": ms(at)}
        self.runtime["callbacks"].append({"callback_id": "approval-call_0", "routing": routing})
        return self.note(at, "callback_registered", self.runtime["callbacks"][-1])

    def answer(self, at, decision):
        answer = {"callback_id": "approval-call_0", "result": {"output": {"decision": {"type": decision}}}}
        self.runtime["callbacks"][-1] |= answer
        return self.note(at, "callback_resolved", answer)


class EarlyVibe:
    """A session of release 2, or with `one_file` of release 1."""

    def __init__(self, home, name="early", at=0, parent=None, under=None, one_file=False):
        self.id, self.one_file, self.messages, self.stats = name, one_file, [], Counter()
        self.folder = (under.folder / "agents" if under else home / ROOT) / f"session_20260102_030405_{name[:8]}"
        self.meta = {"session_id": name, "parent_session_id": parent, "start_time": stamp(at)}
        self.meta["environment"] = {"working_directory": "/work/shop"}
        self.meta["config"] = {"active_model": "big", "models": [{"alias": "big", "name": MODEL}]}

    def add(self, role, content, **fields):
        has_id = role != "tool" and not self.one_file
        own_id = {"message_id": f"{self.id}-{len(self.messages)}"} if has_id else {}
        self.messages.append({"role": role, "content": content} | own_id | fields)
        self.stats.update(steps=role != "tool")
        if role == "assistant":
            self.stats.update(session_prompt_tokens=110, session_cached_tokens=100, session_completion_tokens=5)
        return self

    def call(self, tool, arguments, result, call_id="call_0", **fields):
        call = {"id": call_id, "function": {"name": tool, "arguments": json.dumps(arguments)}}
        return self.add("assistant", "", tool_calls=[call]).add("tool", result, tool_call_id=call_id, **fields)

    def turn(self, at, prompt, answer="Done."):
        return self.add("user", prompt).add("assistant", answer).save(at)

    def save(self, at):
        meta = self.meta | {"end_time": stamp(at), "stats": self.stats, "total_messages": len(self.messages)}
        if self.one_file:
            put(self.folder.with_suffix(".json"), {"metadata": meta, "messages": [{"role": "system"}, *self.messages]})
        else:
            put(self.folder / "meta.json", meta)
            (self.folder / "messages.jsonl").write_text("".join(json.dumps(each) + "\n" for each in self.messages))
        return self
