"""`up --grafana` and `down`, and finding a stack that runs.

Each data folder has a Compose project of its own, apart from the one that `docker compose up` starts in a checkout. So
a laptop's retention is never applied to a team's data.
"""

import json
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from agenttrail.errors import AgenttrailError, retry_after
from agenttrail.ids import digest
from agenttrail.sending.address import url_from_here
from agenttrail.sending.backoff import Backoff
from agenttrail.sending.credentials import derive
from agenttrail.sending.destination import Remote, destination_of
from agenttrail.settings import Settings
from agenttrail.times import format_duration
from agenttrail_cli.printing import note
from agenttrail_cli.stack.compose import NoDocker, Project, find_compose, projects
from agenttrail_cli.stack.files import lay_out
from agenttrail_cli.stack.grafana import DATA_SOURCES, Grafana, LoginRefused
from agenttrail_cli.stack.prepare import PASSWORD_FILE
from agenttrail_cli.stack.webhook_url import check_webhook_url
from agenttrail_cli.wiring.shipping import open_store
from agenttrail_shippers.delivery.otlp_sink import OtlpSink

START_S = 180
_CHECKOUT_PROJECT = "agenttrail"
T = TypeVar("T")


@dataclass(frozen=True)
class Stack:
    """How to send to a stack's collector, and how to read from its Grafana."""

    collector_url: str
    send_token: str | None = field(repr=False)
    grafana_url: str
    password: str = field(repr=False)

    def sink(self) -> "closing[OtlpSink]":
        return closing(OtlpSink(Remote(self.collector_url, self.send_token), 86_400))

    def grafana(self) -> "closing[Grafana]":
        return closing(Grafana(self.grafana_url, self.password))


def retry_for(attempt: Callable[[], T], timeout_s: float, pause_s: float = 0.5) -> T:
    """Repeat the attempt until it succeeds. After the timeout, raise its last failure."""
    deadline, backoff = time.monotonic() + timeout_s, Backoff(pause_s, pause_s)
    while True:
        try:
            return attempt()
        except AgenttrailError as error:
            if isinstance(error, LoginRefused) or time.monotonic() >= deadline:
                raise
            time.sleep(min(backoff.failed(retry_after(error)), max(0, deadline - time.monotonic())))


def own_project(settings: Settings) -> Project:
    return Project(find_compose(), f"{_CHECKOUT_PROJECT}-{digest(settings.home.resolve(), size=4)}")


def _existing_project(settings: Settings) -> Project | None:
    own = own_project(settings)
    existing = projects(own.compose)
    return next((Project(own.compose, name) for name in (own.name, _CHECKOUT_PROJECT) if name in existing), None)


def _stack_of(project: Project, settings: Settings) -> Stack:
    return Stack(
        project.url("collector", 4318),
        derive(project.read("collector", "/data/token"), "send"),
        project.url("grafana", 3000),
        settings.grafana_password or project.read("collector", f"/data/{PASSWORD_FILE}"),
    )


def find_stack(settings: Settings) -> Stack:
    """Return the stack that the settings name, or else the one in this machine's Docker."""
    if settings.grafana_url and settings.grafana_password:
        destination = destination_of(settings)
        return Stack(destination.verified_url(), destination.token, settings.grafana_url, settings.grafana_password)
    elsewhere = "For a stack elsewhere, set AGENTTRAIL_GRAFANA_URL and AGENTTRAIL_GRAFANA_PASSWORD."
    try:
        project = _existing_project(settings)
    except NoDocker as error:
        raise AgenttrailError(f"{error}\n{elsewhere}") from None
    if not project:
        raise AgenttrailError(f"No stack is running here; `agenttrail up --grafana` starts one.\n{elsewhere}")
    return _stack_of(project, settings)


def _variables(settings: Settings) -> dict[str, str]:
    """Return what the compose file takes from the settings. Grafana's links lead to the local viewer."""
    with open_store(settings) as store:
        retention = format_duration(store.store_info().retention_s)
    viewer = settings.public_url or (url_from_here(settings.listen, settings.port) if settings.port else "")
    prices = json.dumps(settings.model_dump()["prices"]) if settings.prices else None
    given = {"GRAFANA_URL": settings.grafana_url, "WEBHOOK_URL": settings.webhook_url, "PRICES": prices}
    always = {
        "RETENTION": retention,
        "VIEWER_URL": viewer,
        "PUBLIC_URL": "",  # A value in our environment is the local collector's, and not the stack's.
        "EXPORT_TEXT": str(settings.export_text).lower(),
    }
    variables = always | {name: value for name, value in given.items() if value}
    return {f"AGENTTRAIL_{name}": value for name, value in variables.items()}


def wait_for(project: Project, settings: Settings) -> Stack:
    deadline = time.monotonic() + START_S

    def wait(service: str, attempt: Callable[[], T]) -> T:
        try:
            return retry_for(attempt, deadline - time.monotonic())
        except LoginRefused:
            raise
        except AgenttrailError as error:
            raise AgenttrailError(
                f"The stack's {service} is not ready after {START_S} s: {error}\n{project.logs_advice(service)}"
            ) from None

    wait("grafana", partial(project.url, "grafana", 3000))
    stack = wait("collector", partial(_stack_of, project, settings))
    with stack.sink() as sink, stack.grafana() as grafana:
        wait("collector", sink.store_info)
        wait("grafana", partial(grafana.get, "/api/health"))
        try:
            for uid in DATA_SOURCES:
                wait(uid, partial(grafana.check_source, uid))
        except LoginRefused as error:  # Forwarding needs no login.
            note(str(error))
    return stack


def start(settings: Settings) -> Stack:
    """Start this data folder's stack, or bring it up to date, and wait until all of it answers."""
    check_webhook_url(settings.webhook_url)
    try:
        project = own_project(settings)
    except NoDocker as error:
        advice = "The Grafana stack needs Docker. Plain `agenttrail up` does not, and has the timeline and terminals."
        raise AgenttrailError(f"{error}\n{advice}") from None
    variables, folder = _variables(settings), settings.home / "stack"
    built = folder / ".built"
    try:
        version = lay_out(folder)
        build = [] if built.exists() and built.read_text() == version else ["--build"]  # A build needs the network.
        note("Starting the Grafana stack. The first start downloads its images.")
        if not project.run("up", "--detach", "--remove-orphans", *build, folder=folder, variables=variables):
            raise AgenttrailError(
                "Docker could not start the stack. If a port is taken, set AGENTTRAIL_GRAFANA_PORT, "
                f"AGENTTRAIL_STACK_PORT or AGENTTRAIL_STACK_GRPC_PORT. Otherwise, {project.logs_advice()}"
            )
        built.write_text(version)
    except OSError as error:
        raise AgenttrailError(f"Cannot write the stack's files to {folder}: {error.strerror}.") from None
    stack = wait_for(project, settings)
    login = "your own password" if settings.grafana_password else f"the password {stack.password}"
    print(f"Grafana is up, and stays up until `agenttrail down`:\n  {settings.grafana_url or stack.grafana_url}")
    print(f"  Sign in as admin, with {login}\n", flush=True)
    return stack


def stop(settings: Settings) -> None:
    try:
        project = _existing_project(settings)
    except NoDocker as error:
        raise AgenttrailError(f"{error}\nThere is no stack to stop. Ctrl-C stops plain `agenttrail up`.") from None
    if not project:
        print("No stack is running.")
    elif project.run("down", "--remove-orphans"):
        print(f"The stack has stopped. Its data stays in the Docker volumes named {project.name}_*.")
    else:
        raise AgenttrailError("Docker could not stop the stack.")
