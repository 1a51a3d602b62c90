"""The panel that shows where a session's money went."""

import pytest
from playwright.sync_api import expect

from agenttrail.events import Tokens
from support.harnesses.logs import stamp
from support.sessions import Script

pytestmark = pytest.mark.soak
MARKUP = "<img src=x onerror=alert(1)>"


def opened(reader, session, **query):
    reader.open(session, **query).button("Where the money went").click()
    return reader.page.get_by_role("region", name="Where the money went")


def test_turns_add_up_with_their_subagents_and_lead_to_their_moments(reader, width, axe):
    panel = opened(reader, "checkout")

    expect(panel.locator(".total")).to_have_text("$1.75")
    panel.locator(".output").first.click()
    reader.expect_focus("tool_call-60")
    panel.get_by_role("button", name="Compaction at").click()
    reader.expect_focus("compaction-680")
    panel.get_by_role("slider").press("Enter")
    reader.expect_focus("message-40")
    panel.get_by_role("button", name="Turn 1").click()
    reader.expect_focus("prompt-0")
    expect(panel.locator(":is(.paid, .step) .took")).to_have_text(["$1.75", "$0.75"])
    assert axe(reader.page) == []


def test_it_follows_a_live_session_and_names_a_model_with_no_price(reader, studio):
    script = Script("money-live").add("prompt", 0, MARKUP).add("usage", 1, model=MARKUP, tokens=Tokens(500, 5))
    script.add("turn_end", 2).send(studio.store)
    panel = opened(reader, "money-live")
    expect(panel.locator(".total, .paid .took")).to_have_text(["no price", "no price"])
    expect(panel).to_contain_text(f"No price is known for {MARKUP}")

    script.add("prompt", 10, "Again").usage(11, 2.0).call(12, "Bash", MARKUP, 13, "x" * 2500).send(studio.store)
    expect(panel.locator(".total, .paid .took")).to_have_text(["≥ $2.00", "no price", "$2.00"])
    expect(panel.locator(".output")).to_have_text(f"Bash {MARKUP}2.5 kB")
    expect(panel.locator("figcaption")).to_contain_text("1,000 tokens")
    panel.get_by_role("button", name="Costliest first").click()
    expect(panel.locator(".paid b")).to_have_text(["Turn 2", "Turn 1"])


def test_what_is_in_no_one_turn_has_a_line_and_a_range_narrows_the_sums(reader, studio):
    script = Script("money-lines").usage(0, 0.25).add("prompt", 10, "One").usage(11, 1.0).add("turn_end", 12)
    script.add("prompt", 20, "Two").usage(21, 2.0).add("turn_end", 22)
    script.add("usage", 30, tokens=Tokens(9), cost_usd=4.0, data={"summed": True}).send(studio.store)
    panel = opened(reader, "money-lines")
    lines = ["Turn 1 One$1.00", "Turn 2 Two$2.00", "Outside any turn $0.25", "Logged only as a total $4.00"]
    expect(panel.locator(".total, .paid")).to_have_text(["$7.25", *lines])

    panel = opened(reader, "money-lines", **{"from": stamp(19), "to": stamp(23)})
    expect(panel.locator(".total, .paid")).to_have_text(["$2.00", "Turn 2 Two$2.00"])
