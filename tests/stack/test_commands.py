"""`up --grafana`, `down` and `doctor --stack` as commands, with a stand-in for Docker."""

import json
import re
from pathlib import Path

import pytest

from agenttrail.errors import AgenttrailError
from agenttrail.settings import Settings
from agenttrail_cli.stack import lifecycle
from agenttrail_cli.stack.compose import find_compose
from agenttrail_shippers.settings import load_settings
from support.harnesses.logs import Claude, stamp
from support.stack.configs import compose_config
from support.stack.mock_stack import PASSWORD, MockDocker
from support.world import eventually

pytestmark = pytest.mark.usefixtures("docker")


@pytest.fixture
def docker(world, tmp_path, backend, grafana, monkeypatch):
    mock = MockDocker(tmp_path / "docker", backend, grafana)
    world.environ["PATH"] = mock.path
    monkeypatch.setenv("PATH", mock.path)
    return mock


def listing(*names):
    return {"compose ls": (0, json.dumps([{"Name": name} for name in names]))}


@pytest.mark.smoke
def test_up_starts_the_stack_and_forwards_history_and_bookmarks_to_it(world, docker, backend, grafana):
    Claude(world.home, "forwarded").turn(0, "Mend the login page")
    world.run("sync", "--retention", "30d")

    server = world.serve("up", "--grafana", COMPOSE_FILE="another-project.yml")
    server.client.post(
        "/api/bookmarks", json={"session": "forwarded", "ts": stamp(1), "label": "Here"}
    ).raise_for_status()

    assert f"  {grafana.url}\n  Sign in as admin, with the password {PASSWORD}\n" in server.output
    assert server.client.get("/api/grafana").json() == {"url": grafana.url}
    eventually(lambda: backend.loki.of("event", session_id="forwarded", event="prompt"))
    assert eventually(lambda: backend.loki.of("bookmark", session_id="forwarded"))[0].line == "Here"
    [up] = docker.calls("up")
    assert "COMPOSE_FILE" not in up["variables"]
    init = compose_config(Path(up["folder"]), **up["variables"])["services"]["init"]
    assert init["environment"]["AGENTTRAIL_RETENTION"] == "30d"
    assert Path(init["build"]["context"], init["build"]["dockerfile"]).is_file()
    assert Path(init["build"]["context"], "viewer/agenttrail_viewer/static/index.html").is_file()


def test_the_image_is_built_once_and_the_stack_gets_the_local_settings(world, docker, monkeypatch):
    prices = {"house_model-1.5": {"input": 1, "output": 4}}
    settings = Settings(home=world.data, port=5000, webhook_url="https://example.com/hook", prices=prices)
    for _ in range(2):
        lifecycle.start(settings)

    first, second = docker.calls("up")
    assert ("--build" in first["arguments"], "--build" in second["arguments"]) == (True, False)
    services = compose_config(Path(first["folder"]), **first["variables"])["services"]
    monkeypatch.setenv("AGENTTRAIL_PRICES", services["collector"]["environment"]["AGENTTRAIL_PRICES"])
    assert load_settings().prices == settings.prices
    environment = services["grafana"]["environment"]
    assert services["init"]["environment"]["AGENTTRAIL_VIEWER_URL"] == "http://127.0.0.1:5000"
    assert environment["AGENTTRAIL_WEBHOOK_URL"] == "https://example.com/hook"
    assert services["collector"]["environment"]["AGENTTRAIL_WEBHOOK_URL"] == "https://example.com/hook"


@pytest.mark.parametrize(
    "host", ["127.0.0.1", "127.8.9.1", "127.1", "0.0.0.0", "LocalHost.", "a.localhost", "[::1]", "[::ffff:127.0.0.1]"]
)
def test_a_webhook_on_loopback_is_refused_before_docker_is_asked(world, monkeypatch, host):
    monkeypatch.setenv("PATH", "")

    with pytest.raises(AgenttrailError, match="is the container itself") as refused:
        lifecycle.start(Settings(home=world.data, webhook_url=f"http://me:secret@{host}:8065/secret"))
    assert "secret" not in str(refused.value)


def test_without_docker_it_points_to_plain_up(world, tmp_path):
    message = world.run("up", "--grafana", status=1, PATH=str(tmp_path)).stderr

    assert re.fullmatch(r"agenttrail: Docker is not installed.\n.* Plain `agenttrail up` does not.*\n", message)
    assert not world.data.exists()


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({"version --format": (1, "Is the daemon running?")}, "no engine answers it:\n  Is the daemon .*\n.*Plain"),
        ({"compose version": (0, "v2.3.3")}, "Compose 2.17 or newer is not installed.\n.*Plain"),
        ({" up ": (1, "port is already allocated")}, "If a port is taken, set AGENTTRAIL_GRAFANA_PORT"),
    ],
)
def test_a_docker_that_cannot_start_the_stack_is_explained(world, docker, answers, message):
    docker.add_standalone_compose()
    docker.answer(answers)

    with pytest.raises(AgenttrailError, match=message):
        lifecycle.start(Settings(home=world.data))


def test_a_standalone_compose_serves_where_the_plugin_is_missing(docker):
    docker.add_standalone_compose()
    docker.answer({"compose version": (1, "unknown command"), "version --short": (0, "5.5.1")})

    assert find_compose() == ["docker-compose"]


def test_a_service_that_never_answers_is_named(world, grafana):
    grafana.unhealthy = ["tempo"]

    with pytest.raises(AgenttrailError, match=r"tempo is not ready .*refused\n`docker compose .* logs tempo`"):
        lifecycle.start(Settings(home=world.data))


def test_a_changed_password_does_not_stop_up(world, docker, grafana, capsys):
    docker.answer({"exec -T collector cat /data/grafana-password": (0, "no-longer")})
    lifecycle.start(Settings(home=world.data))

    assert ("set AGENTTRAIL_GRAFANA_PASSWORD" in capsys.readouterr().err, grafana.refused_logins) == (True, 1)


def test_down_stops_its_own_stack_or_else_a_clones_and_keeps_the_volumes(world, docker):
    settings = Settings(home=world.data)
    lifecycle.start(settings)
    own = docker.calls("up")[0]["arguments"][2]

    for running in (["agenttrail", own], ["agenttrail", "shop"]):
        docker.answer(listing(*running))
        lifecycle.stop(settings)
    docker.answer(listing("shop", "agenttrail-0ther"))

    assert world.run("down").stdout == "No stack is running.\n"
    assert [call["arguments"][2:] for call in docker.calls("down")] == [
        [name, "down", "--remove-orphans"] for name in (own, "agenttrail")
    ]


def test_doctor_finds_a_stack_in_docker_or_by_the_settings(world, docker, backend, grafana):
    stack = backend.stack(grafana)
    named = {"url": stack.collector_url, "token": stack.send_token, "grafana_url": grafana.url}

    assert lifecycle.find_stack(Settings(home=world.data, grafana_password=PASSWORD, **named)) == stack
    with pytest.raises(AgenttrailError, match="No stack is running here"):
        lifecycle.find_stack(Settings(home=world.data))
    docker.answer(listing("agenttrail"))
    assert lifecycle.find_stack(Settings(home=world.data)) == stack
    assert "FAIL  Grafana: " in world.run("doctor", "--stack", status=1, AGENTTRAIL_GRAFANA_PASSWORD="wrong").stdout
