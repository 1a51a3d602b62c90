"""Codex's rollouts, as written by 0.29.0, 0.77.0, 0.144.6 and 0.177.4.

Keys: a session is the `id` of the first `session_meta`, a turn its `turn_id`, a call its `call_id` and a response
its `response_id`. Where a release has no id, and for prompts and replies, whose ids `codex migrate-rollouts`
changes, the key is the record's time with its text or its running totals.
"""

import os
import re
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from agenttrail_shippers.harnesses.codex import HARNESS
from agenttrail_shippers.harnesses.codex.records import created_at, lineage
from agenttrail_shippers.harnesses.codex.rollout import Rollout
from agenttrail_shippers.jsonl import JsonlSource, first_record
from agenttrail_shippers.parser import Parser
from agenttrail_shippers.values import Record, mapping


def thread_id(path: str) -> str:
    """Return the UUID that ends a rollout's name."""
    return os.path.basename(path).partition(".jsonl")[0][-36:]


@lru_cache(maxsize=2**14)
def _family(path: str, is_empty: bool) -> str:
    return lineage(mapping(first_record(path).get("payload"))).get("root_id") or thread_id(path)


class Codex(JsonlSource):
    name = HARNESS.name
    version = 1
    pattern = re.compile(r"(?:.*/)?rollout-[^/]*\.jsonl(?:\.zst)?")
    depth = 5

    def roots(self, projects: Collection[str]) -> list[Path]:
        home, inner = self.machine.folder("CODEX_HOME", self.machine.home / ".codex"), ("sessions", "archived_sessions")
        return [*(home / name for name in inner), *self.extra_roots(*inner)]

    def family(self, path: str) -> str:
        try:
            return _family(path, not os.path.getsize(path))
        except OSError:
            return path

    def relatives(self, recent: Mapping[str, float], old: Mapping[str, float]) -> Iterable[tuple[str, float]]:
        active = {self.family(path): at for path, at in sorted(recent.items(), key=lambda item: item[1])}
        since = min(created_at(root) or float("inf") for root in active)  # No relative is older than its root.
        for path, at in old.items():
            if (family := self.family(path) if at >= since else thread_id(path)) in active:
                yield path, active[family]

    def context(self, path: str, previous: Record) -> Record:
        return {"id": thread_id(path)}

    def parser(self, path: str) -> type[Parser[Any]]:
        return Rollout
