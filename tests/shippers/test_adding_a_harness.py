"""The guide to adding a harness is true: its folder, put in place with no other edit, works from end to end."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

import agenttrail_shippers
from agenttrail_shippers import harnesses, settings
from agenttrail_shippers.descriptor import Harness
from support.harnesses.logs import Log, stamp
from support.terminals.programs import Program
from support.world import COMMAND, eventually

GUIDE = (Path(__file__).parents[2] / "docs/adding-a-harness.md").read_text()
*MODULES, TEST = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)


def write_folder(parent):
    """Each block's first line names its file."""
    for module in MODULES:
        path = parent / module.partition("\n")[0].removeprefix("# ")
        path.parent.mkdir(exist_ok=True)
        path.write_text(module)


@pytest.fixture
def more_harnesses(tmp_path, monkeypatch):
    """A folder whose harnesses this process finds beside the real ones."""
    (folder := tmp_path / "more").mkdir()
    monkeypatch.setattr(harnesses, "__path__", [*harnesses.__path__, str(folder)])
    caches = (harnesses.all_harnesses, settings.settings_type)
    for cache in caches:
        cache.cache_clear()
    yield folder
    for cache in caches:
        cache.cache_clear()
    for name in [name for name in sys.modules if name.startswith(f"{harnesses.__name__}.acme")]:
        del sys.modules[name]


def test_its_logs_setting_hook_prompt_and_resume_command_all_work(world, page, tmp_path):
    package = shutil.copytree(agenttrail_shippers.__path__[0], tmp_path / "installed/agenttrail_shippers")
    write_folder(package / "harnesses")
    world.environ["PYTHONPATH"] = str(package.parent)
    world.data.mkdir()
    (world.data / "config.toml").write_text('[folders]\nacme = ["~/elsewhere"]')
    log = Log(world.home / "elsewhere/one.jsonl")
    log.write(id="a", session="one", cwd="/work/shop", time=stamp(1), role="user", text="Hello")
    log.write(id="b", time=stamp(2), role="tool", name="launch", text="make")
    log.write(id="c", time=stamp(3), role="assistant", text="Hi.")
    server = world.serve()

    hook = world.spawn([*COMMAND, "hook"], stdin=subprocess.PIPE)
    hook.communicate(json.dumps({"acme_event": "quit", "session": "one"}).encode())
    eventually(lambda: len(world.events()) == 6)
    assert [(row["harness"], row["route"], row["detail"]) for row in world.events()] == [
        ("acme", "log", "Session started"),
        ("acme", "log", "Hello"),
        ("acme", "log", "make"),
        ("acme", "log", "Hi."),
        ("acme", "log", "Turn finished"),
        ("acme", "hook", "Acme closed it"),
    ]

    program = Program(world).show("Deleting the build folder.\n(R)un it  (S)kip it")
    eventually(lambda: program.row(server)["state"] == "waiting")
    program.exit()

    page.goto(f"{server.url}/sessions/one?token={server.token}")
    expect(page.locator(".resume code")).to_have_text("cd /work/shop && acme --continue one")
    expect(page.locator(".transcript .tool-shell")).to_have_count(1)


def test_it_passes_the_guides_test(world, more_harnesses):
    write_folder(more_harnesses)
    exec(TEST, names := {})

    names["test_a_session_gives_its_whole_story"](world)


def test_a_source_in_a_single_module_works_once_it_has_a_descriptor(world, more_harnesses):
    descriptor = 'from agenttrail_shippers.descriptor import Harness\nHARNESS = Harness("acme", "Acme", logs=":Acme")'
    source = MODULES[1].replace("from agenttrail_shippers.harnesses.acme import HARNESS", descriptor)
    (more_harnesses / "acme.py").write_text(source)
    exec(TEST, names := {})

    names["test_a_session_gives_its_whole_story"](world)


def test_a_module_with_no_descriptor_is_named_and_stops_no_other(more_harnesses):
    (more_harnesses / "acme.py").write_text("")

    with pytest.warns(UserWarning, match="harnesses.acme has no HARNESS"):
        assert "codex" in [harness.name for harness in harnesses.all_harnesses()]


def test_the_guide_lists_every_field_of_a_descriptor():
    assert [name for name in Harness._fields if not re.search(rf"(?m)^\|[^|]*`{name}`", GUIDE)] == []
