"""What `setup` does to the real agents."""

import json
import os
import re

import pytest

from support.harnesses import real_agents
from support.harnesses.installed import PATHS, script, set_up_as_the_first_release_did
from support.harnesses.model_api import CHOICES, LIMITED, REPLY
from support.harnesses.real_agents import AGENTTRAIL, NEWEST, OLD, set_up
from support.terminals.terminal import RUN, Terminal, piped
from support.world import eventually

ITS_OWN = "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE=delta"  # 2.0.76 sets this itself.
OLD_AND_NEW = pytest.mark.parametrize("programs", [OLD, NEWEST], ids=["2.0.76", "newest"])


def ask(world, agent, prompt):
    """Have one prompt answered with no terminal, and return what was printed as errors."""
    output, complaints, status = piped(world, [*agent.command, *agent.one_prompt, prompt], **agent.variables)
    assert (status, REPLY.encode() in output) == (0, True), output + complaints
    return complaints.decode()


def routes(server):
    return {row["route"] for row in server.items("events")}


def deny_a_secret(world):
    (world.home / "secret.txt").write_text("zanzibar")
    (world.home / ".claude").mkdir(exist_ok=True)
    (world.home / PATHS["claude-code"]).write_text(json.dumps({"permissions": {"deny": ["Read(**/secret.txt)"]}}))


def reads_the_secret(world, model, agent):
    model.requests.clear()
    ask(world, agent, f"Read: {world.home}/secret.txt")
    assert any('"tool_result"' in request for request in model.requests)
    return any("zanzibar" in request for request in model.requests)


@pytest.mark.parametrize(
    ("programs", "on_path"),
    [(NEWEST, [NEWEST]), (OLD, [OLD]), (OLD, [NEWEST, OLD]), (OLD, [])],
    ids=["newest", "2.0.76", "2.0.76 behind the newest", "2.0.76 not found"],
)
def test_a_deny_rule_holds_after_setup(world, model, programs, on_path):
    server, agent = world.serve("collect"), real_agents.claude(world, programs, model.url)
    deny_a_secret(world)
    set_up(world, "claude-code", *on_path)

    assert not reads_the_secret(world, model, agent)
    eventually(lambda: "hook" in routes(server))


def test_a_deny_rule_holds_for_an_old_copy_that_only_its_log_shows(world, model):
    agent = real_agents.claude(world, OLD, model.url)
    ask(world, agent, "Hello")
    deny_a_secret(world)
    set_up(world, "claude-code", NEWEST)

    assert not reads_the_secret(world, model, agent)


def test_setup_restores_a_deny_rule_that_the_first_release_switched_off(world, model):
    agent = real_agents.claude(world, OLD, model.url)
    deny_a_secret(world)
    set_up_as_the_first_release_did(world, "claude-code", AGENTTRAIL)
    assert reads_the_secret(world, model, agent)
    set_up(world, "claude-code", OLD)

    assert not reads_the_secret(world, model, agent)


@OLD_AND_NEW
def test_our_variables_and_token_do_not_reach_claude_codes_commands(world, model, programs):
    server, agent = world.serve("collect"), real_agents.claude(world, programs, model.url)
    set_up(world, "claude-code", programs)
    # With a hook name that it does not know, 2.0.76 would ignore the variables along with the rest of the file.
    settings = json.loads((path := world.home / PATHS["claude-code"]).read_text())
    path.write_text(json.dumps(settings | {"hooks": {}, "permissions": {"allow": ["Bash"]}}))
    ask(world, agent, f"Run: {script(world.home / 'look', 'env > seen')}")
    seen = (world.home / "seen").read_text().splitlines()

    assert f"HOME={world.home}" in seen
    assert [line for line in seen if line.startswith("OTEL_") or "agt_send_" in line] in ([], [ITS_OWN])
    if programs == NEWEST:
        eventually(lambda: "otlp" in routes(server))


@pytest.mark.parametrize(
    ("name", "harness", "programs"),
    [("claude", "claude-code", OLD), ("claude", "claude-code", NEWEST), ("gemini", "gemini-cli", NEWEST)],
    ids=["claude-2.0.76", "claude", "gemini"],
)
def test_a_prompt_works_with_no_hook_failure_after_agenttrail_is_removed(world, model, name, harness, programs):
    world.serve("collect")
    agent = getattr(real_agents, name)(world, programs, model.url)
    (link := world.root / "agenttrail").symlink_to(AGENTTRAIL)
    set_up(world, harness, programs, command=link)
    link.unlink()

    complaints = ask(world, agent, "Hello")

    assert str(link) in (world.home / PATHS[harness]).read_text()
    assert [line for line in complaints.splitlines() if "hook" in line.lower() or str(link) in line] == []
    logs = "".join(path.read_text() for path in world.home.glob(".*/**/*.jsonl"))
    assert ("Hello" in logs, "hook_non_blocking_error" in logs, "agenttrail: not found" in logs) == (True, False, False)


@pytest.mark.parametrize(
    ("name", "harness", "expected"), [("codex", "codex", {"otlp"}), ("gemini", "gemini-cli", {"otlp", "hook"})]
)
def test_the_others_take_their_settings_and_report(world, model, name, harness, expected):
    server, agent = world.serve("collect"), getattr(real_agents, name)(world, NEWEST, model.url)
    set_up(world, harness, NEWEST)

    assert "Invalid configuration" not in ask(world, agent, "Hello")
    eventually(lambda: routes(server) == expected)


@OLD_AND_NEW
def test_hooks_alone_show_a_permission_prompt_without_the_hook_that_can_deny(world, model, programs):
    server, agent = world.serve("collect"), real_agents.claude(world, programs, model.url)
    set_up(world, "claude-code", programs)
    assert "PermissionRequest" not in (world.home / PATHS["claude-code"]).read_text()
    terminal = Terminal(world, [*agent.command, "Run: touch approved"], (100, 30), **agent.variables)

    def waits():
        terminal.drain()
        return [row["state_reason"] for row in server.items("sessions") if row["state"] == "waiting"]

    assert eventually(waits) == ["Approve Bash: touch approved"]
    terminal.type(agent.approve)
    eventually(lambda: not waits() and (world.home / "approved").exists())


def status(server):
    return [(row["state"], row["state_reason"]) for row in server.items("sessions")]


def states(server):
    return [row["state"] for row in server.items("sessions")]


def start_hooked(world, model, start, harness, *before, command=AGENTTRAIL, arguments=()):
    """Set Codex or OpenCode up and start it, as a person does who trusts the hook when Codex asks."""
    agent = real_agents.EACH[harness](world, NEWEST, model.url)
    agent.command.extend(arguments)
    set_up(world, harness, NEWEST, command=command)
    if harness != "codex":
        return agent, start(agent, *before)
    assert "not trusted yet" in world.run("doctor").stdout
    desk = start(agent._replace(ready=b"Trust all and continue"), *before)
    desk.until(lambda: "\u203a 2. Trust all" in desk.screen() or desk.type(b"2"))  # Early keys are ignored.
    desk.type(b"\r")
    desk.until(lambda: "trusted_hash" in (world.home / PATHS["codex"]).read_text())
    desk.sees(agent.ready.decode())
    assert "not trusted yet" not in world.run("doctor").stdout
    return agent, desk


@pytest.mark.parametrize("before", [[], [*RUN, "--"]], ids=["alone", "under run"])
@pytest.mark.parametrize(("harness", "tool"), [("codex", "exec_command"), ("opencode", "bash")])
def test_a_permission_and_its_answer_show_as_one_wait(world, model, slack, start, harness, tool, before):
    server = world.serve(AGENTTRAIL_WEBHOOK_URL=slack.url)
    agent, desk = start_hooked(world, model, start, harness, *before)
    os.mkfifo(world.home / "pipe")

    def answer(command, keys):
        desk.enter(f"Run: {command}")
        desk.until(lambda: status(server) == [("waiting", f"Approve {tool}: {command}")])
        desk.until(lambda: any(command in message for message in slack.messages))
        desk.type(keys)

    answer("cat pipe > approved", agent.approve)
    desk.until(lambda: status(server) == [("working", f"{tool}: cat pipe > approved")])
    (world.home / "pipe").write_text("Built")
    desk.until(lambda: states(server) == ["idle"])
    answer("touch denied", agent.deny)
    desk.until(lambda: states(server) == ["idle"])

    assert [(world.home / name).exists() for name in ("approved", "denied")] == [True, False]
    assert len([message for message in slack.messages if "Approve" in message]) == 2
    permissions = [row["status"] for row in server.items("events") if row["kind"].startswith("permission")]
    assert permissions == ["pending", "ok", "pending", "denied"]


def test_codexs_automatic_review_is_no_wait(world, model, start):
    server = world.serve()
    _, desk = start_hooked(world, model, start, "codex", arguments=["-c", "approvals_reviewer=auto_review"])
    desk.enter("Run: touch reviewed")
    desk.sees(REPLY)
    desk.until((world.data / "hooks/memory.json").exists)  # The hook has fired, and has been delivered.

    assert [row for row in server.items("events") if row["kind"] == "permission_request"] == []


def test_opencodes_plugin_alone_shows_a_question_and_retries(world, model, start):
    server = world.serve("collect")
    _, desk = start_hooked(world, model, start, "opencode")
    desk.enter("Ask: Which currency?")
    desk.until(lambda: status(server) == [("waiting", "Asks: Which currency?")])
    desk.sees(CHOICES[1])
    with model.rate_limited():
        desk.type(b"\r")
        desk.until(lambda: re.search(rf"Retrying after: {LIMITED} Next attempt \(\d\)", str(status(server))))
    desk.until(lambda: states(server) == ["idle"])


@pytest.mark.parametrize("harness", ["codex", "opencode"])
def test_a_permission_is_still_asked_for_after_agenttrail_is_removed(world, model, start, harness):
    (link := world.root / "agenttrail").symlink_to(AGENTTRAIL)
    agent, desk = start_hooked(world, model, start, harness, command=link)
    link.unlink()
    desk.enter("Run: env > seen")
    desk.sees("Yes, proceed" if harness == "codex" else "Allow once")
    assert not (world.home / "seen").exists()
    desk.until(lambda: desk.type(agent.approve) or (world.home / "seen").exists())
    desk.sees(REPLY)

    assert re.findall(r"(?i)hook|plugin|not found", desk.screen()) == []
    assert "agt_" not in (world.home / "seen").read_text()
