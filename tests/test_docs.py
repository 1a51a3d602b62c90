"""The manual names all that users can rely on, its examples work, and its links lead somewhere."""

import os
import re
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
import typer

from agenttrail.events import LANE_OF
from agenttrail.otlp import attributes
from agenttrail.settings import Endpoint, Price
from agenttrail_cli.commands import app
from agenttrail_collector.sessions.rows import SessionRow
from agenttrail_shippers.harnesses import all_harnesses
from agenttrail_shippers.settings import load_settings, settings_type

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
# Folders that tools write, and the demo, whose simulated agents edit a made-up manual.
NOT_SEARCHED = re.compile(r"\.(?!ci$|github$).*|__pycache__|node_modules|dist|demo")
COMMANDS = typer.main.get_command(app).commands
SETTINGS = settings_type()
NAMES = {
    "operating.md#commands": [
        *COMMANDS,
        *(flag for each in COMMANDS.values() for one in each.params for flag in one.opts if "--" in flag),
    ],
    "operating.md#settings": [
        name
        for model in (SETTINGS, SETTINGS.model_fields["agent_events"].annotation, Price)
        for name in model.model_fields
        if name != "home"
    ],
    "agents.md#logs": list(SETTINGS.model_fields["folders"].annotation.model_fields),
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


def links():
    """Yield each relative link in a page, and each mention of a page in any file, with the folder it starts from."""
    for folder, subfolders, names in os.walk(ROOT):
        subfolders[:] = [name for name in subfolders if not NOT_SEARCHED.fullmatch(name)]
        for file in (Path(folder, name) for name in names):
            text = file.read_text(errors="replace")
            for link in re.findall(r"(?<![\w/])docs/[\w-]+\.md(?:#[\w-]+)?", text):
                yield file, ROOT, link
            if file.suffix == ".md":
                for link in re.findall(r"\]\((?!\w+:)([^)]+)\)", re.sub(r"(?s)```.*?```", "", text)):
                    yield file, file.parent, link


def leads_somewhere(file, start, link):
    path, _, anchor = link.partition("#")
    target = start / path if path else file
    return target.exists() and (not anchor or anchor in sections(target))


def test_no_link_or_mention_of_a_page_is_broken():
    found = list(links())

    assert {".md", ".py", ".yml", ".service"} <= {file.suffix for file, _, _ in found}
    assert [f"{file}: {link}" for file, start, link in found if not leads_somewhere(file, start, link)] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/([\w-]+\.md)\)", sections(ROOT / "README.md")["documentation"])

    assert sorted(listed) == sorted(page.name for page in DOCS.glob("*.md"))


def test_the_readme_names_every_harness():
    opening = " ".join((ROOT / "README.md").read_text().partition("\n## ")[0].split())
    titles = [harness.title for harness in all_harnesses() if harness.command]

    assert [title for title in titles if not re.search(rf"\b{re.escape(title)}\b", opening)] == []


def test_the_tables_of_harnesses_are_what_their_descriptors_give():
    page = (DOCS / "agents.md").read_text()
    with_tables = runpy.run_path(DOCS / "harness_tables.py")["with_tables"]

    assert with_tables(page) == page, "Run: make docs"
    assert with_tables(page.replace("| Codex | 0.29.0", "| Codex | 0.28.0")) == page
    for harness in all_harnesses():
        assert not harness.command or f"| {harness.title} | {harness.coverage.checked_against[0]}" in page


def test_the_architecture_page_names_files_that_exist():
    page = sections(DOCS / "architecture.md")
    folders = dict(re.findall(r"(?m)^\| (\w+) \| `(.+?)` \|", page["parts-and-layers"]))
    rows = re.findall(r"(?m)\| (\w+) \| (`.+`) \|$", page["where-a-change-belongs"] + page["one-of-each-mechanism"])
    paths = [ROOT / folders[part] / path for part, cell in rows for path in re.findall(r"`(.+?)`", cell)]

    assert {part for part, _ in rows} == set(folders)
    assert [path for path in paths if not path.exists()] == []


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
