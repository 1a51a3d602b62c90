"""Programs on real PTYs, bare or under `agenttrail run`, and how late their lines show."""

import math
import os
import re
import subprocess
import sys
import termios
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

import fake_agent
from scratch import TIMEOUT_S, Server, Tool, wait_for

_UNTIL_STOPPED = 10**4


class Terminal:
    """A command on a PTY that is drained as fast as it fills."""

    def __init__(self, command: Sequence[str], variables: dict[str, str]) -> None:
        self._master, slave = os.openpty()
        termios.tcsetwinsize(slave, (30, 100))
        self.size, self.tail, self.first_byte_s, self.wall_s = 0, b"", math.inf, math.inf
        self._began = time.perf_counter()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env=variables,
            cwd=variables["HOME"],
        )
        os.close(slave)
        self._reader = threading.Thread(target=self._drain, daemon=True)
        self._reader.start()

    def _drain(self) -> None:
        with suppress(OSError):  # How a PTY ends.
            while data := os.read(self._master, 2**16):
                if not self.size:
                    self.first_byte_s = time.perf_counter() - self._began
                self.size, self.tail = self.size + len(data), self.tail[-(2**13) :] + data

    def next_mark(self) -> str:
        def marks() -> list[str]:
            found = re.findall(f"({fake_agent.MARK})", self.tail.decode(errors="replace"))
            return [mark for mark, *_ in found if fake_agent.made_at(mark) > now]

        now = time.time() * 1000
        wait_for(marks, "an agent to print")
        return marks()[0]

    def processes(self) -> list[psutil.Process]:
        top = psutil.Process(self.process.pid)
        return [top, *top.children(recursive=True)]

    def finish(self) -> "Terminal":
        status = self.process.wait()
        self.wall_s = time.perf_counter() - self._began
        self.close()
        if status:
            raise SystemExit(f"{self.process.args!r} ended with status {status}: {self.tail[-300:]!r}")
        return self

    def close(self) -> None:
        self.process.terminate()
        self.process.wait()
        self._reader.join()
        os.close(self._master)


def on_terminal(tool: Tool, *command: str) -> Terminal:
    usual = {"PATH": os.defpath, "TERM": "xterm-256color", "LANG": "C.UTF-8"}
    return Terminal(command, tool.environment() | usual)


@dataclass(frozen=True)
class Bench:
    """A running collector, and the means to start programs beside it."""

    tool: Tool
    collector: Server
    control: bool = False

    def bare(self, *command: str) -> Terminal:
        return on_terminal(self.tool, *command)

    def bridged(self, *command: str) -> Terminal:
        return self.bare(*self.tool.command("run", *(["--control"] if self.control else []), "--", *command))

    def found(self, word: str) -> bool:
        return bool(self.collector.get("/search", q=word, limit=1)["items"])

    def companions(self) -> list[psutil.Process]:
        """Find the companions by the spool in their arguments, since they outlive their relays."""
        return [
            process
            for process in psutil.process_iter(["cmdline"])
            if any(Path(word).parent == self.tool.data / "spool" for word in (process.info["cmdline"] or ())[-1:])
        ]

    def wait_until_delivered(self, timeout_s: float = TIMEOUT_S) -> None:
        wait_for(lambda: not any(self.tool.data.glob("spool/*/header.json")), "the spools to go", timeout_s, 0.05)


@contextmanager
def fresh_bench(tool: Tool | None = None, control: bool = False) -> Iterator[Bench]:
    tool = tool or Tool()
    with tool.serving() as collector:
        collector.get("/status")
        bench = Bench(tool, collector, control)
        try:
            yield bench
        finally:
            for process in bench.companions():
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def fake_agent_command(number: int, frames: int = _UNTIL_STOPPED) -> list[str]:
    return [sys.executable, "-S", fake_agent.__file__, str(number), str(frames)]


def is_fake_agent(process: psutil.Process) -> bool:
    return process.cmdline()[:3] == fake_agent_command(0)[:3]


@contextmanager
def agents(bench: Bench, count: int) -> Iterator[list[Terminal]]:
    """Yield once the collector has a line from each."""
    with ExitStack() as stack:
        terminals = [
            stack.enter_context(closing(bench.bridged(*fake_agent_command(number)))) for number in range(count)
        ]
        marks = [terminal.next_mark() for terminal in terminals]
        for mark in marks:
            wait_for(partial(bench.found, mark), "every agent's lines", pause=0.2)
        yield terminals


class _Times(NamedTuple):
    printed_ms: int
    shown_ms: float


def mark_delays(marks: Mapping[str, float], count: int, since: float, until: float) -> list[float]:
    """Return the sorted delays, in ms, of the lines printed in that time. It is infinite for one never shown."""
    shown: list[dict[int, _Times]] = [{} for _ in range(count)]
    for mark, at in marks.items():
        agent, line, printed = map(int, re.findall(fake_agent.MARK, mark)[0])
        shown[agent][line] = _Times(printed, at)
    delays: list[float] = []
    for lines in shown:
        first = max((line for line, (printed, _) in lines.items() if printed < since * 1000), default=-1) + 1
        end = min((line for line, (printed, _) in lines.items() if printed > until * 1000), default=None)
        if end is None:  # Its terminal stopped, or is far behind.
            end = max(lines, default=0) + 2
        delays += [
            lines[line].shown_ms - lines[line].printed_ms if line in lines else math.inf for line in range(first, end)
        ]
    return sorted(delays)
