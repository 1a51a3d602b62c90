"""Each simulated agent writes its story in one harness's log format."""

import json
from pathlib import Path
from typing import Any
from uuid import uuid4

from agenttrail.event_data import EventData
from agenttrail.events import Session
from agenttrail.times import iso
from agenttrail_cli.demo.agents import COMPACTED_TOKENS, SimulatedAgent
from agenttrail_cli.demo.stage import HOST, Interrupted
from agenttrail_cli.demo.steps import Compact, Delegate, Edit, Plan, Question, Run

_REFUSAL = "The user doesn't want to proceed with this tool use."
_WINDOW_TOKENS = 200_000


def _patch(step: Edit) -> list[str]:
    return [f"-{step.old}", *(f"+{line}" for line in step.new.splitlines())]


class SimulatedClaude(SimulatedAgent):
    harness, model = "claude-code", "claude-sonnet-4-6"

    @property
    def log(self) -> Path:
        return self.home / ".claude/projects/simulated" / f"{self.id}.jsonl"

    def line(self, kind: str, message: dict[str, Any], **more: Any) -> None:
        self.write(type=kind, sessionId=self.id, uuid=str(uuid4()), cwd=self.folder, message=message, **more)

    def respond(self, text: str, *calls: dict[str, Any]) -> None:
        new, cached, output = self.tokens()
        usage = {
            "input_tokens": 4,
            "cache_creation_input_tokens": new,
            "cache_read_input_tokens": cached,
            "output_tokens": output,
        }
        content = [{"type": "thinking", "thinking": self.take_thought()}, {"type": "text", "text": text}, *calls]
        message = {"id": str(uuid4()), "model": self.model, "usage": usage, "content": content}
        self.write(type="api-request", timestamp=iso(self.requested_at))
        self.line("assistant", message | {"stop_reason": "tool_use" if calls else "end_turn"})

    def call(self, text: str, tool: str, **arguments: Any) -> str:
        call_id = self.open_call = str(uuid4())
        self.respond(text, {"type": "tool_use", "id": call_id, "name": tool, "input": arguments})
        return call_id

    def result(self, call_id: str, output: str, failed: bool = False, **extra: Any) -> None:
        block = {"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": failed}
        self.line("user", {"content": [block]}, toolUseResult=extra)
        self.open_call = None

    def begin(self) -> None:
        if self.stage.has_terminal:
            self._send_as_hook("config", "window", data=EventData(context_window=_WINDOW_TOKENS))

    def prompt(self, text: str) -> None:
        self.line("user", {"content": text})

    def run(self, step: Run) -> None:
        call_id = self.call(step.say, "Bash", command=step.command)
        if not self.is_permitted(step, "Bash", call_id):
            return self.result(call_id, _REFUSAL, failed=True)
        self.write(type="call-started", toolUseId=call_id)
        self.execute(step)
        return self.result(call_id, step.output, bool(step.exit_code))

    def edit(self, step: Edit) -> None:
        call_id = self.call(step.say, "Edit", file_path=step.path, old_string=step.old, new_string=step.new)
        lines = _patch(step)
        hunk = {"oldStart": 31, "oldLines": 1, "newStart": 31, "newLines": len(lines) - 1, "lines": lines}
        self.execute(step)
        self.result(call_id, "The file was updated.", filePath=step.path, structuredPatch=[hunk])

    def plan(self, step: Plan) -> None:
        todos = [{"content": text, "status": status} for text, status in step.statuses()]
        self.result(self.call("", "TodoWrite", todos=todos), "The plan was updated.")

    def ask(self, step: Question) -> None:
        question = {"question": step.text, "options": [{"label": label} for label in step.options]}
        call_id = self.call("", "AskUserQuestion", questions=[question])
        self.result(call_id, f'The user answered: "{self.choose(step)}"')

    def delegate(self, step: Delegate) -> None:
        call_id = self.call("", "Agent", description=step.description, prompt=step.story.prompt)
        subagent = _Subagent(self, step, call_id)
        subagent.play()
        self.result(call_id, step.story.ending, agentId=subagent.name)

    def compact(self, step: Compact) -> None:
        sizes = {"trigger": "auto", "preTokens": self._context + self._unread, "postTokens": COMPACTED_TOKENS}
        self._context, self._unread = COMPACTED_TOKENS, 0
        self.line("system", {}, subtype="compact_boundary", compactMetadata=sizes)
        self.line("user", {"content": step.summary}, isCompactSummary=True)

    def reply(self, text: str) -> None:
        self.respond(text)

    def fail(self, text: str) -> None:
        self.line("assistant", {"model": "<synthetic>", "content": text}, isApiErrorMessage=True)

    def abort(self) -> None:
        if self.open_call:
            self.result(self.open_call, "[Request interrupted by user for tool use]", failed=True)
        self.line("user", {"content": "[Request interrupted by user]"})


class _Subagent(SimulatedClaude):
    model = "claude-haiku-4-5"

    def __init__(self, parent: SimulatedClaude, step: Delegate, call_id: str) -> None:
        super().__init__(parent.home, step.story, parent.stage)
        self.id, self.name = parent.id, uuid4().hex[:16]
        self._meta = {"toolUseId": call_id, "description": step.description}

    @property
    def log(self) -> Path:
        return super().log.with_suffix("") / "subagents" / f"agent-{self.name}.jsonl"

    def begin(self) -> None:
        self.log.with_suffix(".meta.json").write_text(json.dumps(self._meta), encoding="utf-8")

    def show(self, text: str) -> None:
        """Its parent's terminal does not show its work."""

    def begin_turn(self) -> None:
        """Its turn is a part of its parent's."""

    def end_turn(self) -> None:
        """Its parent's turn goes on."""

    def abort(self) -> None:
        super().abort()
        raise Interrupted


class SimulatedCodex(SimulatedAgent):
    harness, model = "codex", "gpt-5.5"

    @property
    def log(self) -> Path:
        return self.home / ".codex/sessions" / f"rollout-simulated-{self.id}.jsonl"

    def item(self, kind: str, **fields: Any) -> None:
        self.write(type="response_item", payload={"type": kind, **fields})

    def respond(self, text: str) -> None:
        new, cached, output = self.tokens()
        if text:
            self.item("message", role="assistant", content=text)
        usage = {"input_tokens": new + cached, "cached_input_tokens": cached, "output_tokens": output}
        self.write(type="token_usage_record", payload={"response_id": str(uuid4()), "usage": usage})
        self._report_limits(new + cached)

    def _report_limits(self, context: int) -> None:
        hour = self.stage.now // 3600 * 3600
        limits = {
            "primary": {"used_percent": 55 + context // 2000, "window_minutes": 300, "resets_at": hour + 3 * 3600},
            "secondary": {"used_percent": 23, "window_minutes": 10_080, "resets_at": hour + 4 * 86_400},
        }
        self.write(type="event_msg", payload={"type": "token_count", "rate_limits": limits})

    def call(self, text: str, kind: str, **fields: Any) -> str:
        self.respond(text)
        self.item(kind, call_id=(call_id := str(uuid4())), **fields)
        return call_id

    def begin(self) -> None:
        self.write(type="session_meta", payload={"id": self.id, "cwd": self.folder})

    def prompt(self, text: str) -> None:
        started = {"type": "task_started", "turn_id": str(uuid4()), "model_context_window": 258_400}
        self.write(type="event_msg", payload=started)
        self.write(type="turn_context", payload={"model": self.model, "approval_policy": "on-request"})
        self.write(type="event_msg", payload={"type": "user_message", "message": text})

    def run(self, step: Run) -> None:
        call_id = self.call(step.say, "function_call", name="exec_command", arguments=json.dumps({"cmd": step.command}))
        output = "exec command rejected by user"
        if self.is_permitted(step, "exec_command", call_id):
            self.execute(step)
            output = f"Process exited with code {step.exit_code}\nOutput:\n{step.output}"
        self.item("function_call_output", call_id=call_id, output=output)

    def edit(self, step: Edit) -> None:
        patch = "\n".join(["*** Begin Patch", f"*** Update File: {step.path}", "@@", *_patch(step), "*** End Patch"])
        call_id = self.call(step.say, "custom_tool_call", name="apply_patch", input=patch)
        self.execute(step)
        self.item("custom_tool_call_output", call_id=call_id, output=f"Updated {step.path}")

    def plan(self, step: Plan) -> None:
        plan = [{"step": text, "status": status} for text, status in step.statuses()]
        call_id = self.call("", "function_call", name="update_plan", arguments=json.dumps({"plan": plan}))
        self.item("function_call_output", call_id=call_id, output="Plan updated")

    def reply(self, text: str) -> None:
        self.respond(text)
        self.write(type="event_msg", payload={"type": "task_complete"})

    def fail(self, text: str) -> None:
        self.write(type="event_msg", payload={"type": "task_complete", "error": {"message": text}})

    def abort(self) -> None:
        self.write(type="event_msg", payload={"type": "turn_aborted", "reason": "interrupted"})


class SimulatedGptme(SimulatedAgent):
    """It never asks for permission, as with `--no-confirm`."""

    harness, model = "gptme", "anthropic/claude-opus-4-6"

    @property
    def log(self) -> Path:
        return self.home / ".local/share/gptme/logs" / self.session.id / "conversation.jsonl"

    @property
    def session(self) -> Session:
        return Session(self.harness, f"simulated-{self.id[:8]}", HOST, project=self.folder)

    def begin(self) -> None:
        self.log.with_name("config.toml").write_text(f'[chat]\nworkspace = "{self.folder}"\n', encoding="utf-8")

    def prompt(self, text: str) -> None:
        self.write(role="user", content=text)

    def run(self, step: Run) -> None:
        self.reply(f"{step.say}\n\n```shell\n{step.command}\n```\n")
        self.execute(step)
        status = f"Return code: {step.exit_code}\n" if step.exit_code else ""
        self.write(role="system", content=f"Ran command: `{step.command}`\n\n```stdout\n{step.output}\n```\n\n{status}")

    def edit(self, step: Edit) -> None:
        block = f"patch {step.path}\n<<<<<<< ORIGINAL\n{step.old}\n=======\n{step.new}\n>>>>>>> UPDATED"
        self.reply(f"{step.say}\n\n```{block}\n```\n")
        self.execute(step)
        self.write(role="system", content=f"Patch successfully applied to `{step.path}`")

    def reply(self, text: str) -> None:
        new, cached, output = self.tokens()
        usage = {"input_tokens": new, "cache_read_tokens": cached, "output_tokens": output}
        self.write(role="assistant", content=text, metadata={"model": self.model, "usage": usage})

    def fail(self, text: str) -> None:
        self.write(role="system", content=text, metadata={"error": True, "exit_code": 1})

    def abort(self) -> None:
        self.write(role="system", content="Interrupted by user")
        self._send_as_hook("turn_end", uuid4().hex, status="cancelled", detail="Interrupted by the user")
