"""Write random families of Claude Code sessions, and keep the right totals as they are made."""

import json
from collections import Counter
from dataclasses import dataclass, field

from support.harnesses.logs import SONNET, stamp

COUNTS = ("prompts", "tool_calls", "tool_errors", "compactions", "input_tokens", "output_tokens", "cache_read_tokens")


@dataclass
class Transcript:
    id: str
    # `anthropic` has request ids, and so has `old`, which is release 1.0. `gateway` estimates first, and `relay` gives
    # every response one id.
    provider: str
    reuses_call_ids: bool
    agent: str | None = None
    lines: list = field(default_factory=list)
    context: list = field(default_factory=list)  # What a fork would copy: the conversation since the last compaction.
    totals: Counter = field(default_factory=Counter)

    @property
    def path(self):
        return f"{self.id}/subagents/agent-{self.agent}.jsonl" if self.agent else f"{self.id}.jsonl"

    def add(self, record):
        own = {"isSidechain": True, "agentId": self.agent} if self.agent else {}
        self.context.append(record)
        self.lines.append(record | {"sessionId": self.id, "cwd": "/work/shop"} | own)

    def text(self):
        return "".join(json.dumps(line) + "\n" for line in self.lines).encode()


class Families:
    def __init__(self, chance, steps):
        self.chance, self.now, self.serial = chance, 0, 0
        self.transcripts, self.running = [], []
        self.begin()
        actions = [self.turn] * 3 + [self.compact, self.helper, self.subagent, self.begin]
        actions += [self.resume_as_fork, self.print_fork, self.branch, self.background]
        old_actions = [self.turn, self.old_resume, self.subagent, self.begin]
        for _ in range(steps):
            log = chance.choice(self.running)
            chance.choice(old_actions if log.provider == "old" else actions)(log)

    def expected(self):
        """Return the totals by top session and subagent."""
        return {(each.id, each.agent): {name: each.totals[name] for name in COUNTS} for each in self.transcripts}

    def name(self, prefix):
        self.serial += 1
        return f"{prefix}{self.chance.getrandbits(64):016x}0123456"

    def record(self, kind, **fields):
        self.now += 2
        return {"type": kind, "uuid": self.name("u"), "timestamp": stamp(self.now), **fields}

    def new(self, like, agent=None):
        made = Transcript(like.id if agent else self.name("s"), like.provider, like.reuses_call_ids, agent)
        self.transcripts.append(made)
        self.running += [] if agent else [made]
        return made

    def begin(self, _=None):
        provider = self.chance.choice(["anthropic", "old", "gateway", "relay"])
        self.turn(self.new(Transcript("", provider, self.chance.random() < 0.5)))

    def prompt(self):
        return self.record("user", message={"role": "user", "content": self.chance.choice(["Go on", "Try again"])})

    def turn(self, log, prompt=None):
        if not prompt:
            prompt = self.prompt()
            log.lines += [] if log.agent else [_snapshot(prompt)]
        log.add(prompt)
        log.totals["prompts"] += not log.agent
        for _ in range(self.chance.randrange(3)):
            calls = [
                f"Bash:{index}" if log.reuses_call_ids else self.name("toolu_")
                for index in range(self.chance.randint(1, 2))
            ]
            blocks = [{"type": "tool_use", "id": each, "name": "Bash", "input": {"command": "ls"}} for each in calls]
            self.respond(log, blocks, "tool_use")
            for each in calls:
                failed = self.chance.random() < 0.3
                result = {"type": "tool_result", "tool_use_id": each, "content": "Output", "is_error": failed}
                log.add(self.record("user", message={"role": "user", "content": [result]}))
                log.totals.update(tool_calls=1, tool_errors=failed)
        self.respond(log, [{"type": "text", "text": "Done."}], "end_turn")

    def respond(self, log, blocks, stop_reason):
        ids = {"requestId": self.name("req_")} if log.provider in ("anthropic", "old") else {}
        message = {"id": "relay" if log.provider == "relay" else self.name("msg_"), "model": SONNET}
        used = {"input_tokens": self.serial + self.now, "output_tokens": self.chance.randint(2, 9)}
        cached = self.chance.choice([0, 500])
        final = {"stop_reason": stop_reason, "usage": used | {"cache_read_input_tokens": cached}}
        estimate = {"stop_reason": None, "usage": {"input_tokens": 90_000, "output_tokens": 1}}
        blocks = [{"type": "thinking", "thinking": "Hmm."}] * self.chance.randrange(2) + blocks
        for block in blocks:
            count = estimate if log.provider == "gateway" and block is not blocks[-1] else final
            log.add(self.record("assistant", message=message | count | {"content": [block]}, **ids))
        log.totals.update(used, cache_read_tokens=cached)

    def compact(self, log):
        log.context = []
        log.add(self.record("system", subtype="compact_boundary", compactMetadata={"trigger": "auto"}))
        log.add(self.record("user", isCompactSummary=True, message={"role": "user", "content": "So far, so good."}))
        log.totals["compactions"] += 1

    def resume_as_fork(self, origin):
        """The terminal's fork marks nothing, and writes the snapshots of all its prompts first."""
        fork, prompt = self.new(origin), self.prompt()
        fork.lines += [_snapshot(each) for each in (*origin.context, prompt) if _is_prompt(each)]
        for record in origin.context:
            fork.add(record)
        self.turn(fork, prompt)

    def print_fork(self, origin):
        fork = self.new(origin)
        fork.lines.append({"type": "queue-operation", "timestamp": self.record("")["timestamp"]})
        for record in origin.context:
            fork.add({"requestSessionId": origin.id} | record if record["type"] == "assistant" else record)
        self.turn(fork, self.prompt())

    def branch(self, origin):
        fork, renames = self.new(origin), self.chance.random() < 0.5 and _responses(origin.context)
        for record in origin.context:
            marked = record | {"forkedFrom": {"sessionId": origin.id, "messageUuid": record["uuid"]}}
            fork.add(marked | {"uuid": self.name("u")} if renames else marked)
        if self.chance.random() < 0.7:
            self.turn(fork)

    def background(self, origin):
        fork = self.new(origin)
        self.running.remove(origin)
        for record in origin.context:
            fork.add(record | {"sessionKind": "bg"})
        self.turn(fork)

    def old_resume(self, origin):
        """Release 1.0 dates all its copies to the resume, and leaves out their request ids."""
        fork, resumed_at = self.new(origin), self.record("")["timestamp"]
        self.running.remove(origin)
        for record in origin.context:
            fork.add({name: value for name, value in record.items() if name != "requestId"} | {"timestamp": resumed_at})
        self.turn(fork, self.prompt())

    def subagent(self, parent):
        """Every parent numbers its subagents from the same start."""
        number = sum(each.id == parent.id for each in self.transcripts)
        self.turn(self.new(parent, agent=f"a{number:06x}"))

    def helper(self, parent):
        """It replays its parent's last response or all that it has, perhaps under new ids."""
        helper, responses = self.new(parent, agent=self.name("aside_question-")), _responses(parent.context)
        renames = self.chance.random() < 0.5 and responses
        for record in parent.context[self.chance.choice([0, *responses[-1:]]) :]:
            request = {"requestId": f"{record['requestId']}-again"} if "requestId" in record else {}
            helper.add(record | request | {"uuid": self.name("u")} if renames else record)
        self.turn(helper)


def _is_prompt(record):
    return (
        record["type"] == "user" and isinstance(record["message"]["content"], str) and "isCompactSummary" not in record
    )


def _responses(records):
    """Return where each response begins."""
    kinds = [record["type"] for record in records]
    return [at for at, kind in enumerate(kinds) if kind == "assistant" and kinds[at - 1] != "assistant"]


def _snapshot(prompt):
    return {
        "type": "file-history-snapshot",
        "messageId": prompt["uuid"],
        "snapshot": {"timestamp": prompt["timestamp"]},
    }
