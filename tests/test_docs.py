"""The manual names all that users can rely on, and its examples work."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import typer

from agenttrail.events import LANE_OF
from agenttrail.otlp import attributes
from agenttrail.settings import AgentEventsColumns, Endpoint, Folders, Price, Settings, load_settings
from agenttrail_cli.commands import app
from agenttrail_collector.queries.rows import SessionRow

DOCS = Path(__file__).parent.parent / "docs"
COMMANDS = typer.main.get_command(app).commands
NAMES = {
    "commands.md": [
        *COMMANDS,
        *(flag for each in COMMANDS.values() for one in each.params for flag in one.opts if "--" in flag),
    ],
    "configuration.md": [
        name
        for model in (Settings, Endpoint, Folders, AgentEventsColumns, Price)
        for name in model.model_fields
        if name != "home"
    ],
    "events.md": [
        *LANE_OF,
        *attributes.SESSION_ATTRIBUTES.values(),
        *attributes.TOKEN_ATTRIBUTES,
        *(key for key, _ in attributes.EVENT_ATTRIBUTES.values()),
    ],
    "api.md": list(SessionRow.__annotations__),
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("page", NAMES)
def test_every_public_name_is_in_the_manual(page):
    text = (DOCS / page).read_text()

    assert [name for name in NAMES[page] if not re.search(rf"(?m)(?:^|[`\[]){re.escape(name)}\b", text)] == []


def test_the_config_examples_load(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTTRAIL_HOME", str(tmp_path))
    (tmp_path / "config.toml").write_text("\n".join(blocks("configuration.md", "toml")))

    assert load_settings().prices["house-model"].output == 4


@pytest.mark.skipif(not shutil.which("curl") and "CI" not in os.environ, reason="curl is not on PATH")
def test_the_example_of_sending_an_event_works(world):
    server = world.serve("collect")
    script = world.run("env", "--export").stdout + blocks("events.md", "sh")[0]
    subprocess.run(["sh", "-ec", script], check=True, capture_output=True)

    assert [(row["session_id"], row["title"]) for row in server.items("sessions")] == [("run-1", "Summarise the inbox")]
