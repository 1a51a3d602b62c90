"""Open a long session in Chromium, and time its frames under a real pointer."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, Page

from agenttrail.cleaning import clean
from agenttrail.events import Session, TimelineEvent, Tokens
from agenttrail.ids import digest
from agenttrail_collector.store.writer import Store
from browser import chromium, frame_after, visit
from scratch import Server, Tool
from table import Row, delays

EVENTS = 50_000
OPEN_TARGET_MS = 1000
FRAME_TARGET_MS = 50
OPENINGS = 5
MOVES = 150
SESSION = Session("claude-code", "long", project="/work/shop")
REPLY = "The **total** is wrong in `cart.py`:\n\n- a coupon counts twice\n- tax is rounded early\n\nI will mend both."

OPENED = frame_after("there('[data-glyph]') && there('.transcript .prompt') && !there('.unloaded')")
WATCH_FRAMES = """() => {
    const times = (window.frameTimes = []);
    const note = () => window.frameTimes === times && (times.push(performance.now()), requestAnimationFrame(note));
    requestAnimationFrame(note);
}"""


def endless_work() -> Iterator[tuple[float, Any, dict[str, Any]]]:
    """Yield each event's pause, kind and fields: turns of 5 to 40 calls, with a night after every 100 turns."""
    rng = random.Random(1)
    for turn in range(1, 10**9):
        own = {"turn_id": digest("turn", turn, size=18)}
        yield 8 * 3600 if turn % 100 == 0 else 60, "prompt", own | {"body": f"Mend fault {turn} in the checkout."}
        for step in range(rng.randint(5, 40)):
            tool, took = rng.choice(["Bash", "Read", "Edit", "Grep", "WebFetch"]), rng.expovariate(0.4)
            call = own | {"tool": tool, "call_id": digest(turn, step, size=15)}
            yield 2, rng.choice(["message", "thought"]), own | {"body": REPLY}
            yield 0.2, "tool_call", call | {"detail": f"tests/test_{step}.py", "body": f"path: tests/test_{step}.py"}
            yield 0, "usage", own | {"model": "claude-sonnet-4-6", "tokens": Tokens(900, 200, 40_000)}
            if rng.random() < 0.03:
                yield 9, "permission_decision", call | {"duration_s": 9}
            status = "error" if rng.random() < 0.05 else "ok"
            yield took, "tool_result", call | {"status": status, "duration_s": took, "body": "a line of output\n" * 60}
            if tool == "Edit":
                yield 0, "diff", call | {"detail": "cart.py +1 -1", "body": "@@ -1 +1 @@\n-twice\n+once"}
        yield 2, "message", own | {"body": REPLY}
        yield 0, "turn_end", own


def write_session(data: Path, count: int) -> None:
    work = list(islice(endless_work(), count))
    ts, events = time.time() - 3600 - sum(pause for pause, _, _ in work), []
    for seq, (pause, kind, fields) in enumerate(work):
        events.append(TimelineEvent(SESSION, digest(seq), ts := ts + pause, kind, seq=seq, **fields))
        clean(events[-1])
    with closing(Store(data)) as store:
        store.send(events)


def opened(browser: Browser, collector: Server) -> tuple[Page, float]:
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.add_init_script(OPENED)
    visit(page, collector, f"/sessions/{SESSION.id}")
    return page, page.evaluate("window.drawn")


def clicked(browser: Browser, collector: Server) -> float:
    """Open it from the timeline, in a browser that has not seen it before."""
    with closing(browser.new_page(viewport={"width": 1440, "height": 900})) as page:
        visit(page, collector, "/timeline")
        (link := page.locator("tr.session .title a")).wait_for()
        page.evaluate("addEventListener('click', () => (window.clickedAt = performance.now()), true)")
        page.evaluate(f"() => {{ {OPENED} }}")
        link.click()
        return float(page.evaluate("window.drawn.then((at) => at - clickedAt)"))


def money_opened(browser: Browser, collector: Server) -> float:
    page, _ = opened(browser, collector)
    with closing(page):
        drawn = frame_after("there('.money .total') && there('.context-chart') && there('.money .output')")
        page.evaluate("addEventListener('click', () => (window.clickedAt = performance.now()), true)")
        page.evaluate(f"() => {{ {drawn} }}")
        page.get_by_role("button", name="Where the money went").click()
        return float(page.evaluate("window.drawn.then((at) => at - clickedAt)"))


def frames(page: Page, gesture: Callable[[], None]) -> list[float]:
    page.evaluate(WATCH_FRAMES)
    gesture()
    page.wait_for_timeout(300)  # What the gesture set off counts too.
    times = page.evaluate("() => { const times = frameTimes; frameTimes = null; return times }")
    return sorted(later - earlier for earlier, later in pairwise(times))


def gestures(page: Page) -> dict[str, Callable[[], None]]:
    """Each ends by waiting for its effect, so that a page that ignored it could not pass."""
    strip, mouse = page.locator(".strip-plot").bounding_box(), page.mouse
    assert strip
    left, right, tools = strip["x"] + 20, strip["x"] + strip["width"] - 20, strip["y"] + 33

    def hover() -> None:
        for stop in range(1, 11):
            mouse.move(left + (right - left) * stop / 10, tools, steps=MOVES // 10)
            page.wait_for_timeout(150)
        page.wait_for_selector(".hover-card")

    def drag() -> None:
        mouse.move(left + 50, tools)
        mouse.down()
        mouse.move(right - 50, tools, steps=MOVES)
        mouse.up()
        page.wait_for_selector(".range-note")

    def scroll() -> None:
        mouse.move(left + 200, 600)
        for step in range(MOVES):
            mouse.wheel(0, 30_000 if step % 25 == 0 else 200 if step % 25 < 15 else -200)
        page.wait_for_function("() => +document.querySelector('.transcript li').ariaPosInSet > 1000")

    def zoom() -> None:
        mouse.move(left + 300, tools)
        for step in range(MOVES):
            mouse.wheel(*((0, -20) if step < MOVES / 2 else (40, 0)))
        page.get_by_label("Pan", exact=True).wait_for()

    return {"Hover along the strip": hover, "Drag a range": drag, "Scroll the transcript": scroll, "Zoom and pan": zoom}


def session_page() -> Iterator[Row]:
    write_session((tool := Tool()).data, EVENTS)
    with tool.serving() as collector, chromium() as browser:
        waits = []
        for _ in range(OPENINGS):
            page, wait = opened(browser, collector)
            waits.append(wait)
            page.close()
        clicks = [clicked(browser, collector) for _ in range(OPENINGS)]
        yield delays(f"Open a session of {EVENTS:,} events from the timeline", clicks, 100, OPEN_TARGET_MS)
        yield delays("The same from its link, in a new browser process", waits, 100, OPEN_TARGET_MS)
        waits = [money_opened(browser, collector) for _ in range(OPENINGS)]
        yield delays("Show where its money went", waits, 100, OPEN_TARGET_MS)
        page, _ = opened(browser, collector)
        for name, gesture in gestures(page).items():
            yield delays(f"Its frames: {name.lower()}", frames(page, gesture), 100, FRAME_TARGET_MS)
