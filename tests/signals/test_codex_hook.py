"""Codex's permission hook: what `setup` writes, and the states that follow from its payloads."""

import json

import pytest

from agenttrail_cli.setup import setup
from agenttrail_shippers.installer.checks import hook_lines, setup_problems
from agenttrail_shippers.settings import load_settings
from support.harnesses.installed import install, script, set_up_as_the_first_release_did
from support.harnesses.logs import START, Codex, uuid7
from support.harnesses.signals import Hooks, Telemetry, in_every_order

THEIRS = '{\n\t"hooks": {"PermissionRequest": [{"hooks": [{"type": "command", "command": "say"}]}]}\n}'
THREAD = uuid7(0)


def run(undo=False):
    assert setup(load_settings(), ["codex"], undo, dry_run=False, yes=True)


def installed(home):
    return [
        group["hooks"][0]
        for group in json.loads((home / ".codex/hooks.json").read_text())["hooks"]["PermissionRequest"]
    ]


def test_the_hook_follows_the_users_own_is_not_trusted_for_them_and_undo_restores_every_byte(world, home, capsys):
    (home / ".codex").mkdir()
    (config := home / ".codex/config.toml").write_text("")
    (path := home / ".codex/hooks.json").write_text(THEIRS)
    set_up_as_the_first_release_did(world, "codex", script(home / "agenttrail", ""))
    run()
    after, told, (theirs, ours) = path.read_text(), capsys.readouterr().out, installed(home)
    run()

    assert (theirs["command"], ours["async"], " hook codex " in ours["command"]) == ("say", True, True)
    assert ("Codex will ask" in told, "agt_" in after, "trust" in config.read_text()) == (True, False, False)
    assert (path.read_text(), capsys.readouterr().out.count("needs no change")) == (after, 2)
    run(undo=True)
    assert (path.read_text(), config.read_text(), [*hook_lines(world.data)]) == (THEIRS, "", [])


def test_a_release_that_skips_background_hooks_gets_one_in_the_foreground(world, home, programs):
    run()
    install(programs, "codex", "0.147.0")
    [problem] = setup_problems(world.data)
    run()

    assert "too old for hooks that run in the background" in problem
    assert ("async" in installed(home)[0], setup_problems(world.data)) == (False, [])
    install(programs, "codex", "0.148.0")
    run()
    assert [each["async"] for each in installed(home)] == [True]


@pytest.mark.parametrize(
    ("place", "noted", "remark"),
    [
        ("0:0", 'trusted_hash = "sha256:1"', "It is not trusted yet"),
        ("1:0", 'trusted_hash = "sha256:1"', None),
        ("1:0", 'trusted_hash = "sha256:1"\nenabled = false', "It is switched off"),
    ],
)
def test_doctor_says_whether_codex_will_run_it(world, home, place, noted, remark):
    (home / ".codex").mkdir()
    (path := home / ".codex/hooks.json").write_text(THEIRS)
    run()
    (home / ".codex/config.toml").write_text(f'[hooks.state."{path}:permission_request:{place}"]\n{noted}')
    first, *remarks = hook_lines(world.data)

    assert first == f"Hooks for Codex: {path}"
    assert [remark in each for each in remarks] == ([True] if remark else [])


def turn(home, policy="on-request", reviewer="user"):
    settings = {"approval_policy": policy, "approvals_reviewer": reviewer}
    return Codex(home).begin(1, "Go").line(1, "turn_context", settings)


def asking(path, at, command="make", tool="Bash", **fields):
    given = {"tool_name": tool, "tool_input": {"command": command}, "transcript_path": path and str(path)}
    return Hooks("codex", THREAD).fire(at, "PermissionRequest", **given, **fields)


def approval(at, call_id):
    values = {"conversation.id": THREAD, "call_id": call_id, "tool_name": "exec_command"}
    return Telemetry("codex_cli_rs").log(at, "codex.tool_decision", values, decision="approved", source="User")


def state(world, *signals, session=THREAD):
    world.now = START + 100
    for each in signals:
        each.send(world)
    world.sync()
    return world.session(session, "state", "state_reason")


@pytest.mark.parametrize(
    ("policy", "reviewer", "expected"),
    [
        ("on-request", "user", "waiting"),
        ("on-request", "auto_review", "working"),
        ({"granular": {}}, "guardian_subagent", "working"),
        ("untrusted", "auto_review", "waiting"),
    ],
)
def test_an_automatic_review_is_no_wait_however_long_the_turn_and_late_the_delivery(world, policy, reviewer, expected):
    log = turn(world.home, policy, reviewer).call(2, "big", "view").output(3, "big", "x " * 2**19)
    log.call(10, "call", "exec_command", cmd="make")
    later = {"approval_policy": "on-request", "approvals_reviewer": "user" if reviewer != "user" else "auto_review"}
    log.event(20, "thread_settings_applied", thread_settings=later)

    assert state(world, asking(log.path, 10.2))[0] == expected


def test_it_finds_its_call_among_several_and_the_approval_ends_the_wait(world):
    log = turn(world.home).call(10, "first", "exec_command", cmd="ls").call(10, "second", "exec_command", cmd="make")

    assert state(world, asking(log.path, 10.2)) == ("waiting", "Approve exec_command: make")
    assert state(world, approval(15, "first"))[0] == "waiting"
    assert state(world, approval(16, "second")) == ("working", "exec_command: make")


def test_each_request_of_a_script_ends_with_its_approval_or_the_scripts_result(world):
    log = turn(world.home).script(10, "script", "make", "make install")

    assert state(world, asking(log.path, 10.2)) == ("waiting", "Approve Bash: make")
    assert state(world, approval(15, "exec-1"))[0] == "working"
    assert state(world, asking(log.path, 20, "make install")) == ("waiting", "Approve Bash: make install")
    log.output(30, "script", "Done")
    assert state(world)[0] == "working"


def test_a_script_that_asks_for_several_at_once_still_waits_after_the_first_answer(world):
    source = 'await Promise.all([tools.exec_command({cmd: "make"}), tools.exec_command({cmd: "ls"})])'
    log = turn(world.home).response(10, "custom_tool_call", call_id="script", name="exec", input=source)

    assert state(world, asking(log.path, 10.2), asking(log.path, 10.3, "ls"), approval(15, "exec-1"))[0] == "waiting"


@pytest.mark.parametrize("has_result", [False, True])
def test_a_hook_that_starts_after_the_answer_leaves_no_wait(world, has_result):
    log = turn(world.home).call(10, "call", "exec_command", cmd="make")
    if has_result:
        log.output(10.2, "call", "Done")

    assert state(world, approval(10.1, "call"), asking(log.path, 10.3))[0] == "working"


def test_with_no_rollout_it_waits_and_a_patch_is_named_by_its_files(world):
    patch = "*** Begin Patch\n*** Add File: a.py\n+x\n*** Add File: b.py\n+y\n*** End Patch"
    hook = asking(None, 10, patch, "apply_patch", agent_id="child")

    assert state(world, hook, session="child") == ("waiting", "Approve apply_patch: a.py; b.py")
    assert world.session("child", "parent_session_id") == (THREAD,)


@pytest.mark.soak
def test_the_routes_agree_in_every_order(new_world, tmp_path):
    def write_log(home):
        return turn(home).call(10, "call", "exec_command", cmd="make").output(20, "call", "Done")

    world = in_every_order(new_world, write_log, asking(write_log(tmp_path).path, 10.2), approval(15, "call"))

    assert [(row["kind"], row["call_id"]) for row in world.events() if row["call_id"]] == [
        (kind, "call") for kind in ("tool_call", "permission_request", "permission_decision", "tool_result")
    ]


def test_the_variables_of_codexs_shared_daemon_do_not_name_a_session(world, monkeypatch):
    monkeypatch.setenv("AGENTTRAIL_AGENT", "of-another-terminal")
    state(world, asking(None, 10))

    assert world.session(THREAD, "agent") == ("shop",)


def test_a_thread_in_a_terminal_has_no_session_before_its_first_prompt(world):
    thread = {"conversation.id": THREAD, "originator": "codex-tui"}
    opened = Telemetry("codex_cli_rs").log(0, "codex.conversation_starts", thread)
    opened.send(world)
    assert world.sessions() == {}

    opened.log(5, "codex.user_prompt", thread, prompt="Hello").log(9, "codex.user_prompt", thread).send(world)
    assert [event["kind"] for event in world.events()] == ["session_start", "prompt", "prompt"]
