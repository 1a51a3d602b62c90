"""These tests need Firefox and WebKit, so `make test-browsers` runs them. Their names keep them out of `make test`."""

import socket
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest

from support.sessions import checkout
from support.world import World

SCREENSHOTS = Path(__file__).parents[2] / "dist/browsers"


@pytest.fixture(scope="module", params=["firefox", "webkit"])
def shared_tab(request, tmp_path_factory):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Run these with `make test-browsers`."
    from support.browser import drivers  # `make test` loads this file too, and has no Selenium.

    with getattr(drivers, request.param)(tmp_path_factory.mktemp(request.param)) as tab:
        yield tab


@pytest.fixture(scope="module")
def site(shared_tab, tmp_path_factory):
    """A collector for each browser. A test writes sessions of its own, or only reads `checkout`."""
    with closing(World(tmp_path_factory.mktemp("site"))) as world, world.store() as store:
        checkout(store)
        yield SimpleNamespace(world=world, store=store, server=world.serve())


@pytest.fixture
def tab(shared_tab, site, request):
    """It starts wide and signed out, and must end with no uncaught error and no blocked content."""
    driver = shared_tab.driver
    driver.set_window_size(1440, 1000)
    yield shared_tab
    SCREENSHOTS.mkdir(parents=True, exist_ok=True)
    driver.save_screenshot(SCREENSHOTS / f"{request.node.name}.png")
    driver.execute_script("localStorage.clear()")
    shared_tab.open("about:blank")
    troubles = shared_tab.troubles.copy()
    shared_tab.troubles.clear()
    assert troubles == []


@pytest.fixture
def visit(tab, site):
    """A function that opens a page, signed in."""

    def go(path, **query):
        tab.open(f"{site.server.url}{path}?{urlencode(query | {'token': site.server.token})}")
        tab.find("status", "live")

    return go
