"""Measure what must stay flat as history grows: lists of many sessions, and others' delay beside a very long one."""

import random
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from itertools import count, islice
from uuid import UUID

import httpx2

import usage
from agenttrail.events import Session, TimelineEvent, Tokens
from agenttrail.ids import digest
from agenttrail.otlp.encoding import encode_logs
from agenttrail.times import DAY_S
from agenttrail_collector.store.writer import Store
from corpus import ABSENT
from parts.session_page import endless_work
from scratch import Server, Tool, wait_for
from table import Row, delays, under
from writers import Writers

_FEW = 1200
_MANY = 12_000
_MOST = 20_000
_REQUESTS = 15
_STARTS = 3
_AGENTS = 10
_LINES_A_SECOND = 25
_LONG_EVENTS = 200_000
_LONG = Session("claude-code", "long", project="/work/shop")
_MODELS = ("claude-sonnet-4-6", "claude-haiku-4-5", "gpt-5")
_LIST_SESSIONS = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "list_sessions"}}

Request = Callable[[Server], httpx2.Response]


def _get(path: str, **parameters: str) -> Request:
    return lambda server: server.api.get(f"http://{server.address}{path}", params=parameters)


_PAGE = "A page of sessions"
_METRICS = "`/metrics`"
_ASKED: dict[str, Request] = {
    _PAGE: _get("/api/sessions"),
    _METRICS: _get("/metrics"),
    "A page of one agent's sessions with one model": _get("/api/sessions", agent="project-7", model=_MODELS[0]),
    "A page of those that wait": _get("/api/sessions", state="waiting"),
    "MCP's list": lambda server: server.api.post(
        f"http://{server.address}/mcp", json=_LIST_SESSIONS, headers={"Accept": "application/json, text/event-stream"}
    ),
}


def _short_sessions() -> Iterator[list[TimelineEvent]]:
    """Yield sessions of six days. None logs an end, a tenth stop in mid-turn, and a fifth are subagents."""
    rng, now, root = random.Random(1), time.time(), _LONG
    for number in count():
        name = str(UUID(int=rng.getrandbits(128)))
        if number % 5 == 4:
            session = replace(root, id=name, relation="subagent", parent_id=root.id, root_id=root.id)
        else:
            ticket, project = f"T-{number // 10}" if number % 3 else None, f"/work/project-{rng.randrange(40)}"
            session = root = Session(rng.choice(["claude-code", "codex"]), name, ticket=ticket, project=project)
            at = now - 60 - rng.random() * 6 * DAY_S
        events = [
            TimelineEvent(session, "1", at, "prompt", detail=f"Mend fault {number} in the checkout."),
            TimelineEvent(session, "2", at + 2, "tool_call", tool="Bash", detail="make test", call_id="c"),
            TimelineEvent(session, "3", at + 3, "usage", model=rng.choice(_MODELS), tokens=Tokens(900, 200, 40_000)),
            TimelineEvent(session, "4", at + 9, "tool_result", tool="Bash", call_id="c", detail="12 passed"),
            TimelineEvent(session, "5", at + 20, "turn_end"),
        ]
        yield events[:3] if rng.random() < 0.1 else events


def _stores() -> Iterator[Tool]:
    """Yield a tool with each number of sessions in turn."""
    growing, sessions, stored = Tool(), _short_sessions(), 0
    for size in (_FEW, _MANY, _MOST):
        with closing(Store(growing.data)) as store:
            for _ in range(stored, size, 400):
                store.send([event for events in islice(sessions, 400) for event in events])
        stored, copy = size, Tool()
        shutil.copytree(growing.data, copy.data, dirs_exist_ok=True)
        yield copy


def _ms(request: Request, server: Server) -> float:
    return request(server).raise_for_status().elapsed.total_seconds() * 1000


def _list_times(tool: Tool) -> dict[str, float]:
    def first(request: Request) -> float:
        with tool.serving() as server:
            server.api.get(f"http://{server.address}/healthz")  # It is answered once the server has started.
            return _ms(request, server)

    def usual(request: Request) -> float:
        return statistics.median(_ms(request, server) for _ in range(_REQUESTS))

    main = _PAGE, _METRICS
    times = {f"{name}, first after a start": statistics.median(map(first, [_ASKED[name]] * _STARTS)) for name in main}
    with closing(Writers(tool.home, _AGENTS)) as writers, tool.serving() as server:
        wait_for(lambda: server.api.get("/sessions", params={"session": writers.logs[0].stem}).is_success, "the logs")
        time.sleep(2)
        times = {name: usual(request) for name, request in _ASKED.items()} | times
        with writers.writing(_LINES_A_SECOND):
            time.sleep(1)
            return times | {f"{name}, while {_AGENTS} agents write": usual(_ASKED[name]) for name in main}


def _cpu_s(tool: Tool, *arguments: str) -> float:
    command = [sys.executable, "-S", usage.__file__, *tool.command(*arguments)]
    runs = (subprocess.run(command, env=tool.environment(), capture_output=True, check=True) for _ in range(5))
    return statistics.median(float(run.stdout.split()[1]) for run in runs)


def lists() -> Iterator[Row]:
    few, many, most = _stores()
    before, target = _list_times(few), f"within 3 times the time at {_FEW:,}, or under 20 ms"
    for name, took in _list_times(many).items():
        result = f"{took:.0f} ms, against {before[name]:.0f} ms at {_FEW:,}"
        yield Row(f"{_MANY:,} sessions: {name}", result, "", target, took < max(20, 3 * before[name]))
    with many.serving() as server:
        searched = statistics.median(_ms(_get("/api/sessions", q=ABSENT), server) for _ in range(3))
    yield Row(f"{_MANY:,} sessions: a search of them all for a word that none has", f"{searched:.0f} ms")
    yield under(f"`agenttrail sessions` at {_MOST:,}", _cpu_s(most, "sessions"), 0.5, "CPU s", digits=2)
    yield Row("The same with `--json`, all of them", f"{_cpu_s(most, 'sessions', '--json'):.2f} CPU s")


def _long_session() -> list[TimelineEvent]:
    began, work = time.time() - 3600 - _LONG_EVENTS, islice(endless_work(), _LONG_EVENTS)
    return [
        TimelineEvent(_LONG, digest(seq), began + seq, kind, seq=seq, fact=seq + 1, **fields | {"body": None})
        for seq, (_, kind, fields) in enumerate(work)
    ]


def _post(server: Server, events: Sequence[TimelineEvent]) -> None:
    body, headers = encode_logs(events).SerializeToString(), {"Content-Type": "application/x-protobuf"}
    server.api.post(f"http://{server.address}/v1/logs", content=body, headers=headers).raise_for_status()


def _others_delays(server: Server, batches: Sequence[Sequence[TimelineEvent]], watch_s: float) -> list[float]:
    """Return how long another session's events took to be stored and read back, while these were sent and after."""
    pool = ThreadPoolExecutor(1)
    sent = [pool.submit(_post, server, batch) for batch in batches]
    other, waits, until = Session("codex", "other"), [], time.monotonic() + watch_s
    while not all(each.done() for each in sent) or time.monotonic() < until:
        began = time.time()
        _post(server, [TimelineEvent(other, digest(began), began, "message")])
        if not server.get("/events", session=other.id, id=digest(began))["items"]:
            raise SystemExit("An event was acknowledged and is not there.")
        waits.append((time.time() - began) * 1000)
        time.sleep(0.02)
    for each in sent:
        each.result()  # It raises if the batch was refused.
    pool.shutdown()
    return waits


def backdated() -> Iterator[Row]:
    tool, events, rng = Tool(), _long_session(), random.Random(1)
    with closing(Store(tool.data)) as store:
        for at in range(0, len(events), 10_000):
            store.send(events[at : at + 10_000])
    early, fork = events[10].ts + 0.5, Session("claude-code", "fork")
    scattered = [replace(each, ts=each.ts + 0.5, status="error") for each in rng.sample(events, 1000)]
    forked = [replace(each, session=fork) for each in events[:3000]]
    # Until it goes on, the fork has the better claim to those events, so this hands them all back.
    forked.append(TimelineEvent(fork, "own", time.time(), "prompt", fact=_LONG_EVENTS + 1))
    by_hook = [replace(events[0], id="copy", route="hook", fact=None, data={"match": {"on": ["detail"]}})]
    # A process that was seen to be alive is part of every later state.
    observed = TimelineEvent(_LONG, "seen", early, "state", route="process", data={"process": "alive"})
    cases: dict[str, tuple[Sequence[Sequence[TimelineEvent]], float]] = {
        "one backdated record": ([[TimelineEvent(_LONG, "late", early, "message")]], 1),
        "1,000 changed records, 20 at a time": ([scattered[at : at + 20] for at in range(0, 1000, 20)], 1),
        "a backdated title": ([[TimelineEvent(_LONG, "title", early, "config", data={"title": "Tax"})]], 1),
        "a hook's copy of its first prompt": ([by_hook], 1),
        "a fork of its first 3,000 events": ([forked[at : at + 200] for at in range(0, len(forked), 200)], 4),
        "a record that changes every later state": ([[observed]], 8),
    }
    with tool.serving() as server:
        _others_delays(server, [], 1)
        for name, (batches, watch_s) in cases.items():
            measure = f"Others' delay, when a session of {_LONG_EVENTS:,} events gets {name}"
            yield delays(measure, _others_delays(server, batches, watch_s), 100, 250)
