"""A harness's own helpers are folded away in every list for people, and their cost counts."""

import json

import pytest
from playwright.sync_api import expect

from agenttrail.events import Session, Tokens
from agenttrail.settings import Settings
from agenttrail_cli import listing
from agenttrail_collector.alerts.attention import needs
from agenttrail_collector.queries.session_list import SessionFilter
from agenttrail_viewer.mcp_server import create_server
from agenttrail_viewer.report import findings_of
from support.harnesses.logs import START, event
from support.world import run_async


def family():
    """A session at $1, its helper at $2, and at $4 a helper that names no parent and waits for an answer."""
    top = Session("folding", "pruning", agent="gardener")
    warmup = Session("folding", "warmup", relation="subagent", parent_id=top.id, root_id=top.id)
    reviewer = Session("folding", "reviewer", relation="subagent")
    events = [event("prompt", 0, top, detail="Prune"), event("turn_end", 9, top, duration_s=9)]
    for at, helper in enumerate((warmup, reviewer), 1):
        events.append(event("session_start", at, helper, data={"helper": True, "title": helper.id}))
        events.append(event("message", at, helper, key="said", body=f"Words of the {helper.id}"))
    for cost, session in ((1, top), (2, warmup), (4, reviewer)):
        events.append(event("usage", 3, session, model="m", tokens=Tokens(1), cost_usd=cost))
    failed = event("turn_end", 4, warmup, status="error")
    return [*events, failed, event("permission_request", 4, reviewer, status="pending")]


@pytest.fixture
def stored(world):
    world.now = START + 20
    with world.store() as store:
        store.send(family())
    return world


def test_the_command_lists_helpers_only_when_asked_or_as_json(stored, capsys):
    def printed(as_json=False, helpers=False):
        listing.sessions(Settings(home=stored.data), SessionFilter(), as_json, helpers)
        return capsys.readouterr()

    folded = printed()
    assert [name in folded.out for name in ("pruning", "warmup", "reviewer")] == [True, False, False]
    assert "2 helpers are folded away, at a cost of $6.00." in folded.err
    assert "warmup" in printed(helpers=True).out
    assert [row["relation"] for row in json.loads(printed(as_json=True).out)] == ["subagent", "subagent", None]


def test_the_report_and_mcp_list_helpers_only_when_asked(stored):
    def listed(**arguments):
        return run_async(create_server(stored.data / "store.db").call_tool("list_sessions", arguments)).content[0].text

    with stored.queries() as queries:
        assert [len(findings_of(queries, 0, with_helpers).rows) for with_helpers in (False, True)] == [1, 3]
    assert ("warmup" in listed(), "2 helpers are" in listed(), "warmup" in listed(helpers=True)) == (False, True, True)


def test_a_helper_that_waits_needs_no_person(stored):
    with stored.queries() as queries:
        assert (stored.session("reviewer", "state"), needs(queries, stored.now)) == (("waiting",), [])


def test_the_pages_fold_helpers_away_and_count_their_cost(studio, reader):
    studio.store.send(family())
    page = reader.open("pruning").page
    helpers = page.locator(".transcript .subagent b")
    expect(page.locator(".facts")).to_contain_text("With 1 helper$3.00")
    expect(helpers).to_have_count(0)
    reader.button("Show 1 helper").click()
    expect(helpers).to_have_text(["warmup"])

    reader.open("pruning", event="said", **{"in": Session("folding", "warmup").key})
    expect(reader.focused).to_contain_text("Words of the warmup")

    page.goto(f"{studio.server.url}/timeline?harness=folding")
    titles = page.locator("tr.session .title a")
    expect(page.locator(".heading")).to_contain_text("$7.00")
    expect(titles).to_have_text(["Prune"])
    reader.button("Show 2 helpers").click()
    expect(titles).to_have_count(3)

    page.goto(f"{studio.server.url}/compare?harness=folding")
    row = page.locator("tbody tr").first
    expect(row.locator(".col-cost")).to_have_text("$7.00")
    expect(row.locator(".col-sessions")).to_have_text("1")
    expect(row.locator(".col-failed-turns")).to_have_text("0 of 1 0%")
