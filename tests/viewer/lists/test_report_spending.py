"""The report gives each session's tokens and cost, and their total."""

import re

from agenttrail.events import Session, Tokens
from agenttrail.settings import Price
from support.harnesses.logs import SONNET, Claude, event


def test_it_prices_the_logs_as_configured_and_counts_stored_sessions_once(world):
    helper = Session("test", "helper", relation="subagent")
    world.data.mkdir()
    (world.data / "config.toml").write_text(f'[prices."{SONNET}"]\ninput = 0\noutput = 100000\n')
    world.settings = {"prices": {SONNET: Price(input=0, output=100_000)}}
    Claude(world.home, "stored").turn(0, "Go")
    world.sync()
    Claude(world.home, "new").turn(10, "Go").turn(20, "On")
    with world.store() as store:
        store.send([event("usage", 30, "odd", model="odd", tokens=Tokens(1000, 7))])
        store.send([event("session_start", 0, helper, data={"helper": True})])
        store.send([event("usage", 1, helper, tokens=Tokens(0, 0), cost_usd=2.0)])
    world.run("report")
    page = (world.home / "timeline.html").read_text()

    assert re.findall(r'<td class="cost"[^>]*>([^<]+)', page) == ["no price", "$1.00", "$0.50"]
    assert 'title="1,000 in, 7 out, 0 cache read, 0 cache write">1,007<' in page
    assert re.search(r"they used [\d,]+ tokens \([\d,]+ in, 22 out, .*\) and cost ≥ \$3.50 at list prices", page)


def test_a_report_on_one_repository_holds_and_sums_no_other(world):
    with world.store() as store:
        for name, output in (("shop", 7), ("payroll", 900)):
            session = Session("test", name, repository=f"github.com/acme/{name}")
            store.send([event("usage", 0, session, model=SONNET, tokens=Tokens(1, output))])
    Claude(world.home, "unplaced").turn(0, "Go")
    world.run("report", "--repository", "shop")
    page = (world.home / "timeline.html").read_text()

    assert [text in page for text in ("acme/shop", "payroll", "unplaced")] == [True, False, False]
    assert "they used 8 tokens" in page
