"""`setup` writes only what the oldest release in use takes safely, and its hooks outlast the program."""

import itertools
import json
import os
import subprocess
import sys
import time

import psutil
import pytest

from agenttrail_cli.setup import setup
from agenttrail_shippers.settings import load_settings
from support.harnesses.installed import NEWEST, PATHS, install, script, set_up_as_the_first_release_did
from support.harnesses.logs import DAY, Claude, Codex, Log
from support.world import PATIENCE_S, USUAL_PORT, eventually

SAFEST = {"PreToolUse", "PostToolUse", "Notification", "Stop"}
IN_2_0_0 = SAFEST | {"SubagentStop", "UserPromptSubmit", "SessionStart", "SessionEnd"}
IN_2_0_76 = IN_2_0_0 | {"SubagentStart", "PostToolUseFailure"}
ALL = IN_2_0_76 | {"PostCompact", "StopFailure"}
THEIRS = {
    "permissions": {"deny": ["Read(./.env)"]},
    "env": {"EDITOR": "vi"},
    "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done; agenttrail hook claude-code"}]}]},
}


def run(*names, undo=False):
    assert setup(load_settings(), names, undo, dry_run=False, yes=True)


def claude_gets(home):
    """Run `setup`, and return the hooks that Claude Code then has, and whether it has telemetry."""
    run("claude-code")
    content = (home / PATHS["claude-code"]).read_text()
    return set(json.loads(content)["hooks"]), "OTEL_" in content or "agt_send_" in content


def has_telemetry(home, harness):
    run(harness)
    return (home / PATHS[harness]).exists() and "agt_send_" in (home / PATHS[harness]).read_text()


def saved(home, harness, content):
    (path := home / PATHS[harness]).parent.mkdir(exist_ok=True)
    path.write_text(content)
    return path


@pytest.mark.parametrize(
    ("version", "hooks", "telemetry"),
    [
        ("1.0.38", SAFEST, False),
        ("2.0.0", IN_2_0_0, False),
        ("2.0.76", IN_2_0_76, False),
        ("2.1.9", IN_2_0_76, False),
        ("2.1.76", IN_2_0_76 | {"PostCompact"}, False),
        ("2.1.126", ALL, False),
        ("2.1.128", ALL, True),
        ("3.0.0", ALL, True),
    ],
)
def test_claude_code_gets_what_its_release_takes(home, programs, version, hooks, telemetry):
    install(programs, "claude-code", version)

    assert claude_gets(home) == (hooks, telemetry)


@pytest.mark.parametrize(
    ("harness", "version", "telemetry"),
    [
        ("codex", "0.77.0", False),
        ("codex", "0.129.0", True),
        ("gemini-cli", "0.22.4", False),
        ("gemini-cli", "0.65.0-nightly.20261001", False),
        ("gemini-cli", "0.65.0", True),
    ],
)
def test_the_others_get_telemetry_only_from_the_release_that_takes_it(home, programs, harness, version, telemetry):
    install(programs, harness, version)

    assert has_telemetry(home, harness) == telemetry


def test_the_oldest_copy_on_path_decides_and_is_named(home, world, monkeypatch, capsys):
    old = install(world.root / "later", "claude-code", "2.0.76")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{old.parent}")

    assert claude_gets(home) == (IN_2_0_76, False)
    shown = capsys.readouterr().out
    assert ("PostCompact, StopFailure, telemetry" in shown, f"Claude Code 2.0.76 ({old})" in shown) == (True, True)


@pytest.mark.parametrize(
    "source",
    ["echo 2.1.358; exit 1", "echo Please sign in", "echo Needs node 22.1.0", "kill -9 $$", r"printf '\377'", None],
)
def test_an_unknown_release_gets_the_safest_set(home, programs, source):
    if source:
        script(programs / "claude", source)
        Claude(home).user(0, "Go", version="2.1.358")  # Another copy may have written it.
    else:
        (programs / "claude").unlink()

    assert claude_gets(home) == (SAFEST, False)


def test_a_copy_that_hangs_is_ended_with_its_children(home, programs, monkeypatch):
    child = home / "child"
    script(programs / "claude", f"sleep 600 & echo $! > {child}.new; mv {child}.new {child}; wait")
    ticks = itertools.count(1000, 1000)
    with monkeypatch.context() as patch:  # The clock stands still until the child runs, and then jumps ahead.
        patch.setattr(time, "monotonic", lambda: next(ticks) if child.exists() else 0)
        outcome = claude_gets(home)

    def is_gone():
        try:
            return psutil.Process(int(child.read_text())).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert outcome == (SAFEST, False)
    eventually(is_gone)


def test_a_copy_is_asked_where_nothing_configures_it_and_one_in_the_current_folder_is_not_run(
    home, programs, monkeypatch
):
    script(
        programs / "claude", f'{{ echo "$@"; ls -A . "$CLAUDE_CONFIG_DIR/" | grep -v :; }} > {home}/seen; echo 2.1.358'
    )
    script(home / "tools/claude", f"touch {home}/planted")
    saved(home, "claude-code", "{}")
    monkeypatch.chdir(home)
    monkeypatch.setenv("PATH", "tools", prepend=os.pathsep)

    assert claude_gets(home) == (ALL, True)
    assert ((home / "seen").read_text().split(), (home / "planted").exists()) == (["--version"], False)


def test_a_copy_from_npm_is_known_even_if_it_cannot_start(home, programs):
    program = script(home / "lib/node_modules/@anthropic-ai/claude-code/bin/claude.exe", "exit 1")
    (program.parents[1] / "package.json").write_text('{"version": "2.0.76"}')
    (programs / "claude").unlink()
    (programs / "claude").symlink_to(program)

    assert claude_gets(home) == (IN_2_0_76, False)


@pytest.mark.parametrize(
    ("records", "modified_days_ago", "hooks"),
    [
        ([(0, "2.0.76")], 0, IN_2_0_76),
        ([(0, "2.1.358"), (1, "2.0.76")], 0, IN_2_0_76),
        ([(0, "2.0.76"), (1, "2.1.358")], 0, IN_2_0_76),
        ([(-40 * DAY, "2.0.76"), (1, "2.1.358")], 0, ALL),
        ([(-40 * DAY, "2.0.76")], 40, ALL),
    ],
    ids=["an editor's copy", "resumed by it", "begun by it", "begun long ago", "an old log"],
)
def test_a_release_in_a_recent_log_counts(home, records, modified_days_ago, hooks):
    log = Claude(home).write(type="queue-operation", content={"version": "1.0.0"})
    for at, version in records:
        log.user(at, "Long. " * 50_000, version=version, toolUseResult={"version": "0.1.0"})
    log.raw(b'{"version": "1.0.1", "half wri')
    os.utime(log.path, (time.time() - modified_days_ago * DAY,) * 2)

    assert claude_gets(home) == (hooks, hooks == ALL)


def test_the_logs_of_the_others_count_too(home):
    Codex(home, cli_version="0.77.0")
    Log(home / ".gemini/tmp/shop/chats/session-2026-01-02T03-04-0123abcd.json").write(messages=[])

    assert [has_telemetry(home, harness) for harness in ("codex", "gemini-cli")] == [False, False]


@pytest.mark.parametrize("record", ["kept", "lost", "stale"])
def test_what_the_first_release_wrote_is_mended_and_can_still_be_undone(world, home, programs, record):
    path = saved(home, "claude-code", json.dumps(THEIRS))
    set_up_as_the_first_release_did(world, "claude-code", "'/my tools/agenttrail'")
    if record == "lost":
        (world.data / "setup.json").unlink()
    elif record == "stale":  # Another data folder's `setup` has run since.
        path.write_text(path.read_text().replace("agt_send_0123", "agt_send_4567"))
        (world.data / "setup.json").write_text((world.data / "setup.json").read_text().replace("StopFailure", "Stop"))
    install(programs, "claude-code", "2.0.76")

    assert claude_gets(home) == (IN_2_0_76, False)
    assert "my tools" not in path.read_text()
    run("claude-code", undo=True)
    assert json.loads(path.read_text()) == THEIRS


@pytest.mark.parametrize("harness", PATHS)
def test_undo_alone_removes_what_the_first_release_wrote_and_runs_no_agent(world, home, programs, harness):
    path = saved(home, harness, before := 'model = "x"\n' if harness == "codex" else json.dumps(THEIRS))
    set_up_as_the_first_release_did(world, harness, f"AGENTTRAIL_HOME=/data {sys.executable} -P -m agenttrail_cli")
    for program in programs.iterdir():
        script(program, f"touch {home}/ran")
    run(harness, undo=True)

    assert (path.read_text(), (home / "ran").exists()) == (before, False)


@pytest.mark.parametrize("harness", PATHS)
def test_a_downgrade_takes_telemetry_out_and_an_upgrade_brings_it_back(home, programs, harness):
    seen = []
    for version in (NEWEST[harness], "0.20.0", NEWEST[harness]):
        install(programs, harness, version)
        seen.append(has_telemetry(home, harness))
    run(harness, undo=True)

    assert (seen, (home / PATHS[harness]).exists()) == ([True, False, True], False)


def test_of_telemetry_that_the_user_pointed_elsewhere_only_our_token_goes(home, programs):
    run("claude-code")
    path = home / PATHS["claude-code"]
    path.write_text(path.read_text().replace(f"127.0.0.1:{USUAL_PORT}", "otel.example.com"))
    theirs = json.loads(path.read_text())["env"]
    install(programs, "claude-code", "2.0.76")
    run("claude-code")

    del theirs["OTEL_EXPORTER_OTLP_HEADERS"]
    assert json.loads(path.read_text())["env"] == theirs


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize("harness", ["claude-code", "gemini-cli"])
@pytest.mark.parametrize("fate", [None, "echo Broken; echo Traceback >&2; exit 2"], ids=["removed", "broken"])
def test_without_the_program_a_hook_reads_its_payload_in_silence_and_succeeds(home, monkeypatch, harness, shell, fate):
    program = home / "it's here/agenttrail"
    monkeypatch.setattr(sys, "argv", [str(program)])
    run(harness)
    if fate:
        script(program, fate)
    hooks = json.loads((home / PATHS[harness]).read_text())["hooks"]
    (command,) = {hook["command"] for groups in hooks.values() for group in groups for hook in group["hooks"]}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([shell, "-c", command], **pipes) as process:
        process.stdin.write(b" " * 2**20)  # It raises if the pipe is closed early.

        assert (*process.communicate(timeout=PATIENCE_S), process.returncode) == (b"", b"", 0)
    run(harness, undo=True)
    assert not (home / PATHS[harness]).exists()
