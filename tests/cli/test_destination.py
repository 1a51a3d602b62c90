"""Nothing is dropped because an endpoint refuses everything, or sent to a listener that nobody named."""

import json
import os
import socket
import sys

import pytest

from agenttrail.agent import session
from agenttrail.errors import Unavailable
from agenttrail.sending.address import announce
from agenttrail.sending.own_collector import OwnCollector
from support.chaos import PIPES
from support.harnesses.installed import script
from support.harnesses.logs import Claude
from support.stack.receivers import Gateway
from support.terminals.terminal import RUN, piped, sender_of, spools, stored_lines
from support.world import eventually


@pytest.fixture
def stranger():
    """Another OpenTelemetry collector, which takes whatever it is sent."""
    with Gateway() as gateway:
        yield gateway


def requests_with_data(stranger):
    """Return the requests that gave it anything: a body, or a token."""
    return [path for path, headers, body in stranger.requests if body or "agt_" in f"{path}{headers}"]


def record(world, line, **variables):
    """Leave a spool, and wait until its own sender has given up."""
    piped(world, [*RUN, "echo", line], **variables)
    [folder] = spools(world)
    eventually((folder / "problem.json").exists)


def test_an_endpoint_that_answers_400_to_everything_costs_no_spool_and_no_checkpoint(world, stranger):
    Claude(world.home).turn(0, "A prompt")
    named, stranger.down = {"AGENTTRAIL_URL": stranger.url}, 400
    record(world, "A line", **named)

    assert "answers 400 Bad Request to everything" in world.run("ship", "--once", status=1, **named).stderr
    for variables in (named, {}):
        assert "400 Bad Request to everything" in world.run("doctor", status=1, **variables).stdout.split("Problems")[1]
    stranger.down = None
    eventually(lambda: world.run("ship", "--once", **named) and not spools(world))
    assert {"A prompt", "A line"} <= {each["body"] for each in stranger.logs}


def test_another_collector_on_our_port_is_told_nothing(world, stranger):
    Claude(world.home).turn(0, "A prompt")
    world.environ["AGENTTRAIL_PORT"] = str(stranger.port)
    record(world, "A line")

    for command in (["ship", "--once"], ["env"], ["open"], ["doctor"]):
        result = world.run(*command, status=1)
        assert f"Another program listens at {stranger.url}" in result.stderr + result.stdout
        assert "agt_" not in result.stdout
    assert (requests_with_data(stranger), len(spools(world))) == ([], 1)


def test_setup_points_no_harness_at_another_collector_and_takes_back_what_it_had(world, tmp_path):
    def settings():
        return [path.read_text() for name in (".claude", ".codex", ".gemini") for path in world.home.glob(f"{name}/*")]

    world.environ["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    for program, release in {"claude": "2.1.358", "codex": "0.177.4", "gemini": "0.72.0"}.items():
        script(tmp_path / program, f"echo {release}")
    with Gateway() as stranger:
        world.environ["AGENTTRAIL_PORT"] = str(stranger.port)
    world.run("setup", "--yes")
    assert sum(stranger.url in text for text in settings()) == 3  # Codex's hook is in a fourth file.

    with Gateway(port=stranger.port) as stranger:
        assert f"Another program listens at {stranger.url}" in world.run("setup", "--yes", status=1).stderr
    assert [(stranger.url in text, "agt_" in text, " hook " in text) for text in settings()] == [
        (False, False, True)
    ] * 3
    assert requests_with_data(stranger) == []


def test_ship_reaches_its_own_collector_and_not_another_folders_with_the_same_token(world, new_world):
    other = new_world()
    world.environ = other.environ = {"AGENTTRAIL_TOKEN": "one-token-for-both"}
    Claude(world.home).turn(0, "A prompt")
    port = other.serve("collect").port

    world.run("ship", "--once", status=1, AGENTTRAIL_PORT=str(port))
    world.serve("collect")
    world.run("ship", "--once", AGENTTRAIL_PORT=str(port))
    assert (world.texts("prompt"), other.sessions()) == (["A prompt"], {})


def test_an_address_in_the_data_folder_is_not_proof(world, stranger, monkeypatch):
    """In a container that mounts the data folder, that address can be another program's."""
    world.data.mkdir()
    monkeypatch.setenv("AGENTTRAIL_HOME", str(world.data))
    monkeypatch.setattr("agenttrail.agent.telemetry._TIMEOUT_S", 0.2)
    with announce(world.data, "127.0.0.1", stranger.port):
        record(world, "A line")
        with session("bot") as run, run.turn("A prompt"):
            pass
        with pytest.raises(Unavailable, match="has not proved"):
            OwnCollector(world.data).verified_url()

    assert "has not proved" in json.loads((spools(world)[0] / "problem.json").read_text())["message"]
    assert (requests_with_data(stranger), bool(stranger.requests)) == ([], True)


def test_a_program_that_takes_the_port_of_a_stopped_collector_gets_none_of_a_live_run(world):
    server = world.serve("collect")
    script = "import sys\nfor line in sys.stdin: print(line, end='', flush=True)"
    process = world.spawn([*RUN, sys.executable, "-c", script], start_new_session=True, **PIPES)
    process.stdin.write(b"first\n")
    eventually(lambda: stored_lines(world) == ["first"])
    (sender := sender_of(process)).suspend()  # So that it does not see the port closed in between.
    server.process.terminate()
    server.process.wait()

    with Gateway(port=server.port) as stranger:
        process.stdin.write(b"second\n")
        sender.resume()
        eventually((spools(world)[0] / "problem.json").exists)
        process.communicate()
        assert stranger.requests == []


def test_a_collector_on_every_ipv6_address_is_reached_there_and_not_on_ipv4(world, stranger):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("This machine has no IPv6.")
    process = world.start("collect", "--listen", "::", "--port", stranger.port, "--grpc-port", 0)
    link = next(line for line in process.stdout if "?token=" in line)

    assert link.strip().startswith(f"http://[::1]:{stranger.port}/")
    world.run("ship", "--once")
    assert stranger.requests == []
