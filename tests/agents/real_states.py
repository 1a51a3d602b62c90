"""The real Claude Code and Codex against a mock model, on the wall."""

import os
import re

import psutil
import pytest
from playwright.sync_api import expect

from support.harnesses import real_agents
from support.terminals.terminal import RUN, Terminal
from support.world import PATIENCE_S, eventually

expect.set_options(timeout=PATIENCE_S * 1000)


@pytest.mark.parametrize(("name", "under_run"), [("claude", True), ("codex", True), ("claude", False)])
def test_a_real_agent_waits_at_each_permission_prompt_and_is_lost_when_killed(world, page, model, name, under_run):
    server, card = world.serve(), page.locator(".card").first
    page.goto(server.link)
    agent = getattr(real_agents, name)(world, real_agents.NEWEST, model.url)
    command = [*RUN, "--", *agent.command] if under_run else agent.command
    terminal = Terminal(world, command, (100, 30), TERM="xterm-256color", **agent.variables)
    terminal.expect(agent.ready)

    def becomes(state):
        eventually(lambda: terminal.drain() and [row["state"] for row in server.items("sessions")] == [state])
        expect(card.locator(".state")).to_have_text(state)

    def ask(shell_command):
        terminal.type(f"\x1b[200~Run: {shell_command}\x1b[201~".encode())
        terminal.expect(shell_command.split()[-1].encode())
        terminal.type(b"\r")
        eventually(lambda: terminal.drain() and shell_command in str(server.items("attention")))
        becomes("waiting")
        expect(card.locator(".doing")).to_have_text(re.compile(f"^Approve .*{re.escape(shell_command)}"))
        expect(page).to_have_title("(1) agenttrail")

    def answer(keys, state):
        eventually(lambda: terminal.drain() and server.items("attention")[0]["notice"])  # Early keys are ignored.
        terminal.type(keys)
        becomes(state)

    os.mkfifo(world.home / "pipe")
    ask("touch approved; cat pipe")
    answer(agent.approve, "working")
    (world.home / "pipe").write_text("Built")
    becomes("idle")
    for keys, file in ((agent.deny, "denied"), (b"\x1b", "escaped")):
        ask(f"touch {file}")
        answer(keys, "idle")
    assert [(world.home / file).exists() for file in ("approved", "denied", "escaped")] == [True, False, False]

    ask("touch killed")
    family = [psutil.Process(terminal.process.pid), *psutil.Process(terminal.process.pid).children(True)]
    next(each for each in family if each.name() == name).kill()
    becomes("lost")
