import os
import signal
import sys
import time

import hypothesis
import pytest

from support.browser.chromium import find_chromium, launch
from support.harnesses.installed import without_agents
from support.world import PATIENCE_S, USUAL_PORT, World

# In CI the examples are the same on each run, and nowhere does a slow machine fail a test.
hypothesis.settings.register_profile(
    "ours",
    derandomize=bool(os.environ.get("CI")),
    database=None,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("ours")


def pytest_configure():
    """A shell's background job ignores Ctrl-C, and the programs under test would inherit that."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("linux") and sys.platform != "linux":
        pytest.skip("It needs Linux.")


@pytest.fixture(scope="session", autouse=True)
def no_real_agents(tmp_path_factory):
    """`setup`, `doctor` and `up` run the agents that they find on PATH, and a developer has some."""
    os.environ["PATH"] = without_agents(os.environ["PATH"], tmp_path_factory.mktemp("path"))


@pytest.fixture(autouse=True)
def clean_environment(tmp_path, monkeypatch):
    """No test may see the real home folder, or a variable that points into it."""
    for name in set(os.environ) - {"PATH", "CI", "TESTED_COMMAND", "PYTEST_CURRENT_TEST"}:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("AGENTTRAIL_PORT", USUAL_PORT)
    monkeypatch.setenv("TZ", "UTC")
    time.tzset()


@pytest.fixture
def new_world(tmp_path):
    worlds = []

    def make(**options):
        worlds.append(World(tmp_path / f"world-{len(worlds)}", **options))
        return worlds[-1]

    yield make
    for each in worlds:
        each.close()


@pytest.fixture
def world(new_world):
    return new_world()


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    from playwright.sync_api import sync_playwright

    if not (program := find_chromium()):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield launch(playwright, program, tmp_path_factory.mktemp("browser"))


@pytest.fixture
def page(browser):
    """A page that must end with no uncaught error, no blocked content and no dialog."""
    context = browser.new_context(viewport={"width": 1440, "height": 900}, timezone_id="UTC", locale="en-US")
    context.set_default_timeout(PATIENCE_S * 1000)
    page, troubles = context.new_page(), []
    page.on("pageerror", lambda error: troubles.append(str(error)))
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda message: "Content Security Policy" in message.text and troubles.append(message.text))
    yield page
    context.close()
    assert troubles == []
