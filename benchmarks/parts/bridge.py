"""Measure `agenttrail run`, beside util-linux `script` and asciinema."""

import shlex
import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from browser import chromium, open_wall, tall_page
from fake_agent import made_at
from scratch import Tool, program, wait_for
from table import Row, delays, under
from terminals import Bench, Terminal, agents, fake_agent_command, fresh_bench, is_fake_agent, mark_delays

AGENTS = 10
FLOOD_BYTES = 50 * 10**6
_UNWATCHED_AGENTS = 50  # With so many, a terminal that nobody watches is asked for its longest pause.
_WATCH_S = 15
_PACED_FRAMES = 80
_STARTS = 11
_FLOOD_ROUNDS = 9
Recorder = Callable[..., Terminal]


def peers(bench: Bench) -> dict[str, Recorder]:
    def script(*command: str) -> Terminal:
        return bench.bare("script", "--quiet", "--return", "--command", shlex.join(command), "typescript")

    def asciinema(*command: str) -> Terminal:
        return bench.bare(program("asciinema"), "rec", "--quiet", "--overwrite", "-c", shlex.join(command), "cast")

    return {"script": script, "asciinema": asciinema}


def recorders(bench: Bench) -> dict[str, Recorder]:
    return peers(bench) | {"ours": bench.bridged}


def _peer_figures(figures: Mapping[str, float], form: str) -> str:
    return ", ".join(f"{name} {form.format(figure)}" for name, figure in figures.items() if name != "ours")


def wall(control: bool = False) -> Iterator[Row]:
    with fresh_bench(control=control) as bench, chromium() as browser, agents(bench, AGENTS):
        open_wall(page := tall_page(browser), bench.collector)
        drawing = "new Set(Object.keys(marks).map(mark => mark.split('x')[0])).size"
        wait_for(lambda: page.evaluate(drawing) == AGENTS, "every terminal to be drawn", pause=0.2)
        time.sleep(2)
        since, before = time.time(), bench.collector.get("/terminals/traffic")
        time.sleep(_WATCH_S)
        until, after = time.time(), bench.collector.get("/terminals/traffic")
        time.sleep(1.5)
        waits = mark_delays(page.evaluate("marks"), AGENTS, since, until)
    row = delays(f"Terminal output to the page, {AGENTS} agents", waits, 95, 150)
    yield row._replace(target=f"{row.target}, worst under 1 s", met=row.met and waits[-1] < 1000)
    rate = (after["bytes_sent"] - before["bytes_sent"]) / (until - since)
    yield under("Sent to that viewer", rate / 1024, after["cap_bytes_a_second"] / 1024, "KiB/s")


def search() -> Iterator[Row]:
    def delay(terminal: Terminal) -> float:
        mark = terminal.next_mark()
        wait_for(lambda: bench.found(mark), "a line to be found")
        return time.time() * 1000 - made_at(mark)

    for count in (AGENTS, _UNWATCHED_AGENTS):
        with fresh_bench() as bench, agents(bench, count) as terminals:
            waits = [delay(terminal) for terminal in terminals]
        yield delays(f"Terminal output to search, {count} agents", waits, 100, 1000)


def paced(control: bool = False) -> Iterator[Row]:
    with fresh_bench(control=control) as bench:
        bare = bench.bare(*fake_agent_command(0, _PACED_FRAMES)).finish().wall_s
        walls = {
            name: run(*fake_agent_command(0, _PACED_FRAMES)).finish().wall_s for name, run in recorders(bench).items()
        }
    extra = {name: (wall_s / bare - 1) * 100 for name, wall_s in walls.items()}
    measure = f"Extra wall time, a paced agent of {bare:.0f} s"
    yield Row(measure, f"{extra['ours']:.1f}%", _peer_figures(extra, "{:.1f}%"), "under 2%", extra["ours"] < 2)


def startup(control: bool = False) -> Iterator[Row]:
    added: dict[str, list[float]] = {}
    with fresh_bench(control=control) as bench:
        for _ in range(_STARTS):
            bare = bench.bare("echo", "ready").finish().first_byte_s
            for name, run in recorders(bench).items():
                added.setdefault(name, []).append((run("echo", "ready").finish().first_byte_s - bare) * 1000)
            bench.wait_until_delivered()
    medians = {name: statistics.median(each) for name, each in added.items()}
    yield under("Start-up of `run`", medians["ours"], 100, "ms", peer=_peer_figures(medians, "{:.0f} ms"))


def write_flood(path: Path) -> int:
    """Write a build log of distinct lines, and return how many."""
    line = "[{0:07}] compiling src/module_{1:03}/part_{0:07}.c with the usual flags ... ok\n"
    lines = FLOOD_BYTES // len(line.format(0, 0))
    with path.open("w") as file:
        file.writelines(line.format(number, number % 997) for number in range(lines))
    return lines


def flood(control: bool = False) -> Iterator[Row]:
    """Each round has its own collector, so that none runs beside the delivery of the one before."""
    rounds: list[dict[str, Terminal]] = []
    while len(rounds) < _FLOOD_ROUNDS:
        with fresh_bench(control=control) as bench:
            write_flood(bench.tool.home / "flood")
            rounds.append(runs := {name: run("cat", "flood").finish() for name, run in recorders(bench).items()})
            if runs["ours"].size != runs["script"].size:
                raise SystemExit(f"The bridge passed on {runs['ours'].size} bytes, and `script` {runs['script'].size}.")
    walls = {name: statistics.median(each[name].wall_s for each in rounds) for name in runs}
    ratio = walls["ours"] / walls["script"]
    result = f"{walls['ours']:.2f} s, {ratio:.2f} times `script`"
    yield Row("A 50 MB flood", result, _peer_figures(walls, "{:.2f} s"), "at most 1.25 times `script`", ratio <= 1.25)


def _memory_mb(run: Recorder) -> float:
    """PSS divides each shared page among its users, so it can be summed over a recorder's processes."""
    with closing(run(*fake_agent_command(0))) as terminal:
        terminal.next_mark()
        time.sleep(3)
        processes = terminal.processes()
        used = sum(each.memory_full_info().pss for each in processes if not is_fake_agent(each) and each.name() != "sh")
        next(filter(is_fake_agent, processes)).terminate()  # A peer may leave its agent running.
        return used / 1e6


def memory(control: bool = False) -> Iterator[Row]:
    with fresh_bench(control=control) as bench:
        used = {name: _memory_mb(run) for name, run in recorders(bench).items()}
        bench.wait_until_delivered()
        yield under("Memory of a bridge", used["ours"], 60, "MB", peer=_peer_figures(used, "{:.1f} MB"))
        remote = {"AGENTTRAIL_URL": f"http://{bench.collector.address}", "AGENTTRAIL_TOKEN": bench.collector.token}
        remote_bench = replace(bench, tool=Tool(bench.tool.home, settings=remote))
        yield under("Memory of a bridge, remote collector", _memory_mb(remote_bench.bridged), 60, "MB")
        remote_bench.wait_until_delivered()
