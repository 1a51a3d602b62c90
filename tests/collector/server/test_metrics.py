import re
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from prometheus_client import generate_latest

from agenttrail.database import open_database
from agenttrail.errors import Unavailable
from agenttrail.events import Session, Tokens
from agenttrail.sending.credentials import derive
from agenttrail.sending.sink import ShipperReport
from agenttrail.settings import Endpoint
from agenttrail_collector.database import schema
from agenttrail_collector.export.exporter import Exporter
from agenttrail_collector.export.targets import LOKI, TEMPO
from agenttrail_collector.server.metrics import Metrics
from support.harnesses.logs import START, event
from support.stack.receivers import Loki
from support.tools import tool


@pytest.fixture
def store(world):
    world.now = START
    with world.store() as store:
        yield store


def watch(store, *exporters):
    metrics = Metrics(store, exporters)
    store.observer = metrics.observe
    return metrics


def values(metrics, name):
    samples = (sample for family in metrics.registry.collect() for sample in family.samples)
    return {
        tuple(each.labels.values()): each.value for each in samples if each.name == f"agenttrail_{name}" and each.value
    }


def work(at, output=5, session="s"):
    return [
        event("prompt", at, session),
        event("usage", at, session, model="m", tokens=Tokens(10, output), cost_usd=output / 10),
        event("error", at, session, status="error", data={"retried": True}),
        event("tool_result", at, session, tool="Bash", status="error", duration_s=3),
    ]


def test_live_work_counts_once_and_history_not_at_all(world, store):
    metrics = watch(store)
    world.now += 1000
    store.send(work(-5, session="before the start") + work(10, session="long ago"))
    store.send(work(999))
    store.send(work(999, output=20))

    assert {name: values(metrics, name) for name in ("events_total", "errors_total", "tool_calls_total")} == {
        "events_total": {("test",): 4},
        "errors_total": {("test",): 1},
        "tool_calls_total": {("test", "Bash", "error"): 1},
    }
    assert values(metrics, "tokens_total") == {("test", "m", "input"): 10, ("test", "m", "output"): 20}
    assert values(metrics, "cost_dollars_total") == {("test", "m"): 2}
    assert values(metrics, "tool_duration_seconds_sum") == {("test", "Bash"): 3}
    assert values(metrics, "ingest_lag_seconds_sum") == {(): 4}
    assert values(metrics, "agents") == {("test", "working"): 1, ("test", "stalled"): 2}


def test_calls_and_errors_are_counted_as_in_a_sessions_row(world, store):
    metrics = watch(store)
    calls = [event("tool_call", at, tool="Bash", call_id=str(at)) for at in (1, 2)]
    failure = [event(kind, 3, tool="Bash", call_id="1", status="error") for kind in ("command", "tool_result")]
    store.send([*calls, *failure, event("error", 4, status="error"), event("turn_end", 4, status="error")])

    names = ("tool_calls_started_total", "tool_calls_total", "errors_total")
    counted = tuple(sum(values(metrics, name).values()) for name in names)
    assert counted == world.session("s", "tool_calls", "tool_errors", "errors") == (2, 1, 1)


def test_label_sets_are_bounded(store):
    metrics = watch(store)
    store.send([event("tool_result", 0, Session("test", str(n), agent=str(n)), tool=str(n)) for n in range(600)])

    calls = values(metrics, "tool_calls_total")
    assert (len(calls), calls["test", "other", "ok"], len(values(metrics, "sessions"))) == (101, 500, 500)


def test_the_pipeline_shows_its_lag_backlog_and_drops(world, store):
    with (
        Loki(clock=lambda: world.now) as loki,
        closing(Exporter("loki", LOKI, Endpoint(url=loki.url), store)) as exporter,
    ):
        metrics, loki.down = watch(store, exporter), 503
        store.receive([*work(0), event("message", 10**6)], {"the time is missing": 2})
        store.report(ShipperReport("laptop", bytes_total=9, bytes_done=2))
        with pytest.raises(Unavailable):
            exporter.step()
        world.now += 40
        names = ("lag_seconds", "backlog_records", "failures_total", "sent_total")
        assert [values(metrics, f"export_{name}") for name in names] == [
            {("loki",): 40},
            {("loki",): 4},
            {("loki",): 1},
            {},
        ]
        loki.down = None
        exporter.step()

        assert [values(metrics, f"export_{name}") for name in names] == [{}, {}, {("loki",): 1}, {("loki",): 4}]
        assert values(metrics, "export_dropped_total") == {("loki", "future"): 1}
        assert values(metrics, "dropped_total") == {("refused",): 2}
        assert values(metrics, "shipper_backlog_bytes") == {("laptop",): 7}


def test_drops_that_format_1_knew_only_by_their_reason_keep_their_labels(world):
    reasons = {
        "text cut to 1,000,000 characters": 1,
        "terminal output that the spool could not hold": 2,
        "the time is missing": 4,
        "agenttrail.kind is not one of: prompt": 8,
        "not exported to loki: refused": 16,
        "not exported to loki: dated in the future": 32,
        "not exported to loki: expired before it was sent": 64,
        "not exported to tempo: older than retention": 128,
        "not exported to tempo: held text, and export_text is off": 256,
    }
    with closing(open_database(world.data / schema.FILE_NAME, schema.MIGRATIONS[:1])) as db:
        db.executemany("INSERT INTO drops VALUES (?, ?)", reasons.items())
    nowhere = Endpoint(url="http://127.0.0.1:1")  # Nothing is sent.

    with (
        world.store() as store,
        closing(Exporter("loki", LOKI, nowhere, store)) as loki,
        closing(Exporter("tempo", TEMPO, nowhere, store)) as tempo,
    ):
        store.receive([], {}, cut=512)
        metrics = watch(store, loki, tempo)

        assert values(metrics, "dropped_total") == {("cut",): 513, ("gap",): 2, ("refused",): 12}
        assert values(metrics, "export_dropped_total") == {
            ("loki", "refused"): 16,
            ("loki", "future"): 32,
            ("loki", "expired"): 64,
            ("tempo", "too_old"): 128,
            ("tempo", "withheld"): 256,
        }


def test_promtool_accepts_the_page_and_the_manual_lists_exactly_its_metrics(store):
    page = generate_latest(watch(store).registry)
    manual = (Path(__file__).parents[3] / "docs" / "exports.md").read_text()

    subprocess.run([tool("promtool"), "check", "metrics"], input=page, check=True)
    assert set(re.findall(r"# TYPE (\S+)", page.decode())) == set(re.findall(r"(?m)^\| `(agenttrail_\w+)`", manual))


def test_scraping_needs_a_token(world):
    server = world.serve("collect")
    tokens = ("wrong", derive(server.token, "send"), derive(server.token, "scrape"))

    replies = [server.client.get("/metrics", headers={"Authorization": f"Bearer {token}"}) for token in tokens]
    assert [each.status_code for each in replies] == [401, 403, 200]
    assert "agenttrail_retention_seconds 604800.0" in replies[-1].text
