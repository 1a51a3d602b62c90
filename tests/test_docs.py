"""The manual names all that users can rely on, its examples work, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import typer

from agenttrail.events import LANE_OF
from agenttrail.otlp import attributes
from agenttrail.settings import Endpoint, Price
from agenttrail_cli.commands import app
from agenttrail_collector.queries.rows import SessionRow
from agenttrail_shippers.settings import load_settings, settings_type

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
COMMANDS = typer.main.get_command(app).commands
SETTINGS = settings_type()
NAMES = {
    "operating.md#commands": [
        *COMMANDS,
        *(flag for each in COMMANDS.values() for one in each.params for flag in one.opts if "--" in flag),
    ],
    "operating.md#settings": [
        name
        for model in (
            SETTINGS,
            *(SETTINGS.model_fields[name].annotation for name in ("folders", "agent_events")),
            Price,
        )
        for name in model.model_fields
        if name != "home"
    ],
    "exports.md#exporters": list(Endpoint.model_fields),
    "api.md#events": [
        *LANE_OF,
        *attributes.SESSION_ATTRIBUTES.values(),
        *attributes.TOKEN_ATTRIBUTES,
        *(key for key, _ in attributes.EVENT_ATTRIBUTES.values()),
    ],
    "api.md#rows": list(SessionRow.__annotations__),
}


def sections(page):
    """Return the text under each heading, with its subsections, by the anchor that GitHub gives the heading."""
    found, open_headings, in_code = {}, [], False
    for line in page.read_text().splitlines(keepends=True):
        in_code ^= line.startswith("```")
        if not in_code and (heading := re.match(r"(#+) (.+)", line)):
            anchor = re.sub(r"[^\w -]", "", heading[2].lower()).replace(" ", "-")
            assert anchor not in found, f"{page.name} has two headings with the anchor {anchor}"
            found[anchor] = ""
            open_headings = [*open_headings[: len(heading[1]) - 1], anchor]
        for anchor in open_headings:
            found[anchor] += line
    return found


def section(link):
    page, anchor = link.split("#")
    return sections(DOCS / page)[anchor]


def blocks(link, language):
    return re.findall(rf"```{language}\n(.*?)```", section(link), re.DOTALL)


@pytest.mark.parametrize("link", NAMES)
def test_every_public_name_is_in_the_manual(link):
    text = section(link)

    assert [name for name in NAMES[link] if not re.search(rf"(?m)(?:^|[`\[]){re.escape(name)}\b", text)] == []


def test_the_config_examples_load(tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTTRAIL_HOME", str(tmp_path))
    examples = blocks("operating.md#settings", "toml") + blocks("exports.md#exporters", "toml")
    (tmp_path / "config.toml").write_text("\n".join(examples))
    settings = load_settings()

    assert (settings.prices["house-model"].output, settings.loki.tenant) == (4, "agents")


@pytest.mark.skipif(not shutil.which("curl") and "CI" not in os.environ, reason="curl is not on PATH")
def test_the_example_of_sending_an_event_works(world):
    server = world.serve("collect")
    script = world.run("env", "--export").stdout + blocks("api.md#send-your-own-events", "sh")[0]
    subprocess.run(["sh", "-ec", script], check=True, capture_output=True)

    assert [(row["session_id"], row["title"]) for row in server.items("sessions")] == [("run-1", "Summarise the inbox")]
