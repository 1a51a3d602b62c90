"""Settings that an earlier `setup` left harmful are noticed, and `setup` mends whatever is noticed."""

import socket
import sys
import threading

import pytest

from agenttrail.sending.address import announce
from agenttrail_cli.setup import setup
from agenttrail_shippers.installer import checks
from agenttrail_shippers.installer.checks import keep_checking_setup, setup_problems
from agenttrail_shippers.settings import load_settings
from support.harnesses.installed import PATHS, install, script, set_up_as_the_first_release_did
from support.harnesses.logs import Claude
from support.world import USUAL_PORT, eventually


def run(*names):
    assert setup(load_settings(), names, undo=False, dry_run=False, yes=True)


def assert_says(problems, *phrases):
    assert len(problems) == len(phrases), problems
    assert [phrase for phrase, problem in zip(phrases, problems, strict=True) if phrase not in problem] == [], problems


@pytest.mark.parametrize(
    ("harness", "version", "phrases"),
    [
        ("claude-code", "2.1.358", ["moved or removed", "PermissionRequest"]),
        ("claude-code", "2.1.76", ["moved or removed", "PermissionRequest", "hooks StopFailure:", "every command"]),
        ("gemini-cli", "0.72.0", ["moved or removed"]),
        ("gemini-cli", "0.22.4", ["moved or removed", "refuse to start"]),
        ("codex", "0.177.4", []),
        ("codex", "0.77.0", ["API key"]),
    ],
)
def test_each_harm_of_the_first_release_is_named_until_it_is_mended(world, home, programs, harness, version, phrases):
    (path := home / PATHS[harness]).parent.mkdir()
    path.write_text("" if harness == "codex" else "{}")
    set_up_as_the_first_release_did(world, harness, script(home / "agenttrail", ""))
    install(programs, harness, version)

    assert_says(setup_problems(world.data), *phrases)
    run(harness)
    assert setup_problems(world.data) == []


def test_a_downgrade_is_noticed_in_a_folder_that_a_variable_moved(world, home, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "work"))
    run("claude-code")
    monkeypatch.delenv("CLAUDE_CONFIG_DIR")
    assert setup_problems(world.data) == []
    log = Claude(home, folder="work/projects/-shop").user(0, "Go", version="2.0.76")

    assert setup_problems(world.data)[0] == (
        f"{home}/work/settings.json: Claude Code 2.0.76 ({log.path}) is too old for the hooks PostCompact, "
        "StopFailure: it then ignores the whole file, with its deny rules. "
        f"Run `CLAUDE_CONFIG_DIR={home}/work agenttrail setup claude-code` to mend it."
    )


def test_a_program_that_has_moved_is_noticed(world, home, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(program := script(home / "old place/agenttrail", ""))])
    run("gemini-cli")
    assert setup_problems(world.data) == []
    program.unlink()

    assert_says(setup_problems(world.data), f"its hooks run {program}, which is no longer there")


@pytest.mark.parametrize("harness", PATHS)
def test_telemetry_to_a_port_that_another_program_has_taken_is_noticed(world, home, monkeypatch, harness):
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        monkeypatch.setenv("AGENTTRAIL_PORT", str(port := listener.getsockname()[1]))
        run(harness)
        assert setup_problems(world.data) == []
        listener.listen()
        with announce(world.data, "127.0.0.1", 1), announce(world.data, "localhost", port):
            assert setup_problems(world.data) == []
        assert_says(setup_problems(world.data), f"goes to http://127.0.0.1:{port}, where another program listens")

        monkeypatch.setenv("AGENTTRAIL_PORT", USUAL_PORT)
        run(harness)
        assert setup_problems(world.data) == []
        with monkeypatch.context() as named:
            named.setenv("AGENTTRAIL_URL", f"http://127.0.0.1:{port}")
            run(harness)
        assert (f":{port}" in (home / PATHS[harness]).read_text(), setup_problems(world.data)) == (True, [])


def test_a_copy_that_tells_no_release_is_a_risk_but_no_copy_is_none(world, home, programs):
    run("gemini-cli")
    script(programs / "gemini", "exit 52")
    assert_says(setup_problems(world.data), "may be too old")
    (programs / "gemini").unlink()

    assert setup_problems(world.data) == []


@pytest.mark.parametrize("content", ['{"hooks": {"StopFailure": []}, "env": {"OTEL_X": "1"}}', "[", "[]", "\0", ""])
def test_settings_without_ours_are_no_problem_and_no_agent_is_run(world, home, programs, content):
    for path in PATHS.values():
        (home / path).parent.mkdir()
        (home / path).write_text(content)
    for program in programs.iterdir():
        script(program, f"touch {home}/ran")

    assert (setup_problems(world.data), (home / "ran").exists()) == ([], False)


def test_a_running_check_tells_a_later_downgrade_once_and_stops_while_an_agent_hangs(
    world, home, programs, monkeypatch, caplog
):
    def asked():
        return len((home / "asked").read_text())

    def becomes(source):
        script(home / "draft", f"echo >> {home}/asked; {source}").replace(programs / "codex")

    run("codex")
    (home / "asked").touch()
    becomes("echo codex-cli 0.177.4")
    monkeypatch.setattr(checks, "CHECK_EVERY_S", 0)
    monkeypatch.setattr("agenttrail_shippers.installer.releases.ANSWER_WITHIN_S", 10**6)
    thread = threading.Thread(target=keep_checking_setup, args=[world.data, stop := threading.Event()], daemon=True)
    thread.start()
    try:
        eventually(asked)
        becomes("echo codex-cli 0.77.0")
        enough = asked() + 4
        eventually(lambda: asked() >= enough)
        becomes(f"touch {home}/hangs; sleep 600")
        eventually((home / "hangs").exists)
    finally:
        stop.set()
    eventually(lambda: not thread.is_alive())

    assert_says(sorted(caplog.messages), "config.toml: Codex 0.77.0", "hooks.json: Codex 0.77.0")


def test_doctor_up_and_ship_tell_of_harmful_settings_and_up_does_not_wait_for_the_agent(world, home, programs):
    def warning_from(process):
        return next(line for line in process.stdout if "settings.json" in line)

    run("claude-code")
    script(programs / "claude", f"until [ -e {home}/answer ]; do sleep 0.05; done; echo 2.0.76")
    server = world.serve()
    assert server.items("sessions") == []
    (home / "answer").touch()
    lines = [warning_from(server.process), warning_from(world.start("ship")), world.run("doctor", status=1).stdout]

    assert_says(lines, *["is too old for the hooks PostCompact, StopFailure"] * 3)
