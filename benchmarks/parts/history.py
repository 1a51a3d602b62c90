"""Measure importing a corpus and querying it, beside agentsview, and again at ten times the size."""

import json
import os
import shutil
import statistics
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from corpus import ABSENT, COMMON, USUAL_SESSIONS, WIDE, Week
from scratch import EVERY_SESSION, Agentsview, Server, Tool, Usage, folder
from searches import any_search
from table import Row, under

_REQUESTS = 15
_SYNCS = 5
_WORDS = COMMON, WIDE, ABSENT


class Corpus(NamedTuple):
    home: Path
    week: Week
    logs: list[Path]


class Imported(NamedTuple):
    """A tool that has read the corpus, and what that took."""

    tool: Tool
    usage: Usage


@cache
def corpus(sessions: int = USUAL_SESSIONS) -> Corpus:
    home, week = folder(), Week()
    logs = week.write(home, sessions)
    os.sync()  # Otherwise the first commits would wait for it to be written out.
    return Corpus(home, week, logs)


@cache
def _imported(kind: type[Tool], sessions: int) -> Imported:
    home, week, _ = corpus(sessions)
    kind().sync()  # So that its own files are cached, as the corpus is.
    used = (tool := kind(home)).sync()
    if kind is Tool:
        rows = json.loads(tool.output("sessions", "--json"))
        if {name: sum(row.get(name, 1) for row in rows) for name in week.totals} != week.totals:
            raise SystemExit("The store's totals differ from the corpus's.")
    return Imported(tool, used)


def imported(kind: type[Tool] = Tool, sessions: int = USUAL_SESSIONS) -> Imported:
    return _imported(kind, sessions)


def _another_import(kind: type[Tool]) -> Usage:
    used = (tool := kind(corpus().home)).sync()
    shutil.rmtree(tool.data)
    return used


@cache
def _usual_imports() -> list[Usage]:
    """Return our medians and the peer's. They take turns, since a machine's speed drifts."""
    kinds = Tool, Agentsview
    rounds = [[imported(kind).usage for kind in kinds], *([*map(_another_import, kinds)] for _ in range(_SYNCS - 1))]
    return [Usage(*map(statistics.median, zip(*runs, strict=True))) for runs in zip(*rounds, strict=True)]


def first_import() -> Iterator[Row]:
    (ours, theirs), tool, peer = _usual_imports(), imported().tool, imported(Agentsview).tool
    measure = f"First import of {corpus().week.bytes / 1e6:.0f} MB"
    for name, unit, mine, other, share in (
        (f"{measure}, wall time", "s", ours.wall_s, theirs.wall_s, 0.6),
        (f"{measure}, CPU time of all processes", "s", ours.cpu_s, theirs.cpu_s, 0.85),
        ("Its peak memory, all processes together", "MiB", ours.peak_mib, theirs.peak_mib, 1),
        ("The store", "MB", tool.stored_mb(), peer.stored_mb(), 0.45),
    ):
        target = "under the peer's" if share == 1 else f"at most {share} times the peer's"
        result = f"{mine:.1f} {unit}, {mine / other:.2f} times the peer's"
        yield Row(name, result, f"agentsview {other:.1f} {unit}", target, mine < other * share)
    again, peer_again = (statistics.median(each.sync().wall_s for _ in range(_SYNCS)) for each in (tool, peer))
    yield under("`sync` with nothing new", again, 0.5, "s", peer=f"agentsview {peer_again:.2f} s", digits=2)


def _median_ms(server: Server, path: str, **parameters: Any) -> float:
    answers = (server.api.get(path, params=parameters).raise_for_status() for _ in range(_REQUESTS))
    return statistics.median(answer.elapsed.total_seconds() for answer in answers) * 1000


def _query_times(tool: Tool) -> dict[str, float]:
    """The list is asked for whole, as the page does."""
    with tool.serving() as server:
        if not all(bool(server.get("/search", q=word)["items"]) == (word != ABSENT) for word in _WORDS):
            raise SystemExit("A search gave the wrong answer.")
        searches = {f"Search for `{word}`": _median_ms(server, "/search", q=word, limit=100) for word in _WORDS}
        return {"Session list": _median_ms(server, "/sessions", limit=10_000)} | searches


def queries() -> Iterator[Row]:
    ours = _query_times(imported().tool)
    with imported(Agentsview).tool.serving() as peer:
        if peer.get("/sessions", **EVERY_SESSION)["total"] != USUAL_SESSIONS:
            raise SystemExit("agentsview did not read the whole corpus.")
        theirs = [f"{_median_ms(peer, '/sessions', limit=500, **EVERY_SESSION):.0f} ms"]
        for word in _WORDS:
            whole = _median_ms(peer, "/search/content", pattern=word, limit=100, **EVERY_SESSION)
            theirs.append(f"{whole:.0f} ms, or {_median_ms(peer, '/search', q=word, limit=100):.0f} ms without output")
    for (name, took), other in zip(ours.items(), theirs, strict=True):
        yield under(name, took, 50 if name.startswith("Search") else 20, "ms", peer=f"agentsview {other}")
    yield from any_search(imported().tool, corpus().week, 50)


def tenfold() -> Iterator[Row]:
    sessions = 10 * USUAL_SESSIONS
    usual, (tool, large) = _usual_imports()[0], imported(Tool, sessions)
    size = corpus(sessions).week.bytes
    time_ratio, memory_ratio = large.wall_s / usual.wall_s, large.peak_mib / usual.peak_mib
    measure = f"{size / corpus().week.bytes:.1f} times the corpus, {size / 1e6:,.0f} MB"
    yield under(f"{measure}: import", time_ratio, 11, "times the time", f" ({large.wall_s:.0f} s)", digits=1)
    yield under("At that size: memory", memory_ratio, 1.5, "times", f" ({large.peak_mib:.0f} MiB)", digits=2)
    for name, took in _query_times(tool).items():
        yield under(f"At that size: {name[0].lower()}{name[1:]}", took, 200, "ms")
    yield from any_search(tool, corpus(sessions).week, 200, "At that size: ")
    shutil.rmtree(tool.home)
    shutil.rmtree(tool.data)
