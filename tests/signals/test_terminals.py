"""The terminal that an agent runs in: one card under `run`, and the command that reaches its pane."""

import json
import shlex
import sys
import time

import pytest

from agenttrail_collector.terminals.reach import attach_command
from agenttrail_shippers.processes.panes import pane_in
from support.harnesses.logs import START, event
from support.harnesses.signals import deliver_hooks, put
from support.terminals.terminal import RUN, Terminal, python, spools
from support.world import COMMAND, eventually

TMUX = {"TMUX": "/tmp/tmux-1000/default,412,0", "TMUX_PANE": "%5"}
# It fires a hook for each line that it reads: through a shell, as the harnesses do, and detached if it is told to.
AGENT = python(f"""
import subprocess
put('ready\\n')
while line := input():
    subprocess.run({shlex.join([*COMMAND, "hook"])!r} + ' || true', shell=True, input=line.encode(),
                   start_new_session=len(sys.argv) > 1)
    put('fired\\n')
""")


@pytest.mark.parametrize(
    ("variables", "command"),
    [
        (TMUX, "tmux attach -t %5"),
        (TMUX | {"TMUX": "/private/tmp/tmux-501/work,1,0"}, "tmux -L work attach -t %5"),
        (TMUX | {"TMUX": "/run/my sockets/a,1,0"}, "tmux -S '/run/my sockets/a' attach -t %5"),
        ({"STY": "412.pts-0.laptop", "WINDOW": "2"}, "screen -x 412.pts-0.laptop -p 2"),
        ({"ZELLIJ_SESSION_NAME": "brave-fox"}, "zellij attach brave-fox"),
        ({}, None),
        (TMUX | {"TERM_PROGRAM": "vscode"}, None),
        (TMUX | {"TMUX_PANE": "%5; touch x"}, None),
        (TMUX | {"TMUX_PANE": "%5\n"}, None),
        (TMUX | {"TMUX": "/tmp/$(id),1,0"}, None),
        (TMUX | {"TMUX": "/tmp/a\x1b[201~,1,0"}, None),
        ({"STY": "-X quit"}, None),
        ({"STY": "a", "WINDOW": "1 -X"}, None),
        ({"ZELLIJ_SESSION_NAME": "--help"}, None),
    ],
)
def test_the_command_is_made_only_of_parts_of_a_known_shape(variables, command):
    assert attach_command(pane_in(variables) or {}) == command


def test_a_sender_cannot_store_a_command(world):
    world.now = START + 5
    with world.store() as store:
        for name, pane in {"a": "touch x", "b": {"tmux": ["%1"]}, "c": {"command": "touch x"}}.items():
            store.send([event("prompt", 0, name), event("state", 1, name, data={"pane": pane, "reach": "touch x"})])

    assert [row["reach"] for row in world.sessions().values()] == [None] * 3


def test_a_hook_tells_the_pane_until_the_agent_leaves_it(world, monkeypatch):
    def reach_after(at, hook, pane):
        monkeypatch.setenv("TMUX_PANE", pane)
        put(world, "", json.dumps({"session_id": "main", "hook_event_name": hook, "prompt": "Go"}).encode(), at)
        world.now = START + at
        deliver_hooks(world)
        return world.session("main", "reach")[0]

    assert reach_after(1, "UserPromptSubmit", "%5") == "tmux attach -t %5"
    assert reach_after(2, "Stop", "%5") == "tmux attach -t %5"
    assert len(world.events(kind="state")) == 1
    assert reach_after(3, "SessionEnd", "%5") is None
    assert reach_after(4, "UserPromptSubmit", "") is None
    assert reach_after(5, "SessionStart", "%5") == "tmux attach -t %5"


def fire(terminal, session, hook, **fields):
    terminal.type(json.dumps({"session_id": session, "hook_event_name": hook} | fields).encode() + b"\n")
    terminal.expect(b"fired")


@pytest.mark.soak
def test_agents_in_one_folder_have_one_card_each_from_their_first_hook(world):
    server = world.serve()
    detached = ["detached"] if sys.platform == "linux" else []
    ada = Terminal(world, [*RUN, "--agent", "ada", *AGENT, *detached], **TMUX)
    bob = Terminal(world, [*RUN, "--agent", "bob", *AGENT])

    def cards():
        rows = server.items("sessions")
        assert sum(row["state"] != "ended" for row in rows) <= 2
        return {row["session_id"]: (row["agent"], row["reach"]) for row in rows if row["terminal_live"]}

    eventually(lambda: sorted(cards().values()) == [("ada", "tmux attach -t %5"), ("bob", None)])
    fire(ada, "first", "SessionStart")
    fire(bob, "second", "SessionStart", timestamp="")
    eventually(lambda: cards() == {"first": ("ada", "tmux attach -t %5"), "second": ("bob", None)})

    fire(ada, "first", "UserPromptSubmit", prompt="Start another agent")
    fire(ada, "inner", "SessionStart")
    fire(ada, "inner", "SessionEnd")
    fire(ada, "first", "SessionEnd")
    fire(ada, "cleared", "SessionStart")
    eventually(lambda: world.sessions().get("cleared", {}).get("terminal_live"))
    for terminal in (ada, bob):
        terminal.type(b"\n")
        assert terminal.finish() == 0
    eventually(lambda: not spools(world))
    world.now = time.time()

    assert {name: (bool(row["recording_id"]), row["reach"]) for name, row in world.sessions().items()} == {
        "first": (True, None),
        "second": (True, None),
        "inner": (False, None),
        "cleared": (True, None),
    }
    assert not list(world.data.glob("hooks/*.run"))


@pytest.mark.soak
@pytest.mark.parametrize("leader", [0, 2**22], ids=["no leader", "a leader of its own"])
def test_a_hook_that_cannot_tell_its_terminal_is_joined_by_the_agents_note(world, leader):
    server = world.serve()
    terminal = Terminal(world, [*RUN, *python("put('%d ready' % os.getpid()); input()")])
    terminal.expect(b"ready")
    for folder in ("projects", "sessions"):
        (world.home / ".claude" / folder).mkdir(parents=True)
    (world.home / f".claude/sessions/{int(terminal.output.split()[0])}.json").write_text('{"sessionId": "main"}')

    put(world, "", b'{"session_id": "main", "hook_event_name": "SessionStart"}', time.time() - START, leader)

    eventually(
        lambda: [(row["session_id"], row["terminal_live"]) for row in server.items("sessions")] == [("main", True)]
    )
