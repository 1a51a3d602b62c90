"""Check `usage` against the corpus's own totals, and time it and its page on a year of sessions."""

import json
import random
import statistics
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import chain, count, islice
from uuid import UUID

from agenttrail.events import Session, TimelineEvent, Tokens
from agenttrail.times import DAY_S
from agenttrail_collector.store.totals_sink import TotalsSink
from agenttrail_collector.store.writer import Store
from corpus import Week
from scratch import Server, Tool
from table import Row, under

_SESSIONS = 20_000
_DAYS = 365
_RESPONSES = 6
_LOGS = 60
_RUNS = 5
_MODELS = ("claude-sonnet-4-6", "claude-opus-4-6", "claude-haiku-4-5", "gpt-5.5")
_ZONE = "Asia/Kolkata"
_ZONE_QUARTERS = 22


def _sessions() -> Iterator[list[TimelineEvent]]:
    """Yield sessions of a year. Each lasts up to an hour, some change their model, and a fifth are subagents."""
    rng, now, root_id = random.Random(1), time.time(), None
    for number in count():
        name, project = str(UUID(int=rng.getrandbits(128))), f"project-{rng.randrange(40)}"
        parent = root_id if number % 5 == 4 else None
        root_id, began_at = parent or name, now - 3600 - (1 - number / _SESSIONS) * _DAYS * DAY_S
        session = Session(
            rng.choice(["claude-code", "codex"]),
            name,
            ticket=f"T-{number // 10}",
            project=f"/work/{project}",
            repository=f"example.com/acme/{project}",
            branch=f"change-{number // 5}",
            relation="subagent" if parent else None,
            parent_id=parent,
            root_id=parent,
        )
        models, length_s = [rng.choice(_MODELS)] * 9 + [rng.choice(_MODELS)], rng.random() * 3600
        yield [
            TimelineEvent(
                session,
                str(index),
                began_at + length_s * index / _RESPONSES,
                "usage",
                model=rng.choice(models),
                tokens=Tokens(900, rng.randrange(2000), 40_000),
            )
            for index in range(_RESPONSES)
        ]


def _year() -> Tool:
    """The sessions within the retention are stored, and the others have only totals."""
    tool, sessions = Tool(settings={"TZ": _ZONE}), islice(_sessions(), _SESSIONS)
    with closing(Store(tool.data)) as store:
        while events := [*chain.from_iterable(islice(sessions, 200))]:
            is_old = events[-1].ts < time.time() - store.store_info().retention_s
            (TotalsSink(store) if is_old else store).send(events)
    return tool


def _command_s(tool: Tool, by: str) -> float:
    began = time.monotonic()
    tool.output("usage", "--by", by)
    return time.monotonic() - began


def _page_ms(server: Server, since: str, period: str, by: str) -> float:
    """Make the page's requests together, as it does, and return when the last is answered."""
    requests = [
        ("/usage/overview", {"since": since, "period": period, "by": by}),
        ("/usage/choices", {"since": since}),
        ("/usage", {"since": "62d"}),
    ]
    with ThreadPoolExecutor(len(requests)) as pool:
        began = time.monotonic()
        for reply in [pool.submit(server.get, path, tz=_ZONE, **more) for path, more in requests]:
            reply.result()
        return (time.monotonic() - began) * 1000


def _totals_by_day() -> Row:
    tool, week = Tool(settings={"TZ": _ZONE}), Week()
    for index in range(_LOGS):
        week.write_session(tool.home, (0.4 + index * 0.41) * DAY_S, codex=index % 3 == 1)
    written = Counter[str]()
    for quarter, tokens in week.output_by_quarter.items():
        written[time.strftime("%Y-%m-%d", time.gmtime((quarter + _ZONE_QUARTERS) * 900))] += tokens
    readings = []
    for retention in ("7d", "7d", "30d"):
        tool.output("sync", "--retention", retention)
        readings.append({row["day"]: row["output_tokens"] for row in json.loads(tool.output("usage", "--json"))})
    same = [day for day in written if all(each.get(day) == written[day] for each in readings)]
    measure = f"`usage --by day` in {_ZONE}, after a `sync`, a second one, and one with a longer retention"
    result = f"{len(same)} of {len(written)} days have the corpus's output tokens"
    return Row(measure, result, "", "all", all(each == written for each in readings))


def spending() -> Iterator[Row]:
    yield _totals_by_day()
    tool, size = _year(), f"a year of {_SESSIONS:,} sessions"
    for by in ("day", "repository", "session"):
        took_s = statistics.median(_command_s(tool, by) for _ in range(_RUNS))
        yield under(f"`usage --by {by}`, {size}", took_s, 0.5, "s", digits=2)
    with tool.serving() as server:
        for since, period, by in (("31d", "day", "model"), ("365d", "week", "model"), ("365d", "week", "repository")):
            took_ms = statistics.median(_page_ms(server, since, period, by) for _ in range(_RUNS))
            yield under(f"The usage page's requests for {since} by {by}, {size}", took_ms, 200, "ms")
