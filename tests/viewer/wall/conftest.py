import pytest

from support.browser.fleet import Fleet


@pytest.fixture
def fleet(world, quiet_page):
    quiet_page.set_viewport_size({"width": 1440, "height": 900})
    server = world.serve("collect", AGENTTRAIL_LONG_TURN_S="0.001")
    with world.store() as store:
        yield Fleet(world, store, server)
