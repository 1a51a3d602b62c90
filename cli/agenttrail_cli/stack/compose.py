"""Drive Docker Compose, or say why it cannot be used."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from agenttrail.errors import AgenttrailError
from agenttrail.sending.address import url_from_here

_TIMEOUT_S = 30
_OLDEST_COMPOSE = (2, 17)  # The first release that knows `restart` under `depends_on`.


class NoDocker(AgenttrailError):
    """There is no Docker, no engine or no Compose."""


def _environment(variables: Mapping[str, str]) -> dict[str, str]:
    """Leave out what a shell may hold for another Compose project."""
    ours = {name: value for name, value in os.environ.items() if name not in ("COMPOSE_FILE", "COMPOSE_PROJECT_NAME")}
    return ours | dict(variables)


def _output_of(command: Sequence[str]) -> str:
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_S,
            env=_environment({}),
        )
    except subprocess.TimeoutExpired:
        raise AgenttrailError(f"Docker gave no answer in {_TIMEOUT_S} s.") from None
    except OSError as error:
        raise AgenttrailError(f"Cannot run {command[0]}: {error.strerror}.") from None
    if done.returncode:
        raise AgenttrailError(done.stderr.strip() or f"`{' '.join(command)}` failed.")
    return done.stdout.strip()


def find_compose() -> list[str]:
    """Return the command that runs Compose against a working engine."""
    if not shutil.which("docker"):
        raise NoDocker("Docker is not installed.")
    try:
        _output_of(["docker", "version", "--format", "{{.Server.Version}}"])
    except AgenttrailError as error:
        raise NoDocker(f"Docker's client is installed, but no engine answers it:\n  {error}") from None
    for command in (["docker", "compose"], ["docker-compose"]):
        try:
            version = tuple(map(int, re.findall(r"\d+", _output_of([*command, "version", "--short"]))[:2]))
        except AgenttrailError:
            continue
        if not version or version >= _OLDEST_COMPOSE:  # Some packagers' builds have no number.
            return command
    raise NoDocker(
        f"Docker is running, but Docker Compose {'.'.join(map(str, _OLDEST_COMPOSE))} or newer is not installed."
    )


def projects(compose: Sequence[str]) -> set[str]:
    """Return the names of the projects that have containers, running or not."""
    listed = _output_of([*compose, "ls", "--all", "--format", "json"])
    return {each["Name"] for each in json.loads(listed or "[]") or ()}


@dataclass(frozen=True)
class Project:
    compose: Sequence[str]
    name: str

    @property
    def command(self) -> list[str]:
        return [*self.compose, "--project-name", self.name]

    def run(self, *arguments: str, folder: Path | None = None, variables: Mapping[str, str] | None = None) -> bool:
        """Run with Compose's own output showing, and return whether it succeeded."""
        environment = _environment(variables or {})
        return not subprocess.run([*self.command, *arguments], cwd=folder, env=environment).returncode

    def url(self, service: str, port: int) -> str:
        published = _output_of([*self.command, "port", service, str(port)]).partition("\n")[0]
        host, _, number = published.rpartition(":")
        if not number.isdecimal() or not int(number):
            raise AgenttrailError(f"The stack's {service} is not running. {self.logs_advice(service)}")
        return url_from_here(host.strip("[]"), int(number))

    def read(self, service: str, path: str) -> str:
        return _output_of([*self.command, "exec", "-T", service, "cat", path])

    def logs_advice(self, service: str = "") -> str:
        return f"`{' '.join([*self.command, 'logs', service]).strip()}` may say why."
