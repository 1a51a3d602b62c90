"""The API for custom agents, against a real collector."""

import subprocess
import sys
from pathlib import Path

import pytest

from agenttrail.agent import session, telemetry
from support.stack.receivers import Gateway
from support.world import PATIENCE_S, World, eventually

EXAMPLE = Path(__file__).parents[2] / "examples/custom_agent.py"


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("api") / "world")
    yield world, world.serve("collect")
    world.close()


def story(server, session_id):
    rows = server.items("events", session=session_id)
    return [(row["kind"], row["status"], row["detail"]) for row in rows]


def test_the_example_finds_the_collector_even_behind_a_proxy(served):
    world, server = served
    (world.home / "a.txt").touch()
    example = world.spawn([sys.executable, EXAMPLE], {"HTTP_PROXY": "broken://"}, stderr=subprocess.PIPE)
    assert (example.communicate(timeout=PATIENCE_S)[1], example.returncode) == (b"", 0)

    [row] = server.items("sessions", harness="folder-bot")
    assert [row[name] for name in ("ticket", "state", "input_tokens", "output_tokens")] == ["OPS-7", "ended", 4, 12]
    assert story(server, row["session_id"]) == [
        ("session_start", "ok", "Session started"),
        ("prompt", "ok", "How many files are here?"),
        ("tool_call", "ok", "."),
        ("tool_result", "ok", "a.txt"),
        ("usage", "ok", ""),
        ("message", "ok", "I looked into it: there are 1 files"),
        ("turn_end", "ok", "Turn finished"),
        ("session_end", "ok", "The program finished"),
    ]


def test_a_running_call_shows_at_once_and_an_exception_passes_through(served):
    server = served[1]

    def work():
        with session("bot", session_id="failing", url=server.url, token=server.token) as run, run.turn("Go") as turn:
            with turn.tool("shell", "make \ud83d") as tool:
                eventually(lambda: [row for row in server.items("sessions") if row["state_reason"] == "shell: make �"])
                tool.failed = True
            with turn.model_call("m"):
                raise TimeoutError("No answer")

    with pytest.raises(TimeoutError):
        work()

    assert story(server, "failing")[3:] == [
        ("tool_result", "error", ""),
        *((kind, "error", "TimeoutError: No answer") for kind in ("error", "turn_end", "session_end")),
    ]


def test_a_burst_past_the_sdks_usual_queue_arrives_whole(served):
    server = served[1]
    with session("burst", url=server.url, token=server.token) as run, run.turn("Go") as turn:
        for _ in range(1100):
            with turn.tool("noop"):
                pass

    assert [(row["tool_calls"], row["state"]) for row in server.items("sessions", harness="burst")] == [(1100, "ended")]


def test_events_wait_for_a_collector_that_is_restarted(world, caplog, monkeypatch):
    monkeypatch.setattr(telemetry, "_TIMEOUT_S", 1)  # Too short for the exporter to try again by itself.
    server = world.serve("collect")
    server.process.kill()
    server.process.wait()

    with session("bot", session_id="patient", url=server.url, token=server.token) as run:
        with run.turn("Go"):
            eventually(lambda: "They wait in memory" in caplog.text)
        server = world.serve("collect", port=server.port)
        eventually(lambda: server.items("events", kind="turn_end"))

        assert [kind for kind, _, _ in story(server, "patient")] == ["session_start", "prompt", "turn_end"]


def test_events_wait_for_an_endpoint_that_answers_400_to_everything(caplog, monkeypatch):
    monkeypatch.setattr(telemetry, "_RETRY_S", 0.05)
    with Gateway() as gateway:
        gateway.down = 400
        with session("bot", url=gateway.url, token="any") as run, run.turn("Go"):
            eventually(lambda: len(gateway.requests) > 2 or "400" in caplog.text)
            gateway.down = None

    assert "Go" in [each["body"] for each in gateway.logs]


def test_with_no_collector_the_agent_runs_and_is_told_once(caplog):
    with session("bot") as run, run.turn("Go") as turn:
        turn.reply("Done.")

    assert caplog.messages == ["This session is not recorded. Start `agenttrail up` first, or set AGENTTRAIL_URL."]
