"""Measure how soon a session, and a line appended to its log, is on the page."""

import shutil
import statistics
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from playwright.sync_api import Page

from browser import chromium, frame_after, open_wall, tall_page, visit
from parts.history import corpus, imported
from scratch import EVERY_SESSION, TIMEOUT_S, Agentsview, Server, Tool, wait_for
from table import Row, delays, spread, under
from writers import Writers

_AGENTS = 10
_LINES_A_SECOND = 10
_WATCH_S = 12
_STARTS = 5


def _is_importing(server: Server) -> bool:
    return any(each["report"]["bytes_total"] for each in server.get("/status")["shippers"])


def _delays_while_importing(page: Page, server: Server, writers: Writers) -> list[float]:
    open_wall(page, server)
    with writers.writing(_LINES_A_SECOND):
        wait_for(lambda: not _is_importing(server), "the import to end", 600, pause=0.5)
    time.sleep(2)
    return writers.delays(page.evaluate("marks"))


@contextmanager
def _first_start() -> Iterator[tuple[Page, Server, Writers, float]]:
    """Start a browser, then `up` on an empty store. The number is the seconds until the newest session was drawn."""
    home, _, (newest, *_) = corpus()
    with closing(Writers(home, _AGENTS)) as writers, chromium() as browser:
        page = tall_page(browser)
        page.add_init_script(frame_after(f"""there('[data-session="{newest.stem}"]')"""))
        began = time.time()
        with Tool(home).serving() as server:
            visit(page, server, "/timeline")
            page.wait_for_selector(f'[data-session="{newest.stem}"]', timeout=TIMEOUT_S * 1000)
            yield page, server, writers, page.evaluate("drawn.then((at) => performance.timeOrigin + at)") / 1000 - began


def first_run() -> Iterator[Row]:
    (home, _, (newest, *_)), starts = corpus(), []
    for left in reversed(range(_STARTS)):
        with _first_start() as (page, server, writers, shown_s):
            starts.append(shown_s)
            if not left:
                waits = _delays_while_importing(page, server, writers)
    began = time.perf_counter()
    with Agentsview(home).serving() as peer:
        wait_for(lambda: peer.api.get(f"/sessions/{newest.stem}").is_success, "agentsview's newest session", 600, 0.05)
        theirs = f"agentsview {time.perf_counter() - began:.1f} s, to its API"
    usual = f" at worst (median {statistics.median(starts):.1f} s)"
    yield under("Start to the newest session on the page, first run", max(starts), 2, "s", usual, theirs, digits=1)
    yield delays(f"Append to page during that import, {_AGENTS} agents", waits, 100, 1000)


def _with_own_store(tool: Tool) -> Tool:
    shutil.copytree(tool.data, (copy := type(tool)(tool.home)).data, dirs_exist_ok=True)
    return copy


def _peer_delays(peer: Tool) -> list[float]:
    """Poll the peer's API. That can only flatter it, since its page must also wait for a notification."""

    def prompts() -> dict[str, int]:
        rows = server.get("/sessions", ids=",".join(log.stem for log in writers.logs), **EVERY_SESSION)["sessions"]
        return {row["id"]: row["user_message_count"] for row in rows}

    def has_all() -> bool:
        counts = prompts()
        for log, marks in zip(writers.logs, writers.written, strict=True):
            for mark in marks[: counts[log.stem] - before[log.stem]]:
                shown.setdefault(mark, time.time() * 1000)
        return len(shown) == sum(map(len, writers.written))

    shown: dict[str, float] = {}
    with closing(Writers(peer.home, _AGENTS)) as writers, peer.serving() as server:
        wait_for(lambda: len(prompts()) == _AGENTS, "agentsview to read the agents' logs")
        before, until = prompts(), time.monotonic() + _WATCH_S
        with writers.writing(_LINES_A_SECOND):
            while time.monotonic() < until:
                has_all()
                time.sleep(0.05)
        wait_for(has_all, "agentsview to show every line", pause=0.05)
        return writers.delays(shown)


def append() -> Iterator[Row]:
    tool = _with_own_store(imported().tool)
    with closing(Writers(tool.home, _AGENTS)) as writers, chromium() as browser:
        tool.sync()
        with tool.serving() as server:
            open_wall(page := tall_page(browser), server)
            time.sleep(1)
            with writers.writing(_LINES_A_SECOND):
                time.sleep(_WATCH_S)
            time.sleep(2)
            waits = writers.delays(page.evaluate("marks"))
    theirs = f"agentsview {spread(_peer_delays(_with_own_store(imported(Agentsview).tool)))}, to its API"
    yield delays(f"Append to page, {_AGENTS} agents", waits, 95, 250, theirs)
