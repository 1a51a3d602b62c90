"""Chromium, and the time at which each mark first shows on a page."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlencode

from playwright.sync_api import Browser, Page, sync_playwright

from fake_agent import MARK
from scratch import Server, folder
from support.browser.chromium import find_chromium, launch

_RECORD_MARKS = """pattern => {
    window.marks = {};
    new MutationObserver(changes => {
        const now = Date.now();
        for (const node of new Set(changes.map(change => change.target)))
            if (!node.closest?.("style, .xterm-accessibility"))
                for (const [mark] of node.textContent.matchAll(new RegExp(pattern, "g"))) window.marks[mark] ??= now;
    }).observe(document.body, {childList: true, characterData: true, subtree: true});
}"""


def frame_after(condition: str) -> str:
    """Return a script that makes `window.drawn` a promise of the time of the frame after `condition` first holds.

    The page keeps the time itself, since Playwright's own waits look only every half second after the first few.
    """
    return f"""window.drawn = new Promise((done) => {{
        const there = (selector) => document.querySelector(selector);
        const look = () => requestAnimationFrame({condition} ? () => done(performance.now()) : look);
        look();
    }})"""


@contextmanager
def chromium() -> Iterator[Browser]:
    if not (program := find_chromium()):
        raise SystemExit("Chromium is not on PATH. Install it, or leave out the parts that need it.")
    with sync_playwright() as playwright:
        browser = launch(playwright, program, folder())
        yield browser
        browser.close()


def tall_page(browser: Browser) -> Page:
    return browser.new_page(viewport={"width": 1920, "height": 1800})  # xterm.js draws only what is in view.


def visit(page: Page, server: Server, path: str, **query: str) -> None:
    page.goto(f"http://{server.address}{path}?{urlencode(query | {'token': server.token})}")


def open_wall(page: Page, server: Server) -> None:
    """From now on, the page's `marks` holds each mark that it showed, with the time in ms."""
    visit(page, server, "/", view="cards")
    page.wait_for_selector(".wall")
    page.evaluate(_RECORD_MARKS, MARK)
