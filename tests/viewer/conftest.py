from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from support.browser.reader import Reader
from support.sessions import checkout
from support.terminals.programs import Program
from support.world import PATIENCE_S, World

expect.set_options(timeout=PATIENCE_S * 1000)
AXE = Path(__file__).parents[2] / "viewer/web/node_modules/axe-core/axe.min.js"


@pytest.fixture(scope="session")
def axe():
    """A function that returns what axe finds serious or critical on a page, as it now stands."""
    source = AXE.read_text(encoding="utf-8")

    def findings(page):
        if not page.evaluate("'axe' in window"):
            page.evaluate(source)  # The pages' policy would block a script tag.
        violations = page.evaluate("axe.run({resultTypes: ['violations']}).then((result) => result.violations)")
        return [
            f"{rule['id']} at {node['target']}: {node['failureSummary']}"
            for rule in violations
            if rule["impact"] in ("serious", "critical")
            for node in rule["nodes"]
        ]

    return findings


@pytest.fixture
def quiet_page(page):
    """A page that must also log no error."""
    errors = []
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    yield page
    assert errors == []


@pytest.fixture
def live(world):
    """A collector, and one program running under the bridge."""
    server, program = world.serve(), Program(world, "builder", "T-1")
    yield SimpleNamespace(server=server, program=program)
    program.exit()


@pytest.fixture(scope="session")
def studio(tmp_path_factory):
    """One collector for the tests of the session page. Each writes sessions of its own, or only reads `checkout`."""
    world = World(tmp_path_factory.mktemp("studio"))
    with world.store() as store:
        checkout(store)
        server = world.serve("collect", AGENTTRAIL_GRAFANA_URL="http://127.0.0.1:3000")
        yield SimpleNamespace(store=store, server=server)
    world.close()


@pytest.fixture(scope="module")
def shared_page(browser):
    """A new page costs more than most of the tests of the session page do."""
    with browser.new_context(timezone_id="UTC", locale="en-US") as context:
        context.set_default_timeout(PATIENCE_S * 1000)
        yield context.new_page()


@pytest.fixture
def reader(studio, shared_page):
    """It starts wide and light, with only its sign-in remembered, and must end with no error."""
    page, errors = shared_page, []
    listeners = {"pageerror": lambda error: errors.append(error.message)}
    listeners["console"] = lambda message: message.type == "error" and errors.append(message.text)
    for name, listener in listeners.items():
        page.on(name, listener)
    page.set_viewport_size({"width": 1440, "height": 900})
    page.emulate_media(color_scheme="light", reduced_motion="no-preference")
    yield Reader(page, studio.server)
    page.evaluate("for (const name in {...localStorage}) if (name !== 'agenttrail.keys') delete localStorage[name]")
    for name, listener in listeners.items():
        page.remove_listener(name, listener)
    assert errors == []


@pytest.fixture(params=[1440, 400])
def width(request, reader):
    reader.page.set_viewport_size({"width": request.param, "height": 900})
    return request.param
