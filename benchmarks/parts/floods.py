"""Measure how soon a flood of terminal lines is stored, and what it costs the bridge and the agents beside it."""

import random
import sqlite3
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import psutil

from fake_agent import made_at
from parts.bridge import FLOOD_BYTES, write_flood
from scratch import Tool, folder, wait_for
from table import Row, delays, under
from terminals import Bench, Terminal, agents, fresh_bench, on_terminal

_TARGET_MB_S = 10
_ROUNDS = 3
_TIMEOUT_S = 300
_VARIED_BYTES = 20 * 10**6
_WORDS = ("request", "handler", "session", "cache", "build", "failed", "retry", "größe", "привет", "配送", "✓", "→")
Store = Callable[[Path, int], float]


def write_varied_flood(path: Path) -> int:
    """Write a service's log with colours, CRLF and several scripts, of which half the lines wrap. Return how many."""
    chance, lines = random.Random(1), 0
    with path.open("wb") as file:
        while file.tell() < _VARIED_BYTES:
            level = chance.choice(["32mINFO", "33mWARN", "1;31mERROR"])
            message = " ".join(chance.choices(_WORDS, k=chance.randint(2, 24)))
            file.write(f"\x1b[2mpart_{lines:07}\x1b[0m \x1b[{level}\x1b[0m\t{message}\r\n".encode())
            lines += 1
    return lines


def _check_whole(tool: Tool, lines: int) -> None:
    with closing(sqlite3.connect(tool.data / "store.db")) as db:
        (stored,) = db.execute("SELECT sum(count) FROM lines").fetchone()
    found = [word for line in (0, lines // 2, lines - 1) if (word := f"part_{line:07}") in tool.output("search", word)]
    if stored != lines or len(found) < 3:
        raise SystemExit(f"Of a flood's {lines:,} lines, {stored:,} were stored, and a search found {found}.")


def _with_collector(flood: Path, lines: int) -> float:
    with fresh_bench() as bench:
        began = time.perf_counter()
        bench.bridged("cat", str(flood)).finish()
        bench.wait_until_delivered(_TIMEOUT_S)
        took_s = time.perf_counter() - began
        _check_whole(bench.tool, lines)
    return took_s


def _with_sync(flood: Path, lines: int) -> float:
    tool, began = Tool(), time.perf_counter()
    on_terminal(tool, *tool.command("run", "--", "cat", str(flood))).finish()
    tool.output("sync")
    took_s = time.perf_counter() - began
    _check_whole(tool, lines)
    return took_s


def _rate(measure: str, store: Store, flood: Path, lines: int) -> Row:
    took_s = statistics.median(store(flood, lines) for _ in range(_ROUNDS))
    rate = flood.stat().st_size / 1e6 / took_s
    result = f"{rate:.1f} MB/s ({took_s:.1f} s for {lines:,} lines)"
    return Row(measure, result, target=f"at least {_TARGET_MB_S} MB/s, nothing lost", met=rate >= _TARGET_MB_S)


def _peak_mb(processes: list[psutil.Process], until: Callable[[], bool]) -> float:
    """Sum each process's highest PSS. The relay ends long before its sender."""
    peaks: dict[int, int] = {}
    while not until():
        for process in processes:
            with suppress(psutil.Error):
                peaks[process.pid] = max(peaks.get(process.pid, 0), process.memory_full_info().pss)
        time.sleep(0.1)
    return sum(peaks.values()) / 1e6


def beside(bench: Bench, agent: Terminal, flood: Path) -> Iterator[Row]:
    before, waits = set(bench.tool.data.glob("spool/*")), []
    flooding = bench.bridged("cat", str(flood))
    wait_for(lambda: len(flooding.processes()) == 4, "the flood's processes")
    [spool] = set(bench.tool.data.glob("spool/*")) - before
    with closing(flooding), ThreadPoolExecutor(1) as thread:
        peak = thread.submit(_peak_mb, flooding.processes(), lambda: not spool.exists())
        while not peak.done():
            wait_for(partial(bench.found, mark := agent.next_mark()), "a line to be found")
            waits.append(time.time() * 1000 - made_at(mark))
    yield delays("Another terminal's output to search, during that flood", waits, 100, 1000)
    yield under("Memory of the flood's bridge, at its peak", peak.result(), 60, "MB")


def stored() -> Iterator[Row]:
    lines, name = write_flood(flood := folder() / "flood"), f"A {FLOOD_BYTES // 10**6} MB flood"
    yield _rate(f"{name}, until it is searchable", _with_collector, flood, lines)
    yield _rate("The same with no collector, and then `sync`", _with_sync, flood, lines)
    with fresh_bench() as bench, agents(bench, 1) as [agent]:
        yield from beside(bench, agent, flood)
    lines, name = write_varied_flood(flood), f"A {_VARIED_BYTES // 10**6} MB flood"
    yield _rate(f"{name} with colours, several scripts and wrapping", _with_collector, flood, lines)
