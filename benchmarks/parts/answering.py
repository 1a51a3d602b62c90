"""Measure `run --control`: how soon a click on the wall reaches the program, and the bridge's other figures with it."""

import time
from collections.abc import Iterator
from contextlib import closing

from playwright.sync_api import Page

from browser import chromium
from parts import bridge, floods
from scratch import folder, wait_for
from support.browser.answering import answering, press
from support.terminals.control import Asker
from table import Row, delays, under
from terminals import Terminal, agents, fresh_bench

_CLICKS = 20
_OTHERS = 9
_READING_S = 0.7  # A person reads a question first, and its buttons take no click any sooner.
_NOTE_CLICKS = (
    "addEventListener('click', (event) => window.clickedAt = Date.now() - performance.now() + event.timeStamp, true)"
)


def _click_ms(page: Page, asker: Asker, number: int) -> float:
    asker.order(asks=f"make step-{number}")
    (region := answering(page, "asker")).get_by_text(f"make step-{number}").wait_for()
    time.sleep(_READING_S)
    press(region, "Yes")
    wait_for(lambda: len(asker.log()) > number, "the program to read a key")
    return float(asker.log()[number]["at"] * 1000 - page.evaluate("clickedAt"))


def _bridge_mb(terminal: Terminal) -> float:
    ours = [each for each in terminal.processes() if "asker.py" not in " ".join(each.cmdline())]
    return sum(each.memory_full_info().pss for each in ours) / 1e6


def click() -> Iterator[Row]:
    asker = Asker(folder() / "asker")
    with fresh_bench(control=True) as bench, chromium() as browser:
        command = bench.tool.command("run", "--control", "--agent", "asker", "--", str(asker.command))
        with closing(bench.bare(*command)) as terminal:
            with agents(bench, _OTHERS):
                page = browser.new_page(viewport={"width": 1440, "height": 900})
                page.goto(bench.tool.output("pair", "--name", "bench").splitlines()[0])
                page.get_by_text("Paired as bench").wait_for()
                [row] = bench.collector.get("/sessions", agent="asker")["items"]
                page.goto(f"http://{bench.collector.address}/?session={row['key']}")
                page.evaluate(_NOTE_CLICKS)
                waits = [_click_ms(page, asker, number) for number in range(_CLICKS)]
            wait_for(lambda: len(bench.companions()) == 1, "the other runs to end")  # They would share its pages.
            used_mb = _bridge_mb(terminal)
    yield delays(f"A click to the program, beside {_OTHERS} agents that print", waits, 95, 150)
    yield under("Memory of a bridge that has been answered", used_mb, 60, "MB")


def _with_control(rows: Iterator[Row]) -> Iterator[Row]:
    return (row._replace(measure=f"{row.measure}, with `--control`") for row in rows)


def controlled() -> Iterator[Row]:
    for part in (bridge.startup, bridge.paced, bridge.wall, bridge.memory):
        yield from _with_control(part(control=True))


def controlled_flood() -> Iterator[Row]:
    yield from _with_control(bridge.flood(control=True))
    bridge.write_flood(flood := folder() / "flood")
    with fresh_bench(control=True) as bench, agents(bench, 1) as [agent]:
        yield from _with_control(floods.beside(bench, agent, flood))
