"""One collector for the pages that list sessions. No name or text has a digit, so every digit on a page is a figure."""

from itertools import product
from string import ascii_lowercase
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from agenttrail.events import Tokens
from support.harnesses.logs import START, stamp
from support.sessions import Script, record
from support.world import World

BIG = "big-model-with-a-long-name"
FILLERS = 160


def spend(script, at, model, dollars, tokens=1000):
    return script.add("usage", at, model=model, tokens=Tokens(tokens, tokens, tokens, tokens), cost_usd=dollars)


def fill(store):
    names = ["".join(letters) for letters in product(ascii_lowercase, repeat=2)][:FILLERS]
    scripts = [Script(name, "filler", agent=f"agent-{name[1]}").add("prompt", -900, f"Chore {name}") for name in names]
    store.send([each for script in scripts for each in script.add("session_end", -800).events])


def searched(store):
    broken = Script("broken", "codex", agent="web").add("prompt", 0, "Mend the build")
    broken.call(10, "Bash", "npm test", 20, "Starting\nReferenceError: total is not defined", "error")
    for at in range(30, 250):
        broken.add("message", at, "Still looking")
    broken.add("turn_end", 300, duration_s=300).send(store)
    titled = Script("titled", "codex", agent="web").add("prompt", 400, "Explain this TypeError")
    titled.add("message", 410, "It is a typo").add("turn_end", 420, duration_s=20).send(store)
    Script("instant", "codex", agent="web").add("prompt", 500, "No duration").send(store)


def families(store):
    """One session has two subagents on a model of their own. The other is set to one that never answers."""
    parent = spend(Script("parent", agent="lead").add("prompt", 0, "Delegate"), 60, BIG, 29)
    spend(parent, 1500, BIG, 1).add("turn_end", 1800, duration_s=1800).send(store)
    for name in ("first", "second"):
        spend(parent.subagent(name, 100, name), 110, "small", 0.1).add("message", 120, "Found a quokka").send(store)
    solo = spend(Script("solo", agent="alone").add("prompt", 2000, "Work alone"), 2010, BIG, 2)
    solo.add("config", 2020, data={"model": "mute"}).add("turn_end", 2030, status="error").send(store)


def extremes(store, now):
    cheap = spend(Script("cheap", "thrifty", agent="miser").add("prompt", 0, "Cost little"), 1, "small", 0.003)
    spend(cheap, 2, "unpriced", None).send(store)
    labels = {"agent": "an-agent-with-a-very-long-name", "ticket": "A-LONG-TICKET", "project": "/work/a/deep/folder"}
    dear = Script("dear", "a-lavish-harness", **labels).add("prompt", -170_000, "Spend a great deal. " * 9)
    spend(spend(dear, -160_000, BIG, 12_345.67, 123_456_789), -150_000, "unpriced", None)
    for at in range(120):
        dear.call(at * 2, "Bash", "make", at * 2 + 1, "Stopped", "error" if at % 6 else "cancelled")
    outcome = {"outcome": "productive", "category": "infrastructure"}
    dear.add("turn_end", 300, duration_s=170_300).add("session_end", 301, data=outcome).send(store)
    waiting = spend(Script("waiting", "a-lavish-harness", **labels).add("prompt", now - 4000, "Ask"), now - 90, BIG, 99)
    record(store, waiting.ask(now - 80, "deploy"), {now - 70: "May I deploy?"})


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("fleet"))
    with world.store() as store:
        for write in (fill, searched, families):
            write(store)
        extremes(store, round(world.now - START))
    server = world.serve("collect")
    server.client.post("/api/bookmarks", json={"session": "broken", "ts": stamp(20), "label": "ReferenceError"})
    yield SimpleNamespace(world=world, server=server)
    world.close()


@pytest.fixture
def visit(fleet, page):
    def go(path):
        page.goto(f"{fleet.server.url}{path}{'&' if '?' in path else '?'}token={fleet.server.token}")
        expect(page.get_by_role("status").first).to_have_text("live")
        return page

    return go
