"""Run agenttrail and its peers in scratch homes, with none of the caller's environment."""

import atexit
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import httpx2
import psutil

import usage

TIMEOUT_S = 60


def program(name: str) -> str:
    if not (found := shutil.which(name, path=os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))):
        raise SystemExit(f"`{name}` is not installed. `make bench` installs the `bench` extra.")
    return found


def wait_for(condition: Callable[[], object], what: str, timeout_s: float = TIMEOUT_S, pause: float = 0.02) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"Waited {timeout_s} s in vain for {what}.")
        time.sleep(pause)


@cache
def _root() -> str:
    root = tempfile.mkdtemp(prefix="agenttrail-bench-")
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    return root


def folder() -> Path:
    """Return an empty folder that lasts until the benchmark ends."""
    return Path(tempfile.mkdtemp(dir=_root()))


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mib: float


@dataclass(frozen=True)
class Server:
    process: psutil.Process
    address: str
    token: str
    api: httpx2.Client

    def get(self, path: str, **parameters: Any) -> Any:
        return self.api.get(path, params=parameters).raise_for_status().json()

    def cpu_s(self) -> float:
        """Count the children too, for a server that works in them."""
        return sum(sum(each.cpu_times()[:4]) for each in (self.process, *self.process.children(recursive=True)))


@dataclass(frozen=True)
class Tool:
    """agenttrail, with a home folder to read and a data folder to write."""

    home: Path = field(default_factory=folder)
    data: Path = field(default_factory=folder)
    settings: Mapping[str, str] = field(default_factory=dict)

    name = "agenttrail"
    serve = ("up", "--port", "0", "--grpc-port", "0", "--no-open")
    announcement = r"//(\S+)/\?token=(\S+)"
    api_root = "/api"

    def environment(self) -> dict[str, str]:
        return {"HOME": str(self.home), "AGENTTRAIL_HOME": str(self.data), **self.settings}

    def command(self, *arguments: str) -> list[str]:
        return [program(self.name), *arguments]

    def _output(self, command: Sequence[str]) -> str:
        done = subprocess.run(command, env=self.environment(), cwd=self.home, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{command} failed: {done.stderr[-500:]}")
        return done.stdout

    def output(self, *arguments: str) -> str:
        return self._output(self.command(*arguments))

    def sync(self) -> Usage:
        return Usage(*map(float, self._output([sys.executable, "-S", usage.__file__, *self.command("sync")]).split()))

    def stored_mb(self) -> float:
        return sum(path.stat().st_size for path in self.data.rglob("*") if path.is_file()) / 1e6

    @contextmanager
    def serving(self) -> Iterator[Server]:
        command = self.command(*self.serve)
        with subprocess.Popen(
            command, env=self.environment(), cwd=self.home, stdout=subprocess.PIPE, text=True, start_new_session=True
        ) as run:
            try:
                assert run.stdout
                if not (found := next(filter(None, (re.search(self.announcement, line) for line in run.stdout)), None)):
                    raise SystemExit(f"{self.name} did not start.")
                threading.Thread(target=run.stdout.read, daemon=True).start()  # A full pipe would stop it.
                address, token = found.groups()
                url, headers = f"http://{address}{self.api_root}", {"Authorization": f"Bearer {token}"} if token else {}
                with httpx2.Client(base_url=url, headers=headers, timeout=TIMEOUT_S, trust_env=False) as api:
                    yield Server(psutil.Process(run.pid), address, token, api)
            finally:
                run.terminate()


class Agentsview(Tool):
    name = "agentsview"
    serve = ("serve", "--no-browser", "--port", "0")
    announcement = r"listening at http://(\S+)()"
    api_root = "/api/v1"

    def environment(self) -> dict[str, str]:
        return {
            "HOME": str(self.home),
            "AGENTSVIEW_DATA_DIR": str(self.data),
            "AGENTSVIEW_TELEMETRY_ENABLED": "0",
            "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1",
            "AGENTSVIEW_NO_DAEMON": "1",
        }


# Without these, agentsview leaves some sessions out of its answers.
EVERY_SESSION = {"include_one_shot": "true", "include_automated": "true"}
