"""The configs that the stack's containers get."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import yaml

from agenttrail.config import DEFAULT_RETENTION_S
from agenttrail_cli.stack.configs import render
from agenttrail_cli.stack.files import ROOT
from support.tools import tool


def loki_config(retention_s: float = DEFAULT_RETENTION_S) -> dict[str, Any]:
    return yaml.safe_load(render("loki.yaml", retention_s))


def tempo_config(retention_s: float = DEFAULT_RETENTION_S) -> dict[str, Any]:
    return yaml.safe_load(render("tempo.yaml", retention_s))


def compose_config(folder: Path = ROOT, **variables: str) -> dict[str, Any]:
    """Return the compose file as Compose itself reads it. A checkout's own .env and overrides are left out."""
    only_ours = ["--file", "docker-compose.yml", "--env-file", os.devnull] if folder == ROOT else []
    command = [tool("docker-compose"), *only_ours, "config", "--format", "json"]
    environment = {"HOME": os.devnull, "PATH": os.environ["PATH"]} | variables
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
