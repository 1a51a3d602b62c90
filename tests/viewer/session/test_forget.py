"""The button that forgets a session, in real Chromium."""

import pytest
from playwright.sync_api import expect

from support.harnesses.logs import Claude

pytestmark = pytest.mark.soak


def test_it_asks_first_and_then_leaves_for_a_timeline_without_the_session(world, page):
    Claude(world.home, agent="a1").turn(1, "Look")
    for session, place in (("main", "zanzibar"), ("other", "timbuktu")):
        Claude(world.home, session).turn(0, f"Visit {place}")
    world.sync()
    server = world.serve("collect")
    page.goto(server.link)
    page.get_by_role("link", name="Visit zanzibar").first.click()
    for answer in ("Cancel", "Forget"):
        assert "main" in world.sessions()
        page.get_by_role("button", name="Forget…").click()
        expect(dialog := page.get_by_role("dialog")).to_contain_text("with 1 subagent")
        dialog.get_by_role("button", name=answer, exact=True).click()

    page.wait_for_url("**/timeline")
    expect(page.get_by_text("Visit timbuktu").first).to_be_visible()
    assert ([*world.sessions()], b"zanzibar" in world.stored_text()) == (["other"], False)
