"""Real agents under `run`, all in one folder, have one card each before any of them has a log."""

import os
import subprocess
import time

import pytest

from support.harnesses import real_agents
from support.harnesses.real_agents import NEWEST
from support.terminals.terminal import RUN, Terminal, need
from support.world import eventually

AGENTS = 3
TELEMETRY_S = 3  # Codex sends a batch each second. Nothing shows when one that makes no event has arrived.


@pytest.mark.parametrize(("name", "harness"), [("claude", "claude-code"), ("gemini", "gemini-cli")])
def test_each_has_one_card_from_its_start_and_after_a_clear(world, model, name, harness):
    server, agent = world.serve(), getattr(real_agents, name)(world, NEWEST, model.url)
    world.run("setup", harness, "--yes", PATH=os.pathsep.join([str(NEWEST), os.environ["PATH"]]))
    terminals = [
        Terminal(
            world, [*RUN, "--agent", f"agent-{n}", "--", *agent.command], (100, 30), TERM="xterm", **agent.variables
        )
        for n in range(AGENTS)
    ]
    counts = []

    def cards():
        for terminal in terminals:
            terminal.drain()
        rows = server.items("sessions")
        counts.append(len(rows))
        return {row["agent"]: row["session_id"] for row in rows if row["harness"] == harness and row["terminal_live"]}

    before = eventually(lambda: len(found := cards()) == AGENTS and found)
    assert max(counts) == AGENTS
    terminals[0].expect(agent.ready)
    terminals[0].type(b"\x1b[200~/clear\x1b[201~")
    terminals[0].expect(b"/clear")

    def has_cleared():
        terminals[0].type(b"\r")  # One that comes too soon after a paste is ignored.
        return cards().get("agent-0", before["agent-0"]) != before["agent-0"]

    eventually(has_cleared)


def test_codexs_telemetry_adds_no_card_before_its_first_prompt(world, model, start):
    server, agent = world.serve(), real_agents.codex(world, NEWEST, model.url)
    real_agents.set_up(world, "codex", NEWEST)
    (world.home / ".codex/hooks.json").unlink()  # It would ask about the hook first.
    desk = start(agent, *RUN, "--")
    desk.until(lambda: server.items("sessions"))
    time.sleep(TELEMETRY_S)
    assert [row["harness"] for row in server.items("sessions")] == ["terminal"]

    desk.enter("Say: Good morning.")
    desk.until(lambda: [(row["harness"], row["state"]) for row in server.items("sessions")] == [("codex", "idle")])


def test_the_command_in_a_row_reaches_claude_codes_pane(world, model):
    need("tmux")
    server, agent = world.serve(), real_agents.claude(world, NEWEST, model.url)
    tmux, variables = ["tmux", "-S", str(world.root / "tmux")], agent.variables | {"TERM": "xterm"}

    def tell(*words):
        environment = world.environment(**variables)
        return subprocess.run([*tmux, *words], env=environment, cwd=world.home, check=True, capture_output=True).stdout

    tell("new-session", "-d", "-s", "work", "cat")
    tell("new-window", "-d", *agent.command, "Hello")
    tell("new-session", "-d", "-s", "other", "cat")
    reach = eventually(lambda: next((row["reach"] for row in server.items("sessions")), None))

    Terminal(world, ["sh", "-c", reach], TERM="xterm").expect(b"Hello")
    assert tell("list-clients", "-F", "#{session_name} #{pane_id}") == b"work %1\n"
    tell("kill-server")
