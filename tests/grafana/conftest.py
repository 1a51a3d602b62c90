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
from support.stack.fleet import ODD_ID, STATES, Fleet
from support.stack.logql import LogQL
from support.stack.receivers import Loki, Tempo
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


def start_prometheus(world, token, targets, cleanup):
    """Run it with the stack's own config, but faster, and return a function that asks it."""
    config = yaml.safe_load(render("prometheus.yaml", 7 * DAY)) | {"global": {"scrape_interval": "2s"}}
    for job in config["scrape_configs"]:
        job["static_configs"] = [{"targets": [targets[job["job_name"]]]}]
    (world.home / "prometheus.yml").write_text(yaml.safe_dump(config))
    (world.home / "scrape-token").write_text(token)
    log = world.home / "prometheus.log"
    command = [tool("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb"]
    world.spawn([*command, "--web.listen-address=127.0.0.1:0"], stderr=cleanup.enter_context(log.open("w")))
    eventually(lambda: "ready to receive" in log.read_text())
    address = re.search(r'"Listening on".*?(127\.0\.0\.1:\d+)', log.read_text())[1]
    client = cleanup.enter_context(httpx2.Client(base_url=f"http://{address}", timeout=PATIENCE_S, trust_env=False))

    def promql(query, at=""):
        answer = client.post("/api/v1/query", data={"query": query, "time": at}).json()
        assert answer["status"] == "success", answer
        return [(each["metric"], float(each["value"][1])) for each in answer["data"]["result"]]

    return promql


def is_exported(fleet, loki, tempo):
    events = {each.id for each in fleet.events if each.kind != "state"}
    spans = {each.id for each in fleet.events if each.kind in ("usage", "tool_result")}
    return (
        {(each.labels["session_id"], each.metadata["state"]) for each in loki.of("state")} >= STATES.items()
        and {each.metadata["event_id"] for each in loki.of("event")} >= events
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
        server = world.serve("collect", AGENTTRAIL_LOKI_URL=loki.url, AGENTTRAIL_TEMPO_URL=tempo.url)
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

        # A rate needs two scrapes with a live event between them. LogQL is not shown this one.
        eventually(lambda: promql('up{job="agenttrail"} == 1'))
        sink.send([TimelineEvent(Session("gptme", "live"), "prompt", time.time(), "prompt")])
        eventually(lambda: is_exported(fleet, loki, tempo))
        promql = partial(promql, at=eventually(lambda: settled_moment(promql)))

        assert loki.problems + tempo.problems == []
        entries = [each for each in loki.entries if each.labels.get("session_id") != "live"]
        yield SimpleNamespace(now=fleet.now, logql=LogQL(entries, promql), promql=promql, tempo=tempo, server=server)
