"""Write a home folder of Claude Code and Codex logs, shaped like a heavy week, and keep its true totals.

As in real logs, most bytes are bookkeeping and copies of a tool's output. Texts are cut from one long run of words
that follow Zipf's law, since drawing each afresh takes longer than importing it.
"""

import json
import math
import os
import random
import time
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import accumulate
from pathlib import Path
from statistics import NormalDist
from typing import Any, NamedTuple
from uuid import UUID

Record = dict[str, Any]
USUAL_SESSIONS = 320
_TYPICAL_TURNS = 4.7
_GOLDEN_RATIO = (1 + math.sqrt(5)) / 2
# Words to search for: one that is frequent, one in wide characters, and one that never occurs.
COMMON = "timeout"
WIDE = "配送"
ABSENT = "absentword"
LETTERS = "etaoinshrdlucmfw"
_RUN_OF_WORDS = 1_000_000
_RUN_OF_LINES = 150_000
_VOCABULARY = 50_000
_PROJECTS = ("shop", "api", "site", "tools", "data", "app", "ops", "notes")
_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


class Step(NamedTuple):
    """One answer of the model. The first of a turn has a prompt, and all but the last have a tool's output."""

    prompt: str | None
    output: str | None
    failed: bool
    tokens: int


class Week:
    def __init__(self, seed: int = 1) -> None:
        rng = self._random = random.Random(seed)
        words = ["".join(rng.choices(LETTERS, k=rng.randint(4, 10))) for _ in range(_VOCABULARY)]
        words[:30] = [word[:3] for word in words[:30]]
        words[30], words[50:53] = COMMON, ["größe", WIDE, "→"]
        self.vocabulary = words  # The most frequent first.
        zipf = list(accumulate(1 / rank for rank in range(1, _VOCABULARY + 1)))
        self._words = rng.choices(words, cum_weights=zipf, k=_RUN_OF_WORDS)
        self._lines = [
            f'{number % 400}\t    {self._text(2)}("{self._text(3)}", {rng.randrange(10_000)})'
            for number in range(_RUN_OF_LINES)
        ]
        self._now, self._parent = 0.0, ""
        self.totals: Counter[str] = Counter()
        self.output_by_quarter: Counter[int] = Counter()  # By quarters of an hour since 1970.
        self.bytes = 0

    def _some(self, typical: float, spread: float, most: int) -> int:
        return min(most, max(1, round(typical * self._random.lognormvariate(0, spread))))

    def _cut(self, run: list[str], length: int) -> list[str]:
        start = self._random.randrange(len(run) - length)
        return run[start : start + length]

    def _text(self, typical: int) -> str:
        return " ".join(self._cut(self._words, self._some(typical, 0.6, 20_000)))

    def _id(self) -> str:
        return str(UUID(int=self._random.getrandbits(128), version=4))

    def _noise(self, size: int) -> str:
        return self._random.randbytes(size // 2).hex()

    def _stamp(self) -> str:
        self._now += self._random.random() * 2
        return datetime.fromtimestamp(self._now, UTC).isoformat(timespec="milliseconds")

    def _steps(self, turns: int) -> Iterator[Step]:
        for _ in range(turns):
            calls = self._some(6, 0.9, 60) - 1
            self._now += self._some(40, 1, 300)
            self.totals.update(prompts=1, tool_calls=calls)
            for index in range(calls + 1):
                output = "\n".join(self._cut(self._lines, self._some(18, 1.3, 400))) if index < calls else None
                tokens = self._some(220, 0.9, 8000)
                self.totals["output_tokens"] += tokens
                yield Step(None if index else self._text(30), output, self._random.random() < 0.06, tokens)

    def _count(self, step: Step) -> None:
        """Call it just after the line that last reports the step's tokens."""
        self.output_by_quarter[int(self._now // 900)] += step.tokens

    def _claude(self, session: str, cwd: str, turns: int) -> Iterator[Record]:
        def line(kind: str, **fields: Any) -> Record:
            parent, self._parent = self._parent or None, self._id()
            chain = {"uuid": self._parent, "parentUuid": parent, "isSidechain": False, "timestamp": self._stamp()}
            return {"type": kind, **fields, **chain, **about}

        def aside(kind: str, **fields: Any) -> Record:
            return {"type": kind, "sessionId": session, **fields}

        about = {"sessionId": session, "cwd": cwd, "version": "2.1.300", "gitBranch": "main", "userType": "external"}
        model, self._parent, last_input = self._random.choice(["claude-sonnet-4-6", "claude-opus-4-6"]), "", {}
        yield aside("api-request-shape", shape={"system": self._text(5000)})
        for step in self._steps(turns):
            if step.prompt:
                turn, last_input = self._id(), {"role": "user", "content": step.prompt}
                yield line("user", message=last_input, promptId=turn, permissionMode="default")
            yield line("attachment", attachment={"type": "total_tokens_reminder", "text": "40000 tokens"})
            yield aside("api-request-blob", hash=self._noise(64), message=last_input)
            yield aside("api-request", id=self._id(), timestamp=self._stamp(), params={"model": model})
            path, call = f"{cwd}/src/{self._text(1)}.py", f"toolu_{self._noise(24)}"
            edit = {"file_path": path, "old_string": self._text(15), "new_string": self._text(30)}
            tool, given, detail = self._random.choice(
                [
                    ("Bash", {"command": f"pytest {path}"}, {"stdout": step.output, "stderr": ""}),
                    ("Read", {"file_path": path}, {"type": "text", "file": {"filePath": path, "content": step.output}}),
                    ("Edit", edit, {"filePath": path, "originalFile": step.output}),
                ]
            )
            thought = {"type": "thinking", "thinking": self._text(60), "signature": self._noise(400)}
            blocks: list[Record] = [thought] if self._random.random() < 0.4 else []
            blocks.append({"type": "text", "text": self._text(20 if step.output else 90)})
            if step.output:
                blocks.append({"type": "tool_use", "id": call, "name": tool, "input": given})
                yield aside("call-started", timestamp=self._stamp(), toolUseId=call, name=tool, input=given)
            usage = {"input_tokens": 5, "output_tokens": step.tokens, "cache_read_input_tokens": 70_000}
            cached = {"cache_creation_input_tokens": 900, "cache_creation": {"ephemeral_1h_input_tokens": 900}}
            reply = {"id": f"msg_{self._noise(24)}", "type": "message", "role": "assistant", "model": model}
            rest = {"usage": usage | cached, "stop_reason": "tool_use" if step.output else "end_turn"}
            request = f"req_{self._noise(24)}"
            for block in blocks:
                yield line("assistant", message=reply | rest | {"content": [block]}, requestId=request)
            self._count(step)
            if step.output:
                shown = f"The file {path} has been updated." if tool == "Edit" else step.output
                shown = f"Exit code 1\n{self._text(40)}" if step.failed else shown
                result = {"type": "tool_result", "tool_use_id": call, "content": shown, "is_error": step.failed}
                last_input = {"role": "user", "content": [result]}
                yield line("user", message=last_input, promptId=turn, toolUseResult=shown if step.failed else detail)

    def _codex(self, session: str, cwd: str, turns: int) -> Iterator[Record]:
        def line(kind: str, **payload: Any) -> Record:
            return {"timestamp": self._stamp(), "type": kind, "payload": payload}

        def item(kind: str, **fields: Any) -> Record:
            done = {"type": kind, "id": self._id()} | fields
            return line("event_msg", type="item_completed", thread_id=session, turn_id=turn, item=done)

        def message(role: str, kind: str, text: str, **fields: Any) -> Record:
            return line("response_item", type="message", role=role, content=[{"type": kind, "text": text}], **fields)

        total: Counter[str] = Counter()
        yield line("session_meta", id=session, cwd=cwd, source="cli", base_instructions={"text": self._text(3000)})
        for step in self._steps(turns):
            if step.prompt:
                yield line("event_msg", type="task_started", turn_id=(turn := self._id()))
                yield line("turn_context", turn_id=turn, cwd=cwd, model="gpt-5.5", approval_policy="on-request")
                yield message("user", "input_text", step.prompt)
                yield item("UserMessage", content=[{"type": "text", "text": step.prompt}])
            call, command, answer = f"call_{self._noise(24)}", f"rg -n {self._text(1)} src", self._text(90)
            yield line("response_item", type="reasoning", summary=[], encrypted_content=self._noise(1000))
            if step.output:
                script = f"text(await tools.exec_command({json.dumps({'cmd': command})}))"
                yield line("response_item", type="custom_tool_call", name="exec", call_id=call, input=script)
            else:
                yield item("AgentMessage", id=call, content=[{"type": "Text", "text": answer}], phase="final_answer")
                yield message("assistant", "output_text", answer, id=call)
            usage = {"input_tokens": 70_900, "cached_input_tokens": 70_000, "output_tokens": step.tokens}
            usage |= {"reasoning_output_tokens": step.tokens // 3, "total_tokens": 70_900 + step.tokens}
            total.update(usage)
            ids = {"thread_id": session, "turn_id": turn, "response_id": self._id()}
            yield line("token_usage_record", **ids, usage=usage, thread_token_usage=total)
            self._count(step)
            if step.output:
                ended = {"exit_code": int(step.failed), "status": "failed" if step.failed else "completed"}
                yield item("CommandExecution", command=["bash", "-lc", command], aggregated_output=step.output, **ended)
                texts = (
                    "Script completed\nOutput:\n",
                    json.dumps({"exit_code": int(step.failed), "output": step.output}),
                )
                parts = [{"type": "input_text", "text": text} for text in texts]
                yield line("response_item", type="custom_tool_call_output", call_id=call, output=parts)
            yield line("event_msg", type="token_count", info={"total_token_usage": total, "last_token_usage": usage})
            if not step.output:
                yield line("event_msg", type="task_complete", turn_id=turn, last_agent_message=answer)

    def write_session(self, home: Path, age_s: float, codex: bool = False) -> Path:
        """Lengths are log-normal, and spread evenly so that ten times the sessions are ten times the bytes."""
        rank = (0.5 + self.totals["sessions"] * _GOLDEN_RATIO) % 1
        turns = min(80, max(1, round(_TYPICAL_TURNS * math.exp(NormalDist(0, 1.1).inv_cdf(rank)))))
        session, project = self._id(), self._random.choice(_PROJECTS)
        self._now = time.time() - age_s
        if codex:
            name = time.strftime("%Y/%m/%d/rollout-%Y-%m-%dT%H-%M-%S", time.gmtime(self._now))
            path, records = home / f".codex/sessions/{name}-{session}.jsonl", self._codex
        else:
            path, records = home / f".claude/projects/-work-{project}/{session}.jsonl", self._claude
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = [_encode(record) + "\n" for record in records(session, f"/work/{project}", turns)]
        self.bytes += path.write_bytes("".join(lines).encode())
        os.utime(path, (self._now, self._now))
        self.totals.update(sessions=1)
        return path

    def write(self, home: Path, sessions: int) -> list[Path]:
        """Return the logs, the latest to start first. They span six days, up to eight hours ago."""
        ages = (3600 * (8 + 136 * index / sessions) for index in range(sessions))
        return [self.write_session(home, age_s, codex=index % 3 == 1) for index, age_s in enumerate(ages)]
