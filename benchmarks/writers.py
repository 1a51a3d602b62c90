"""Agents that append marked prompts to Claude Code logs that already have a history."""

import json
import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import fake_agent
from corpus import Week

_HISTORY_AGE_S = 12 * 3600


class Writers:
    def __init__(self, home: Path, count: int) -> None:
        week = Week(seed=2)
        self.logs = [week.write_session(home, _HISTORY_AGE_S) for _ in range(count)]
        self.written: list[list[str]] = [[] for _ in self.logs]  # Each agent's marks.

    def _append(self, agent: int, parent: str | None) -> str:
        log, uuid, mark = self.logs[agent], str(uuid4()), fake_agent.mark(agent, len(self.written[agent]))
        record = {"type": "user", "sessionId": log.stem, "uuid": uuid, "parentUuid": parent, "promptId": uuid}
        message = {"timestamp": datetime.now(UTC).isoformat(), "message": {"role": "user", "content": mark}}
        with log.open("a") as file:
            print(json.dumps(record | message), file=file)
        self.written[agent].append(mark)
        return uuid

    @contextmanager
    def writing(self, lines_a_second: float) -> Iterator[None]:
        """Append at random moments, at that rate for all the agents together."""

        def write() -> None:
            while not stop.wait(rng.expovariate(lines_a_second)):
                agent = rng.randrange(len(self.logs))
                parents[agent] = self._append(agent, parents[agent])

        parents = [json.loads(log.read_bytes().splitlines()[-1])["uuid"] for log in self.logs]
        rng, stop = random.Random(1), threading.Event()
        (thread := threading.Thread(target=write)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def delays(self, shown: dict[str, float], since: float = 0) -> list[float]:
        """Return each line's delay in ms, from the times at which marks showed. It is infinite if one never did."""
        marks = [mark for each in self.written for mark in each if fake_agent.made_at(mark) >= since * 1000]
        return [shown.get(mark, float("inf")) - fake_agent.made_at(mark) for mark in marks]

    def close(self) -> None:
        for log in self.logs:
            log.unlink()
