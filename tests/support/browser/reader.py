"""The session page, driven with a real mouse. A time is given in seconds after `START`."""

from datetime import datetime
from urllib.parse import parse_qs, urlencode, urlsplit

from playwright.sync_api import expect

from support.harnesses.logs import START, stamp
from support.world import eventually

EDGE_PX = 12
LANE_PX = 22
_FOLLOW = "(path) => { history.pushState(null, '', path); dispatchEvent(new Event('popstate')) }"
_RESTING_TOP = """async (element) => {
    const top = () => element.getBoundingClientRect().top;
    for (let still = 0, last; still < 6; last = top()) {
        await new Promise(requestAnimationFrame);
        still = top() === last && !document.querySelector(".unloaded") ? still + 1 : 0;
    }
    return top();
}"""


def clock(at):
    return stamp(at)[11:19]


class Reader:
    def __init__(self, page, server):
        self.page, self._server = page, server
        self.focused, self.rows = page.locator(".transcript li.focused"), page.locator(".transcript li[data-key]")
        self.plot, self.card = page.locator(".strip-plot"), page.get_by_role("tooltip")

    def open(self, session, **query):
        """Once the application is loaded, go there as its own links do, by way of another page."""
        if not self.page.url.startswith(self._server.url):
            self.page.goto(f"{self._server.url}/bookmarks?token={self._server.token}")
        self.page.evaluate(_FOLLOW, "/bookmarks")
        expect(self.page.locator("main:not(.reader)")).to_be_attached()
        self.page.evaluate(_FOLLOW, f"/sessions/{session}?{urlencode(query)}")
        expect(self.page.locator("[data-glyph]").first).to_be_attached()
        expect(self.page.get_by_text("Open in Grafana")).to_be_attached()  # It comes last, and can move the strip.
        return self

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def row(self, event_id):
        return self.page.locator(f".transcript li[data-key$='/{event_id}']")

    def glyph(self, name):
        return self.page.locator(f".glyphs [data-glyph={name}]")

    def style(self, name, *properties):
        read = "(element, names) => names.map((name) => getComputedStyle(element)[name])"
        return tuple(self.glyph(name).evaluate(read, properties))

    def point(self, at, lane=None):
        """Where a time is on the whole strip of a session of 1,000 s: in a lane, or else on the ruler."""
        box = self.plot.bounding_box()
        collapsed = self.page.locator(".strip[data-collapsed=true]").count()
        y = box["height"] - 8 if lane is None else ((0 if collapsed else lane) + 0.5) * LANE_PX
        return box["x"] + EDGE_PX + (box["width"] - 2 * EDGE_PX) * at / 1000, box["y"] + y

    def drag(self, start, end):
        mouse = self.page.mouse
        mouse.move(*self.point(start))
        mouse.down()
        mouse.move(*self.point(end), steps=3)
        mouse.up()

    def scroll(self, pixels):
        """Turn the wheel over the transcript, and wait for it to move."""
        frame = self.page.locator(".transcript")
        before, box = frame.evaluate("(frame) => frame.scrollTop"), frame.bounding_box()
        self.page.mouse.move(box["x"] + 2, box["y"] + box["height"] / 2)
        self.page.mouse.wheel(0, pixels)
        eventually(lambda: frame.evaluate("(frame) => frame.scrollTop") != before)

    def top_of(self, element):
        """Where an element is in the window, once it has come to rest."""
        return element.evaluate(_RESTING_TOP)

    def expect_top(self, element, top):
        eventually(lambda: abs(self.top_of(element) - top) <= 1)

    def query(self):
        return {name: value for name, (value,) in parse_qs(urlsplit(self.page.evaluate("location.href")).query).items()}

    def range(self, other_than=None):
        """Wait for the URL to hold a range, and return it."""

        def read():
            query = self.query()
            found = "to" in query and [
                datetime.fromisoformat(query[name]).timestamp() - START for name in ("from", "to")
            ]
            return found != other_than and found

        return eventually(read)

    def expect_focus(self, event_id):
        expect(self.row(event_id).and_(self.focused)).to_be_in_viewport()
