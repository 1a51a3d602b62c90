"""A real collector that exports to the strict receivers, and a real Prometheus that scrapes it."""

import re
import time
from contextlib import ExitStack, closing
from functools import partial
from types import SimpleNamespace

import httpx2
import pytest
import yaml
from prometheus_client import CollectorRegistry, Counter, start_http_server

from agenttrail.events import Session, TimelineEvent
from agenttrail.sending.destination import Remote
from agenttrail.sending.sink import ShipperReport
from agenttrail.times import iso
from agenttrail_cli.stack.configs import render
from agenttrail_shippers.delivery.otlp_sink import OtlpSink
from support.harnesses.logs import DAY
from support.stack.dashboard import Grafana, Library
from support.stack.fleet import ODD_ID, RETENTION_S, STATES, Fleet
from support.stack.logql import LogQL
from support.stack.receivers import Loki, Tempo
from support.stack.scrapes import ScrapeHistory
from support.tools import tool
from support.world import PATIENCE_S, World, eventually


def discarding(counter, cleanup):
    """Serve the one metric that is read from Loki or Tempo themselves, and return the address."""
    registry = CollectorRegistry()
    Counter(counter, "", ["reason"], registry=registry).labels("rate_limited").inc()
    server, _ = start_http_server(0, "127.0.0.1", registry)
    cleanup.callback(server.server_close)
    cleanup.callback(server.shutdown)
    return f"127.0.0.1:{server.server_port}"


def run_prometheus(world, name, config, cleanup):
    """Run it on the data in the folder `name`, and return a function that asks its API."""
    (world.home / f"{name}.yml").write_text(yaml.safe_dump(config))
    log = world.home / f"{name}.log"
    command = [tool("prometheus"), f"--config.file={name}.yml", f"--storage.tsdb.path={name}"]
    world.spawn([*command, "--web.listen-address=127.0.0.1:0"], stderr=cleanup.enter_context(log.open("w")))
    eventually(lambda: "ready to receive" in log.read_text())
    address = re.search(r'"Listening on".*?(127\.0\.0\.1:\d+)', log.read_text())[1]
    client = cleanup.enter_context(httpx2.Client(base_url=f"http://{address}", timeout=PATIENCE_S, trust_env=False))

    def ask(path, **parameters):
        answer = client.post(f"/api/v1/{path}", data=parameters).json()
        assert answer["status"] == "success", answer
        return answer["data"]["result"]

    return ask


def start_prometheus(world, token, targets, cleanup):
    """Run it with the stack's own config, but faster, and return a function that asks it."""
    config = yaml.safe_load(render("prometheus.yaml", 7 * DAY)) | {"global": {"scrape_interval": "2s"}}
    for job in config["scrape_configs"]:
        job["static_configs"] = [{"targets": [targets[job["job_name"]]]}]
    (world.home / "scrape-token").write_text(token)
    ask = run_prometheus(world, "live", config, cleanup)

    def promql(query, at=""):
        return [(each["metric"], float(each["value"][1])) for each in ask("query", query=query, time=at)]

    return promql


def is_exported(fleet, loki, tempo):
    events = {each.id for each in fleet.events if each.kind != "state"}
    spans = {each.id for each in fleet.events if each.kind in ("usage", "tool_result")}
    return (
        {(each.labels["session_id"], each.metadata["state"]) for each in loki.of("state")} >= STATES.items()
        and {each.metadata["event_id"] for each in loki.of("event")} >= events
        and len(loki.of("event", session_id="brief", event="usage")) > len(fleet.recounts)
        and len(loki.of("terminal")) == len(fleet.lines)
        and all(map(loki.of, ("bookmark", "link", "log")))
        and {each.attributes.get("agenttrail.id") for each in tempo.spans} >= spans
        and any(each.name == "session helper" for each in tempo.spans)
    )


def settled_moment(promql):
    """Return a time whose scrapes all worked, so that one that times out later changes no answer."""
    moment = time.time()
    eventually(lambda: promql(f"min(timestamp(up)) > {moment}"))
    wanted = ("sum(up) == 3", "sum(agenttrail_export_backlog_records) == 0", "rate(agenttrail_events_total[1h])")
    return all(promql(each, moment) for each in wanted) and moment


@pytest.fixture(scope="session")
def stack(tmp_path_factory):
    with ExitStack() as cleanup:
        loki, tempo = cleanup.enter_context(Loki()), cleanup.enter_context(Tempo())
        world = cleanup.enter_context(closing(World(tmp_path_factory.mktemp("stack"))))
        tempo.replies.append(503)  # So that the collector has something to say in its own log.
        server = world.serve(
            "collect", "--retention", f"{RETENTION_S}s", AGENTTRAIL_LOKI_URL=loki.url, AGENTTRAIL_TEMPO_URL=tempo.url
        )
        targets = {
            "agenttrail": f"127.0.0.1:{server.port}",
            "loki": discarding("loki_discarded_samples", cleanup),
            "tempo": discarding("tempo_discarded_spans", cleanup),
        }
        promql = start_prometheus(world, server.token, targets, cleanup)

        sink, fleet = (
            cleanup.enter_context(closing(OtlpSink(Remote(server.url, server.token), DAY))),
            Fleet(int(time.time())),
        )
        sink.store_info()
        assert not sink.send(fleet.events)
        sink.send_terminal(fleet.lines)
        sink.report(ShipperReport("laptop"))
        bookmark = {"session": ODD_ID, "ts": iso(fleet.now - 65), "label": "<b>Look</b> here"}
        server.client.post("/api/bookmarks", json=bookmark).raise_for_status()

        for exported, event in enumerate(fleet.recounts, 1):  # Each must follow the export of the one before.
            eventually(lambda count=exported: len(loki.of("event", session_id="brief", event="usage")) == count)
            sink.send([event])

        # A rate needs two scrapes with a live event between them. LogQL is not shown this one.
        eventually(lambda: promql('up{job="agenttrail"} == 1'))
        sink.send([TimelineEvent(Session("gptme", "live"), "prompt", time.time(), "prompt")])
        eventually(lambda: is_exported(fleet, loki, tempo))
        promql = partial(promql, at=eventually(lambda: settled_moment(promql)))

        assert loki.problems + tempo.problems == []
        # Loki is shown as it was at `now`, apart from the collector's own log, which begins then.
        entries = [each for each in loki.entries if each.ts_ns <= fleet.now * 10**9 or each.labels["kind"] == "log"]
        logql = LogQL(entries, fleet.now)
        yield SimpleNamespace(now=fleet.now, logql=logql, promql=promql, tempo=tempo, world=world, fleet=fleet)


@pytest.fixture(scope="session")
def scrapes(stack):
    return ScrapeHistory(stack.promql('{__name__=~"agenttrail_.+|.+_discarded_.+|up"}'), stack.now)


@pytest.fixture(scope="session")
def grafana(stack, scrapes):
    """Its Prometheus is a second one, since the first is too young to fill a step of a long time range."""
    with ExitStack() as cleanup:
        library = cleanup.enter_context(closing(Library()))
        scrapes.write_blocks(stack.world.home / "history")
        ask = run_prometheus(stack.world, "history", {}, cleanup)

        def prometheus(query, start, end, step):
            found = ask("query_range", query=query, start=start, end=end, step=step)
            return {(at, frozenset(each["metric"].items())): float(v) for each in found for at, v in each["values"]}

        yield Grafana(library, stack.logql, prometheus)
