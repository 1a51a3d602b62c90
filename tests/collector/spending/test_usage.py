"""`usage` counts each response at its own time in the reader's zone, by any label."""

import csv
import io
import random
from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from agenttrail.errors import AgenttrailError
from agenttrail.events import Session, TimelineEvent, Tokens
from agenttrail_collector.queries.usage.choice import UsageFilter
from agenttrail_collector.queries.usage.overview import MOST_SERIES, overview
from agenttrail_collector.queries.usage.sums import Usage
from agenttrail_collector.queries.usage.text import as_csv
from agenttrail_collector.store.totals_sink import TotalsSink
from support.harnesses.logs import DAY, Claude
from support.spending import spent

SHOP = Session("codex", "shop-1", ticket="T-1", project="/work/shop", host="laptop", repository="example.com/acme/shop")
HELPER = replace(SHOP, id="helper", ticket=None, relation="subagent", parent_id=SHOP.id, root_id=SHOP.id)
DOCS = Session("pi", "docs-1", project="/work/docs", host="server")
ZONES = ("Asia/Kathmandu", "Pacific/Chatham", "Australia/Lord_Howe", "America/St_Johns", "America/Santiago", "Cuba")
NOW = datetime.fromisoformat("2026-12-31T12:00Z").timestamp()


def response(at, dollars=1.0, session=SHOP, model="house", output=1):
    ts = datetime.fromisoformat(at).timestamp() if isinstance(at, str) else at
    tokens = Tokens(10, output, 100, 1000)
    return TimelineEvent(session, f"{ts} {model}", ts, "usage", model=model, tokens=tokens, cost_usd=dollars)


@pytest.fixture
def ask(world):
    world.now = NOW

    def ask(question, values=None, **scope):
        with world.queries() as queries:
            return question(Usage(queries, UsageFilter.parse(values or {}, world.now, **{"tz": "UTC", **scope})))

    return ask


def keep(world, stored=(), past=()):
    with world.store() as store:
        store.send(stored)
        TotalsSink(store).send(past)


def costs(by):
    return lambda usage: [(row[by], row["cost_usd"]) for row in usage.rows([by])]


def test_periods_are_those_of_the_zone_through_its_changes_of_clock(world, ask):
    """Lord Howe's clock changes by half an hour, and Santiago's and Havana's at midnight."""
    rng, changes = random.Random(1), ["03-08", "04-04", "09-05", "09-26", "10-03", "10-31"]
    starts = [datetime.fromisoformat(f"2026-{day}T00:00Z").timestamp() for day in changes]
    times = [start + quarter * 900 - rng.choice([0, 0.001]) for start in starts for quarter in range(220)]
    keep(world, past=[response(at) for at in times])
    names = {
        "day": lambda moment: f"{moment:%F}",
        "week": lambda moment: f"{moment - timedelta(days=moment.weekday()):%F}",
        "month": lambda moment: f"{moment:%Y-%m}",
    }
    for zone in [
        "Asia/Kathmandu",
        "Pacific/Chatham",
        "Australia/Lord_Howe",
        "America/St_Johns",
        "America/Santiago",
        "Cuba",
    ]:
        for period, name in names.items():
            expected = Counter(name(datetime.fromtimestamp(at, ZoneInfo(zone))) for at in times)
            assert ask(costs(period), tz=zone) == sorted(expected.items())


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        ({"since": "2026-12-30", "until": "2026-12-30"}, [("2026-12-30", 6)]),
        ({"until": "2026-12-30", "tz": "+05:30"}, [("2026-12-30", 3)]),
        ({"since": "2026-12-31T05:29:59", "tz": "Asia/Calcutta"}, [("2026-12-31", 12)]),
        ({"since": "2026-12-30T00:00:01", "until": "2026-12-31T00:00"}, [("2026-12-30", 4), ("2026-12-31", 8)]),
        ({"since": "12h"}, [("2026-12-31", 8)]),
        (
            {"since": "0001-01-01", "until": "9999-12-31"},
            [("2026-12-29", 1), ("2026-12-30", 6), ("2026-12-31", 8)],
        ),
        ({"since": "2027-01-01"}, []),
        ({"until": "2020-01-01"}, []),
    ],
)
def test_a_range_includes_both_ends_and_the_whole_of_a_date(world, ask, scope, expected):
    times = ["29T23:59:59.999", "30T00:00", "30T23:59:59.999", "31T00:00"]
    keep(world, [response(f"2026-12-{at}Z", 2.0**index) for index, at in enumerate(times)])

    assert ask(costs("day"), **scope) == expected
    assert ask(Usage.total, **scope)["cost_usd"] == sum(cost for _, cost in expected)


@pytest.mark.parametrize(
    ("scope", "message"),
    [
        ({"tz": "Mars/Olympus"}, "not a time zone"),
        ({"tz": "../../etc/passwd"}, "not a time zone"),
        ({"tz": "Asia"}, "not a time zone"),
        ({"tz": "+05:20"}, "not a time zone"),
        ({"since": "soon"}, "neither a time"),
        ({"since": "2026-12-31", "until": "2026-12-30"}, "ends before it starts"),
        ({"session": "nobody"}, "No session has the id"),
    ],
)
def test_a_wrong_question_is_explained(world, ask, scope, message):
    keep(world)
    with pytest.raises(AgenttrailError, match=message):
        ask(Usage.total, **scope)


def test_totals_past_their_retention_are_hidden_before_they_are_deleted(world, ask):
    keep(world, past=[response(NOW - 399 * DAY + 60, 1.0), response(NOW - 399 * DAY + 62, 2.0)])
    world.now += DAY + 61
    on_the_edge = ask(costs("month"))
    world.now += DAY

    assert (on_the_edge, ask(costs("month")), ask(Usage.is_any_kept)) == ([("2025-11", 2)], [], False)


def test_labels_group_and_filter_and_a_subagent_spends_for_its_root(world, ask):
    title = TimelineEvent(SHOP, "p", NOW - 9, "prompt", detail="Fix the cart")
    stored = [title, response(NOW - 5, 2.0, HELPER, "small"), response(NOW - 4, 2.0)]
    keep(world, stored, past=[response(NOW - 30 * DAY, 3.0, DOCS)])
    sessions = ask(lambda usage: usage.rows(["session"]))

    assert [[row[name] for name in ("session", "session_key", "title", "cost_usd")] for row in sessions] == [
        ["shop-1", SHOP.key, "Fix the cart", 4],
        ["docs-1", None, None, 3],
    ]
    assert ask(costs("ticket")) == [("T-1", 4), (None, 3)]
    assert ask(costs("agent"), {"model": ["house"]}) == [("docs", 3), ("shop", 2)]
    assert ask(costs("model"), {"host": ["laptop", "other"], "harness": ["codex"]}) == [("house", 2), ("small", 2)]
    assert ask(costs("repository"), {"repository": ["acme/shop"]}) == [("example.com/acme/shop", 4)]
    assert ask(costs("repository"), {"repository": ["hop"]}) == []
    assert ask(costs("host"), {"state": ["working"]}) == [("laptop", 4)]
    assert [ask(Usage.total, session=name)["cost_usd"] for name in ("shop-1", "docs", DOCS.key)] == [4, 3, 3]
    assert ask(Usage.choices, since="1d")["agent"] == ["shop"]


def test_a_root_that_spent_nothing_itself_is_still_named(world, ask):
    keep(world, [TimelineEvent(SHOP, "p", NOW - 9, "prompt"), response(NOW - 5, 2.0, HELPER)])

    assert ask(costs("session")) == [("shop-1", 2)]


def test_a_cost_that_is_not_known_is_not_zero(world, ask):
    keep(world, [response(NOW - 3, None, model="odd"), response(NOW - 2, None, model=None), response(NOW - 1, 0.5)])

    assert ask(costs("model")) == [("house", 0.5), (None, None), ("odd", None)]
    assert ask(Usage.unpriced_models) == [None, "odd"]
    assert ask(Usage.total) == {
        "input_tokens": 30,
        "output_tokens": 3,
        "cache_read_tokens": 300,
        "cache_write_tokens": 3000,
        "cost_usd": 0.5,
        "responses": 3,
        "unpriced_responses": 2,
    }


def test_a_chart_joins_the_cheapest_values(world, ask):
    models = [response(NOW - DAY, float(cost), model=f"m{cost}") for cost in range(1, MOST_SERIES + 3)]
    keep(world, [*models, response(NOW, 0.25, model="m1")])
    drawn = ask(lambda usage: overview(usage, "day", "model", 8))

    assert (drawn["rows"], drawn["has_more_rows"]) == (ask(lambda usage: usage.rows(["model"], 8)), True)
    assert drawn["total"] == ask(Usage.total)
    assert drawn["series"] == ["m9", "m8", "m7", "m6", "m5", "m4", "m3"]
    assert [(bar["period"], bar["parts"], bar["cost_usd"]) for bar in drawn["bars"]] == [
        ("2026-12-30", [9, 8, 7, 6, 5, 4, 3, 3], 45),
        ("2026-12-31", [0, 0, 0, 0, 0, 0, 0, 0.25], 0.25),
    ]


def test_an_old_log_counts_though_its_file_has_a_new_date(world):
    Claude(world.home, "copied").turn(-30 * DAY, "Go")
    Claude(world.home, "copied", agent="child").turn(-30 * DAY + 5, "Look")
    Claude(world.home, "long").turn(-30 * DAY, "Go").turn(0, "On")
    world.sync()
    world.sync()

    assert sum(spent(world).values()) == 20


def test_a_cell_that_could_be_a_formula_stays_text(world, ask):
    keep(world, [response(NOW, 0.00001)])
    (row,) = ask(lambda usage: usage.rows(["ticket"]))
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", "\rx", " =1", "\u202e=1"]
    plain = ['a,"b"\n=c', "T-1"]
    text = as_csv([row | {"ticket": each} for each in (*formulas, *plain, None)], ["ticket"])
    cells = [*csv.DictReader(io.StringIO(text, newline=""))]

    assert [each["ticket"] for each in cells] == [*(f"'{each}" for each in formulas), *plain, ""]
    assert cells[0]["cost_usd"] == "0.00001"


def test_the_command_prints_a_table_in_the_zone_of_tz(world):
    at = (world.now // DAY - 2) * DAY - 5.5 * 3600
    keep(world, [response(at - 1, 1234.5), response(at, None, model="odd", output=2000)])
    first, second = (f"{datetime.fromtimestamp(each, ZoneInfo('Asia/Kolkata')):%F}" for each in (at - 1, at))

    assert world.run("usage", TZ="Asia/Kolkata").stdout.splitlines() == [
        "Day         Input  Output  Cache read  Cache write        Cost",
        f"{first}     10       1         100        1,000    $1234.50",
        f"{second}     10   2,000         100        1,000    no price",
        "─" * 62,
        "Total          20   2,001         200        2,000  ≥ $1234.50",
        "",
        "Costs leave out what has no known price: odd. Add a model under [prices] in config.toml.",
    ]


@pytest.mark.soak
def test_the_command_the_api_and_the_csv_agree(world):
    assert "`agenttrail sync`" in world.run("usage").stderr
    keep(world, [response(world.now - 5, 2.0), response(world.now - 5, 1.0, DOCS)])
    client, by = world.serve("collect").client, {"by": ["month", "harness"]}
    first = client.get("/api/usage", params=by | {"limit": 1}).json()
    second = client.get("/api/usage", params=by | {"cursor": first["next"]}).json()
    file = client.get("/api/usage/csv", params=by).text

    assert first["items"] + second["items"] == world.json("usage", "--by", "month", "--by", "harness")
    assert (first["total"]["cost_usd"], len(first["items"]), second["next"]) == (3, 1, None)
    assert file.splitlines() == world.run("usage", "--by", "month,harness", "--csv").stdout.splitlines()
    assert client.get("/api/usage", params={"by": ["day", "week"]}).status_code == 400
