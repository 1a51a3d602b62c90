"""A page under WebDriver, used as a person uses it: by roles, names and the text that is in view. Each step waits."""

from contextlib import contextmanager

from selenium.common import exceptions
from selenium.webdriver import ActionChains

from support.world import eventually

# A page that is being drawn again raises these.
_PASSING = (
    exceptions.ElementClickInterceptedException,
    exceptions.ElementNotInteractableException,
    exceptions.StaleElementReferenceException,
)

# Asking the driver for a role takes a round trip, so it is asked only about the elements that may have the name.
_MAYBE_NAMED = """
    const [name] = arguments;
    const texts = (element) => [element.ariaLabel, element.textContent, element.labels?.[0]?.textContent];
    return [...document.body.querySelectorAll("*")].filter(
        (element) => element.checkVisibility() && texts(element).some((text) => text?.trim() === name));
"""

# The element that holds the start of the text, where neither the window nor a frame that scrolls has cut that off.
_SHOWING = """
    const [text, root] = arguments;
    const walker = document.createTreeWalker(root ?? document.body, NodeFilter.SHOW_TEXT);
    const pieces = [];
    let all = "";
    for (let node; (node = walker.nextNode()); all += node.data.replaceAll("\\xa0", " "))
        pieces.push({ node, start: all.length });
    for (let at = -1; (at = all.indexOf(text, at + 1)) >= 0; ) {
        const { node, start } = pieces.findLast((piece) => piece.start <= at);
        const range = new Range();
        range.setStart(node, at - start);
        range.setEnd(node, at - start + 1);
        const letter = [...range.getClientRects()].at(-1);
        let holder = node.parentElement;
        while (getComputedStyle(holder).display === "contents") holder = holder.parentElement;
        if (!letter || !holder.checkVisibility({ visibilityProperty: true })) continue;
        const frames = [new DOMRect(0, 0, innerWidth, innerHeight)];
        for (let each = holder; each !== document.body; each = each.parentElement)
            if (getComputedStyle(each).overflow !== "visible") frames.push(each.getBoundingClientRect());
        const [x, y] = [letter.x + letter.width / 2, letter.y + letter.height / 2];
        if (frames.every((frame) => frame.left < x && x < frame.right && frame.top < y && y < frame.bottom))
            return holder;
    }
"""


def _patiently(step):
    def attempt():
        try:
            return step()
        except _PASSING:
            return None

    return eventually(attempt)


class Tab:
    def __init__(self, driver):
        self.driver, self.troubles = driver, []

    def collect_troubles(self):
        """Return the uncaught errors and the blocked content so far."""
        return self.troubles

    @contextmanager
    def loading(self):
        """One document replaces another within this."""
        yield

    def open(self, url):
        with self.loading():
            self.driver.get(url)

    def reload(self):
        with self.loading():
            self.driver.refresh()

    def _named(self, role, name):
        candidates = self.driver.execute_script(_MAYBE_NAMED, name)
        return next((each for each in candidates if each.aria_role == role), None)

    def _showing(self, text, region):
        root = region and (self._named("region", region) or self._named("complementary", region))
        return (root or not region) and self.driver.execute_script(_SHOWING, text, root)

    def find(self, role, name):
        return _patiently(lambda: self._named(role, name))

    def click(self, role, name):
        _patiently(lambda: (element := self._named(role, name)) and not element.click())

    def see(self, text, region=None):
        return _patiently(lambda: self._showing(text, region))

    def see_no(self, text, region=None):
        _patiently(lambda: not self._showing(text, region))

    def click_text(self, text, region=None):
        _patiently(lambda: (element := self._showing(text, region)) and not element.click())

    def right_click_text(self, text, region=None):
        """After this, WebKit's driver types as if Shift were never held."""
        ActionChains(self.driver).context_click(self.see(text, region)).perform()

    def type(self, *keys):
        """Press these keys, wherever the focus is."""
        ActionChains(self.driver).send_keys(*keys).perform()
