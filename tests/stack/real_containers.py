"""Run the real stack in Docker. Only `make test-stack` collects this file, and it leaves its pictures in dist/stack.

Each stack has a project and ports of its own, and its volumes are deleted afterwards.
"""

import os
import re
import secrets
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import pytest

from agenttrail.settings import Settings
from agenttrail_cli.stack.compose import Project, find_compose
from agenttrail_cli.stack.doctor import examine_stack
from agenttrail_cli.stack.files import ROOT
from agenttrail_cli.stack.lifecycle import own_project, wait_for
from agenttrail_cli.stack.provisioned import dashboard_uids
from support.harnesses.logs import Claude
from support.world import eventually

OUTPUT = ROOT / "dist" / "stack"
# Read before the tests' clean environment hides how to reach Docker.
DOCKER = {"DOCKER_CONFIG": os.path.expanduser("~/.docker")} | {
    k: v for k, v in os.environ.items() if k.startswith("DOCKER_")
}


def free_ports():
    with ExitStack() as held:
        return {
            f"AGENTTRAIL_{name}_PORT": str(held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1])
            for name in ("GRAFANA", "STACK", "STACK_GRPC")
        }


@contextmanager
def removed_afterwards(project, log_name):
    OUTPUT.mkdir(parents=True, exist_ok=True)
    try:
        yield
    finally:
        with (OUTPUT / log_name).open("w") as log:
            subprocess.run([*project.command, "logs", "--no-color"], stdout=log, stderr=log)
        project.run("down", "--volumes", "--rmi", "local")


@pytest.fixture(autouse=True)
def docker(clean_environment, monkeypatch):
    for name, value in DOCKER.items():
        monkeypatch.setenv(name, value)


def test_compose_up_in_a_clone_passes_doctor(world):
    project = Project(find_compose(), f"agenttrail-test-{secrets.token_hex(4)}")
    with removed_afterwards(project, "compose-up.log"):
        assert project.run("up", "--detach", "--build", folder=ROOT, variables=free_ports())

        assert examine_stack(wait_for(project, Settings(home=world.data)))


def test_up_with_grafana_passes_doctor_and_every_dashboard_draws(world, browser):
    world.environ |= DOCKER | free_ports()
    log = Claude(world.home, "pictured").user(0, "Mend the login page").call(5, "test", "Bash", {"command": "pytest"})
    log.result(20, "test", "1 failed", is_error=True).reply(30, "One test fails.")
    with (
        removed_afterwards(own_project(Settings(home=world.data)), "up-grafana.log"),
        browser.new_context(viewport={"width": 1600, "height": 2400}) as context,
    ):
        said = world.serve("up", "--grafana").output
        url, password = re.search(r"(http\S+)\n  Sign in as admin, with the password (\S+)", said).groups()
        world.run("run", "--agent", "pictured", "--", sys.executable, "-c", "print('A line for the live tail')")
        doctor = world.start("doctor", "--stack")
        findings = doctor.communicate()[0]
        assert context.request.post(f"{url}/login", data={"user": "admin", "password": password}).ok
        page, broken = context.new_page(), []
        for uid in dashboard_uids():
            page.goto(f"{url}/d/{uid}" + "?var-session=pictured" * (uid == "agenttrail-session"))
            page.get_by_test_id("data-testid panel content").first.wait_for()
            if uid != "agenttrail-tail":  # That one keeps refreshing, so the network is never idle.
                page.wait_for_load_state("networkidle")
            eventually(lambda: not page.get_by_label("Panel loading bar").count())
            page.screenshot(path=OUTPUT / f"{uid}.png")
            broken += [uid] * page.get_by_test_id("data-testid Panel status error").count()

        assert (doctor.returncode, broken) == (0, []), findings
        assert "has stopped" in world.run("down").stdout
