"""The plugin for OpenCode and Kilo: what `setup` writes, and the states that follow from what the plugin hears."""

import json
import subprocess
import sys

import pytest

from agenttrail_cli.setup import setup
from agenttrail_shippers.installer.checks import hook_lines, setup_problems
from agenttrail_shippers.settings import load_settings
from support.harnesses.installed import script
from support.harnesses.logs import START
from support.harnesses.signals import Hooks, deliver_hooks
from support.terminals.terminal import need
from support.world import eventually

PLUGIN = ".config/opencode/plugins/agenttrail.js"
REQUEST = {"id": "per_1", "call_id": "call", "permission": "bash", "asked_at": (START + 2) * 1000}


def run(*names, undo=False):
    return setup(load_settings(), names, undo, dry_run=False, yes=True)


@pytest.mark.parametrize("harness", ["opencode", "kilo"])
@pytest.mark.parametrize("has_plugins", [False, True])
def test_it_is_found_added_once_and_taken_out_without_a_trace(world, home, monkeypatch, capsys, harness, has_plugins):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "xdg"))
    folder = home / "xdg" / harness
    (folder / "plugins" if has_plugins else folder).mkdir(parents=True)
    before = [*folder.rglob("*")]
    assert run()
    written, shown = (path := folder / "plugins/agenttrail.js").read_text(), capsys.readouterr().out
    assert run(harness)

    assert (f" hook {harness} " in written, "agt_" in written, "+export const" in shown) == (True, False, True)
    assert "needs no change" in capsys.readouterr().out
    assert any(line.endswith(f": {path}") for line in hook_lines(world.data))
    assert run(undo=True)
    assert [*folder.rglob("*")] == before


@pytest.mark.parametrize("has_package", [False, True])
def test_where_npm_was_out_of_reach_it_is_added_only_if_it_is_named(home, capsys, has_package):
    (folder := home / ".config/opencode").mkdir(parents=True)
    (folder / ".gitignore").write_text("node_modules")
    if has_package:
        (folder / "node_modules").mkdir()

    assert (run(), (home / PLUGIN).exists()) == (True, has_package)
    assert ("`agenttrail setup opencode` adds it" in capsys.readouterr().out) != has_package
    assert (run("opencode"), run(), (home / PLUGIN).exists()) == (True, True, True)
    assert "left out" not in capsys.readouterr().out
    assert (run(undo=True), (home / PLUGIN).exists()) == (True, False)


def test_a_file_of_the_users_with_that_name_stays(home, capsys):
    (path := home / PLUGIN).parent.mkdir(parents=True)
    path.write_text("export const Mine = 1")

    assert (run("opencode"), run("opencode", undo=True), path.read_text()) == (False, True, "export const Mine = 1")
    assert "not written by `setup`" in capsys.readouterr().err


def test_doctor_tells_of_a_moved_program_and_of_the_wait_for_npm_and_undo_needs_no_record(world, home, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(program := script(home / 'it\'s "here"/agenttrail', ""))])
    run("opencode")
    assert (setup_problems(world.data), "npm" in [*hook_lines(world.data)][1]) == ([], True)
    program.unlink()
    (home / ".config/opencode/node_modules").mkdir()

    assert [f"{program}, which is no longer there" in each for each in setup_problems(world.data)] == [True]
    assert [*hook_lines(world.data)] == [f"Hooks for OpenCode: {home / PLUGIN}"]
    (world.data / "setup.json").unlink()
    run("opencode", undo=True)
    assert not (home / PLUGIN).exists()


@pytest.mark.parametrize("harness", ["opencode", "kilo"])
def test_its_payloads_alone_give_each_state(world, harness):
    def after(at, name, **fields):
        world.now = START + at
        Hooks(harness, "ses_1").fire(at, name, **fields).send(world)
        return world.session("ses_1", "state", "state_reason")

    def retry(at, attempt):
        return after(at, "retry", attempt=attempt, message="Rate limited", next=(START + at + 40) * 1000)

    assert after(1, "busy")[0] == "working"
    assert after(2, "permission.asked", **REQUEST, subject="make") == ("waiting", "Approve bash: make")
    assert after(5, "permission.replied", **REQUEST, reply="once")[0] == "working"
    assert after(6, "question.asked", id="que_1", questions=["A?", "B\nor C?"]) == ("waiting", "Asks: A? B or C?")
    assert after(7, "question.rejected", id="que_1")[0] == "working"
    assert retry(10, 1)[1].startswith("Retrying after: Rate limited. Next attempt (1) after 40 s")
    assert (retry(50, 2)[0], retry(90, 3)[0]) == ("working", "stalled")
    assert after(95, "idle", error="APIError", message="Rate limited") == ("failed", "Rate limited")
    assert (after(96, "busy")[0], after(97, "idle", error="MessageAbortedError")[0]) == ("working", "idle")
    assert world.session("ses_1", "harness") == (harness,)


@pytest.mark.soak
def test_the_script_passes_on_what_matters_whatever_else_it_hears(world, home):
    need("node")
    run("opencode")
    (module := home / "plugin.mjs").write_text((home / PLUGIN).read_text())
    asked = {"id": "per_1", "permission": "edit", "metadata": {"filepath": "a.py", "diff": "x" * 10**6}}
    heard = [
        ("session.created", {"info": {"id": "child", "parentID": "root"}}),
        *[("session.status", {"status": {"type": "busy"}})] * 3,
        ("session.status", {}),
        ("message.part.updated", {"part": {}}),
        ("permission.asked", asked | {"tool": {"callID": "call"}}),
        ("permission.replied", {"requestID": "per_1", "reply": "reject"}),
        ("session.error", {"error": {"name": "APIError", "data": {"message": "No credit"}}}),
        *[("session.status", {"status": {"type": "idle"}})] * 2,
    ]
    events = [{"type": kind, "properties": said | {"sessionID": "child"}} for kind, said in heard]
    source = f"""const plugin = await (await import({json.dumps(str(module))})).Agenttrail({{directory: "/work"}});
        for (const event of [null, ...{json.dumps(events)}]) await plugin.event({{event}});"""
    done = subprocess.run(["node", "--input-type=module"], input=source, text=True, capture_output=True, check=True)
    eventually(lambda: len([*world.data.glob("hooks/*.hook")]) >= 4)
    deliver_hooks(world)

    assert done.stdout + done.stderr == ""
    assert sorted((row["kind"], row["status"], row["call_id"], row["detail"]) for row in world.events()) == [
        ("permission_decision", "denied", "call", "Denied"),
        ("permission_request", "pending", "call", "a.py"),
        ("prompt", "ok", None, "(text not sent)"),
        ("turn_end", "error", None, "No credit"),
    ]
    assert world.session("child", "parent_session_id", "project") == ("root", "/work")
