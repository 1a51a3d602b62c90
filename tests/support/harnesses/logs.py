"""Write small logs in each harness's format. A time is given in seconds after `START`."""

import json
import sqlite3
import time
from datetime import UTC, datetime

from agenttrail.events import Session, TimelineEvent

# Just over three hours ago. States are exported at whole minutes, so it is the same second of its minute in every run.
START = int(time.time()) // 60 * 60 - 3 * 3600 - 37
DAY = 86_400
SONNET = "claude-sonnet-4-6"


def stamp(seconds):
    return datetime.fromtimestamp(START + seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def uuid7(seconds):
    time_part = f"{round((START + seconds) * 1000):012x}"
    return f"{time_part[:8]}-{time_part[8:]}-7000-8000-000000000000"


def event(kind, at=0, session="s", key=None, **fields):
    about = Session("test", session) if isinstance(session, str) else session
    return TimelineEvent(about, key or f"{kind}-{at}", START + at, kind, **fields)


class Log:
    def __init__(self, path):
        self.path = path
        path.parent.mkdir(parents=True, exist_ok=True)

    def raw(self, data):
        with self.path.open("ab") as file:
            file.write(data)
        return self

    def write(self, **record):
        return self.raw(json.dumps(record, ensure_ascii=False).encode(errors="backslashreplace") + b"\n")


class Claude(Log):
    def __init__(self, home, session="main", agent=None, folder=".claude/projects/-work-shop"):
        name = f"{session}/subagents/agent-{agent}.jsonl" if agent else f"{session}.jsonl"
        super().__init__(home / folder / name)
        self.common = {"sessionId": session, "cwd": "/work/shop"} | ({"agentId": agent} if agent else {})
        # Two logs with the same ids and times would be copies of each other.
        self.own = "" if (session, agent) == ("main", None) else f"-{session}-{agent}"

    def line(self, kind, at, **fields):
        return self.write(
            **{"type": kind, "timestamp": stamp(at), "uuid": f"{kind}-{at}{self.own}"} | self.common | fields
        )

    def user(self, at, content, **fields):
        return self.line("user", at, message={"role": "user", "content": content}, **fields)

    def reply(self, at, block, response=None, stop="end_turn", output=5, model=SONNET, **fields):
        usage = {
            "input_tokens": 10,
            "output_tokens": output,
            "cache_read_input_tokens": 100,
            "cache_creation_input_tokens": 20,
        }
        content = [{"type": "text", "text": block} if isinstance(block, str) else block]
        message = {
            "id": response or f"msg-{at}{self.own}",
            "model": model,
            "content": content,
            "stop_reason": stop,
            "usage": usage,
        }
        return self.line("assistant", at, message=message, **fields)

    def call(self, at, call_id, tool, arguments, **fields):
        return self.reply(
            at, {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}, stop="tool_use", **fields
        )

    def result(self, at, call_id, content, is_error=False, **fields):
        return self.user(
            at, [{"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": is_error}], **fields
        )

    def turn(self, at, prompt, answer="Done."):
        return self.user(at, prompt).reply(at + 1, answer)

    def meta(self, **fields):
        self.path.with_suffix(".meta.json").write_text(json.dumps(fields))
        return self

    def copy_of(self, origin, change):
        """Append the origin's conversation under this session's id, as a fork does."""
        for record in map(json.loads, origin.path.read_text().splitlines()):
            if record["type"] in ("user", "assistant", "system"):
                self.write(**record | self.common | change(record))
        return self


def codex_usage(fresh, cached, output):
    return {"input_tokens": fresh + cached, "cached_input_tokens": cached, "output_tokens": output}


class Codex(Log):
    def __init__(self, home, at=0, folder=".codex/sessions/2026/01/02", **meta):
        self.id = uuid7(at)
        super().__init__(home / folder / f"rollout-2026-01-02T03-04-05-{self.id}.jsonl")
        self.ordinal = 0
        self.line(at, "session_meta", {"id": self.id, "timestamp": stamp(at), "cwd": "/work/api"} | meta)

    def line(self, at, kind, payload, **fields):
        self.ordinal += 1
        return self.write(timestamp=stamp(at), ordinal=self.ordinal - 1, type=kind, payload=payload, **fields)

    def event(self, at, kind, **fields):
        return self.line(at, "event_msg", {"type": kind, **fields})

    def response(self, at, kind, **fields):
        return self.line(at, "response_item", {"type": kind, **fields})

    def item(self, began, at, kind, **fields):
        times = {"started_at_ms": round((START + began) * 1000), "completed_at_ms": round((START + at) * 1000)}
        return self.event(at, "item_completed", item={"type": kind, **fields}, **times)

    def command(self, began, at, command, output="", code=0, ran=None, **fields):
        timing = {"secs": at - began if ran is None else ran, "nanos": 0}
        item = {"id": f"exec-{at}", "status": "failed" if code else "completed", "exit_code": code, "duration": timing}
        return self.item(
            began,
            at,
            "CommandExecution",
            command=["/bin/bash", "-lc", command],
            aggregated_output=output,
            **item | fields,
        )

    def begin(self, at, prompt, model="gpt-5.5"):
        self.event(at, "task_started", turn_id=uuid7(at)).line(at, "turn_context", {"model": model})
        self.response(at, "message", role="user", content=[{"type": "input_text", "text": prompt}])
        return self.item(at, at, "UserMessage", content=[{"type": "text", "text": prompt}])

    def say(self, at, text):
        self.item(at, at, "AgentMessage", content=[{"type": "Text", "text": text}])
        return self.response(at, "message", role="assistant", content=[{"type": "output_text", "text": text}])

    def script(self, at, call_id, *commands):
        source = "\n".join(f"text(await tools.exec_command({json.dumps({'cmd': each})}));" for each in commands)
        return self.response(at, "custom_tool_call", call_id=call_id, name="exec", input=source)

    def call(self, at, call_id, name, **arguments):
        return self.response(at, "function_call", call_id=call_id, name=name, arguments=json.dumps(arguments))

    def output(self, at, call_id, *parts):
        output = parts[0] if len(parts) == 1 else [{"type": "input_text", "text": part} for part in parts]
        return self.response(at, "function_call_output", call_id=call_id, output=output)

    def usage(self, at, fresh=10, cached=100, output=5):
        return self.line(
            at, "token_usage_record", {"response_id": f"resp-{at}", "usage": codex_usage(fresh, cached, output)}
        )

    def count(self, at, total, last):
        return self.event(
            at, "token_count", info={"total_token_usage": codex_usage(*total), "last_token_usage": codex_usage(*last)}
        )

    def turn(self, at, prompt, answer="Done."):
        return self.begin(at, prompt).say(at + 1, answer).usage(at + 1).event(at + 1, "task_complete")

    def copy_of(self, origin, at):
        for record in map(json.loads, origin.path.read_text().splitlines()):
            self.line(at, record["type"], record["payload"])
        return self


class Gptme(Log):
    def __init__(self, home, name="red-fox", folder=".local/share/gptme/logs", hours_east=0, **chat):
        super().__init__(home / folder / name / "conversation.jsonl")
        self.offset = hours_east * 3600
        chat = {
            "model": f"anthropic/{SONNET}",
            "workspace": "/work/site",
            "tools": ["shell", "patch", "save", "todo"],
        } | chat
        self.path.with_name("config.toml").write_text(
            "[chat]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in chat.items())
        )

    def message(self, at, role, content, **fields):
        return self.write(role=role, content=content, timestamp=stamp(at + self.offset).removesuffix("Z"), **fields)

    def reply(self, at, content, **tool_ms):
        usage = {"input_tokens": 10, "output_tokens": 5, "cache_read_tokens": 100, "cache_creation_tokens": 20}
        timings = {"ttft_ms": 200, "gen_ms": 300, "tool_ms_by_name": tool_ms}
        return self.message(
            at,
            "assistant",
            content,
            metadata={"served_model": SONNET, "usage": usage, "cost": 0.25, "timings": timings},
        )

    def turn(self, at, prompt, answer="Done."):
        return self.message(at, "user", prompt).reply(at + 1, answer)


class Records(Log):
    def __init__(self, home, folder=".local/share/gptme-sessions"):
        super().__init__(home / folder / "session-records.jsonl")

    def add(self, record_id, ended, **fields):
        return self.write(session_id=record_id, timestamp=stamp(ended), end_time=stamp(ended), **fields)


class EventsDb:
    """A writer that stays connected, so that its rows are in the WAL."""

    def __init__(self, workspace, columns="id INTEGER PRIMARY KEY, event_type, timestamp, data", table="events"):
        self.path, self.table = workspace / "state/coordination/events.db", table
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.db = sqlite3.connect(self.path, isolation_level=None)
        self.db.executescript(f'PRAGMA journal_mode = WAL; CREATE TABLE "{table}" ({columns})')

    def insert(self, *values):
        self.db.execute(f'INSERT INTO "{self.table}" VALUES ({", ".join("?" * len(values))})', values)
        return self

    def add(self, at, kind, **data):
        return self.insert(None, kind, stamp(at)[:19].replace("T", " "), json.dumps(data))


def busy_home(home):
    """Fill a home with every file-based source, and the relations between files that there can be."""
    origin = (
        Claude(home)
        .user(0, "Fix 設定 🚚", promptId="p1", turnPromptId="p1")
        .call(1, "t1", "Agent", {"description": "Look"})
    )
    origin.result(8, "t1", "Found.").reply(9, "Half", "r9", None, 9).reply(10, "Whole", "r9", output=159)
    Claude(home, agent="outer").meta(toolUseId="t1", description="Look").turn(2, "Look around")
    Claude(home, agent="inner").meta(parentAgentId="outer", toolUseId="t2").turn(4, "Look closer")
    fork = Claude(home, "fork").copy_of(
        origin,
        lambda record: (
            {"promptId": "p2", "requestSessionId": "main"} if record["type"] == "assistant" else {"promptId": "p2"}
        ),
    )
    fork.user(20, "Try again", promptId="p2", turnPromptId="p2").reply(21, "Tried.")
    thread = Codex(home, 30).begin(31, "Run it").script(32, "c1", "make").usage(32).command(32, 34, "make", "naïve", 2)
    thread.output(34, "c1", "Script completed\nOutput:\n", "{}").event(35, "task_complete")
    Codex(home, 40, forked_from_id=thread.id).copy_of(thread, 40).turn(41, "Once more")
    Codex(home, 50, parent_thread_id=thread.id, session_id=thread.id).turn(51, "Help")
    chat = (
        Gptme(home, hours_east=2, name="red-fox").message(60, "user", "List").reply(61, "```shell\nls\n```", shell=400)
    )
    chat.message(62, "system", "Ran command: `ls`\n\n```stdout\na.txt\n```").reply(63, "One file.")
    Log(chat.path.with_name("events.jsonl")).write(
        ts=stamp(60), payload={"message": {"timestamp": stamp(60 + 7200)[:-1]}}
    )
    Records(home).add("aa", 70, harness="codex", trajectory_path=str(thread.path), outcome="noop", project="/elsewhere")
    Records(home).add("bb", 80, harness="codex", model="gpt-5.5", outcome="failed", category="code", duration_seconds=5)
