"""Measure how long the wall's frames take in Chromium, while 50 agents print and write to their logs."""

import time
from collections.abc import Iterator
from contextlib import closing

from playwright.sync_api import Page

from browser import chromium, visit
from parts.crowd import AGENTS, LINES_A_SECOND, link_to_process
from scratch import Tool
from table import Row, delays
from terminals import agents, fresh_bench
from writers import Writers

_SETTLE_S = 3
_WATCH_S = 10
_LIMIT_MS = 50
_VIEWS = {"list": ".tile", "cards": ".cards .card"}
_FRAME_TIMES = """(seconds) => new Promise((done) => {
    const gaps = [];
    let first, last;
    const onFrame = (now) => {
        if (last) gaps.push(now - last);
        first ??= now;
        last = now;
        now - first < 1000 * seconds ? requestAnimationFrame(onFrame) : done(gaps);
    };
    requestAnimationFrame(onFrame);
})"""


def _frame_times(page: Page, agent_selector: str) -> list[float]:
    """Return the times between frames, in ms. A page that lacks an agent, or whose terminal is still, is an error."""
    page.locator(agent_selector).nth(AGENTS - 1).wait_for(state="attached")
    terminal = page.locator(".card .xterm-rows").first
    time.sleep(_SETTLE_S)
    before = terminal.text_content()
    times: list[float] = page.evaluate(_FRAME_TIMES, _WATCH_S)
    if terminal.text_content() == before:
        raise SystemExit("The wall's terminal did not change while its frames were timed.")
    return times


def frames() -> Iterator[Row]:
    with closing(Writers((tool := Tool()).home, AGENTS)) as writers:
        tool.sync()
        with fresh_bench(tool) as bench, chromium() as browser, agents(bench, AGENTS) as terminals:
            for terminal, log in zip(terminals, writers.logs, strict=True):
                link_to_process(log, terminal)
            page = browser.new_page(viewport={"width": 1440, "height": 900})
            with writers.writing(LINES_A_SECOND * AGENTS):
                for view, agent_selector in _VIEWS.items():
                    visit(page, bench.collector, "/", view=view)
                    times = _frame_times(page, agent_selector)
                    yield delays(f"The wall's frames, {AGENTS} agents printing: {view}", times, 100, _LIMIT_MS)
