"""Exporters in real collectors."""

import json
import signal
import sys
import time
from contextlib import closing
from itertools import chain

import pytest

from agenttrail.errors import Unavailable
from support.chaos import Proxy
from support.exports import TOKENS, export, spent_by, spent_in
from support.harnesses.logs import START, Claude, busy_home, stamp
from support.stack.receivers import CUT, HANG, Loki, Tempo
from support.terminals.programs import Recording
from support.world import PATIENCE_S, eventually


@pytest.fixture
def proxy():
    with closing(Proxy()) as each:
        yield each


def own_log(loki):
    return [json.loads(each.line)["message"] for each in loki.of("log")]


def test_after_history_live_data_outages_and_kills_the_receivers_hold_every_record(world):
    busy_home(world.home)
    live = Claude(world.home, "live")
    with Loki() as loki, Tempo() as tempo:
        urls = {"AGENTTRAIL_LOKI_URL": loki.url, "AGENTTRAIL_TEMPO_URL": tempo.url}
        for turn, fault in enumerate([None, 503, CUT, HANG]):
            loki.down = tempo.down = None if fault == CUT else fault
            loki.replies, tempo.replies = ([429, CUT] * (fault == CUT) for _ in range(2))
            before, server = len(loki.requests), world.serve(**urls)
            live.turn(time.time() - START - 30, f"Turn {turn}")
            eventually(lambda: f"Turn {turn}" in world.texts("prompt") and len(loki.requests) > before)  # noqa: B023
            if fault == 503:
                said = chain(server.output.splitlines(), server.process.stdout)  # The warning can precede the link.
                assert any("answered 503" in text and "Nothing is lost" in text for text in said)
                eventually(lambda: any(b"answered 503" in each.read_bytes() for each in world.data.glob("exports/*")))
            server.process.kill()
            server.process.wait()
        loki.down = tempo.down = None
        server = world.serve(**urls)
        world.run("run", "--", sys.executable, "-c", "print('from a terminal')")

        def whole():
            events, rows = world.events(), world.sessions().values()
            spans = {each.attributes["agenttrail.id"] for each in tempo.spans}
            return (
                {(row["session_key"], row["id"]) for row in events}
                <= {(each.metadata["session_key"], each.metadata["event_id"]) for each in loki.of("event")}
                and {row["id"] for row in events if row["kind"] in ("usage", "tool_result", "turn_end")} <= spans
                and len(tempo.tree()) == len(tempo.spans)
                and {row["session_id"] for row in rows} == {each.labels["session_id"] for each in loki.of("state")}
                and loki.of("terminal")
            )

        eventually(whole)

    rows = world.json("sessions")
    assert (loki.problems, tempo.problems, spent_in(loki)) == ([], [], spent_by(rows))
    assert sum(each.attributes.get(f"gen_ai.usage.{name}", 0) for each in tempo.spans for name in TOKENS[:2]) == sum(
        row[name] or 0 for row in rows for name in TOKENS
    )
    assert [each.line for each in loki.of("terminal")] == ["from a terminal"]
    assert sum(message.endswith("started.") for message in own_log(loki)) == 5
    assert any("answered 503" in message for message in own_log(loki))


def test_a_loki_that_hangs_does_not_hold_up_the_exit_and_gets_the_log_later(world):
    with Loki() as loki:
        loki.down = HANG
        server = world.serve("collect", AGENTTRAIL_LOKI_URL=loki.url)
        eventually(lambda: loki.requests)
        server.process.send_signal(signal.SIGTERM)
        assert (server.process.wait(PATIENCE_S), len(loki.requests)) == (0, 1)
        loki.down = None
        export(world, "loki", loki.url)

    assert [message.rpartition(" ")[2] for message in own_log(loki)] == ["started.", "stopped."]
    assert {each.metadata["level"] for each in loki.of("log")} == {"info"}
    for each in loki.of("log"):
        assert each.labels["day"] == time.strftime("%Y-%m-%d", time.gmtime(each.ts_ns // 10**9))


def test_a_collector_fed_by_another_shows_the_same_also_after_losing_its_store(new_world, proxy):
    here, there = new_world(), new_world()
    busy_home(here.home)
    here.sync()
    with here.store() as store:
        Recording(store).screen(0, "a screen").lines(1, "a line").end(2)
    far = there.serve("collect")
    token = dict(line.split("=") for line in there.run("env").stdout.split())["AGENTTRAIL_TOKEN"]
    proxy.port = far.port
    near = here.serve(AGENTTRAIL_FORWARD_URL=proxy.url, AGENTTRAIL_FORWARD_TOKEN=token)
    near.client.post("/api/bookmarks", json={"session": "main", "ts": stamp(1), "label": "Here"}).raise_for_status()
    Claude(here.home, "later").turn(100, "Later")
    eventually(lambda: "Done." in here.texts("message", "later") if "later" in here.sessions() else False)

    def shown(world, server):
        with world.queries() as queries:
            screens = [queries.recordings.screen(each.number) for each in queries.recordings.clips()]
            hosts = [each["report"].host for each in queries.status()["shippers"]]
        return world.contents(), server.items("bookmarks"), world.search("a line"), screens, set(hosts) - {"laptop"}

    eventually(lambda: shown(there, far) == shown(here, near))
    proxy.port = None
    far.process.kill()
    far.process.wait()
    for path in there.data.glob("store.db*"):
        path.unlink()
    far = there.serve("collect")
    proxy.port = far.port
    Claude(here.home, "last").turn(200, "Last")

    eventually(lambda: "last" in there.sessions() and shown(there, far) == shown(here, near))


def test_a_collector_does_not_forward_to_itself(world):
    server = world.serve("collect")

    with pytest.raises(Unavailable, match="is this collector itself"):
        export(world, "forward", server.url, token=server.token)
