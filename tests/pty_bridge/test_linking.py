"""A recording joins the session in its harness's own log."""

import os
import struct
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from agenttrail_pty.delivery import linking
from agenttrail_pty.spool.clock import Clock
from agenttrail_shippers.harnesses import agent_sources
from agenttrail_shippers.harnesses.copilot_cli import HARNESS
from agenttrail_shippers.harnesses.copilot_cli.logs import CopilotCli
from agenttrail_shippers.logs.absent import AbsentSource
from agenttrail_shippers.source import Machine
from support.harnesses.logs import START, Claude, Codex, Gptme, stamp
from support.harnesses.writers.copilot_cli import Copilot
from support.terminals.terminal import RUN, Terminal, deliver, piped, python, spools, stored_lines
from support.world import eventually

ECHOES = python("""
put('%d ready\\n' % os.getpid()) if len(sys.argv) < 2 else (held := open(sys.argv[1], 'a'), put('ready\\n'))
while line := input(): pass
""")


def now():
    return time.time() - START


def start(world, agent, *arguments):
    terminal = Terminal(world, [*RUN, "--agent", agent, "--ticket", f"T-{agent}", *ECHOES, *arguments])
    terminal.expect(b"ready")
    return terminal


def finish(world, *terminals):
    for terminal in terminals:
        terminal.type(b"\n")
        assert terminal.finish() == 0
    eventually(lambda: not spools(world))
    world.now = time.time()


def linked(world, session):
    eventually(lambda: world.sessions().get(session, {}).get("recording_id"))


def write_claude(world, pid, session, step=0):
    Claude(world.home, session).user(now() + step, "The same prompt for all").reply(now() + step, "Done.")
    note = world.home / f".claude/sessions/{pid}.json"
    note.parent.mkdir(exist_ok=True)
    note.write_text(f'{{"sessionId": "{session}"}}')


def begin_claude(world, terminal, session, step=0):
    write_claude(world, int(terminal.output.split()[0]), session, step)
    terminal.type(f"in {session}\n".encode())
    linked(world, session)


def test_two_agents_in_one_folder_keep_apart_also_after_a_clear(world):
    world.serve()
    ada, bob = start(world, "ada"), start(world, "bob")
    begin_claude(world, bob, "second")
    begin_claude(world, ada, "first")
    eventually(lambda: "in first" in stored_lines(world, "first"))
    Claude(world.home, "first").line("cost-state", now())
    eventually(lambda: world.session("first", "state_reason") == ("Its terminal is open, between sessions",))
    begin_claude(world, ada, "cleared")
    finish(world, ada, bob)
    assert {name: (row["agent"], row["ticket"], row["exit_code"]) for name, row in world.sessions().items()} == {
        "first": ("ada", "T-ada", None),
        "cleared": ("ada", "T-ada", 0),
        "second": ("bob", "T-bob", 0),
    }
    assert [stored_lines(world, name)[-1] for name in ("first", "cleared", "second")] == [
        "in first",
        "in cleared",
        "in second",
    ]
    assert world.session("first", "state", "terminal_live") == ("ended", False)


def test_a_clear_after_the_clock_has_stepped_back_moves_the_terminal_on(world):
    world.serve()
    (clock := world.root / "clock").write_bytes(bytes(16))
    world.environ = {"PYTHONPATH": str(Path(__file__).parents[1] / "faults" / "site"), "FAULTS_CLOCK": str(clock)}
    begin_claude(world, ada := start(world, "ada"), "first")
    eventually(lambda: "in first" in stored_lines(world, "first"))
    with clock.open("r+b") as file:
        file.write(struct.pack("d", -3600))
    begin_claude(world, ada, "cleared", step=-3600)
    ada.type(b"later\n")
    finish(world, ada)

    assert (stored_lines(world, "cleared")[-1], "in first" in stored_lines(world, "first")) == ("later", True)


def test_a_step_of_the_clock_in_the_middle_of_a_search_does_not_backdate_the_link(world, monkeypatch):
    machine, began, true_time = Machine("laptop", world.home, world.home), time.time(), time.time
    header = SimpleNamespace(command=["claude"], started_at=began)
    linker = linking.Linker(header, machine, lambda _: agent_sources(machine), [])
    linker.clock, steps = Clock(), iter({"first": 0, "cleared": -3600}.items())

    def generations(relay):
        session, step = next(steps)
        monkeypatch.setattr(time, "time", lambda: true_time() + step)
        write_claude(world, os.getpid(), session)
        yield [os.getpid()]

    monkeypatch.setattr(linking, "_generations", generations)
    linker.ask_processes(0)
    linker.ask_processes(0)

    assert [(each.session.id, each.since >= began) for each in linker.links] == [("first", True), ("cleared", True)]


@pytest.mark.parametrize("harness", ["codex", "gptme"])
def test_an_agent_is_known_by_the_file_that_it_holds(world, harness):
    world.serve()
    if harness == "codex":
        log = Codex(world.home, now()).begin(now(), "Hello")
        session, held = log.id, log.path
    else:
        log = Gptme(world.home, "chat")
        log.write(role="user", content="Hello", timestamp=stamp(now()))
        session, held = "chat", log.path.with_name(".lock")
    terminal = start(world, "ada", held)
    linked(world, session)
    finish(world, terminal)
    assert [(row["session_id"], row["agent"], row["exit_code"]) for row in world.sessions().values()] == [
        (session, "ada", 0)
    ]


def test_when_a_daemon_writes_the_logs_the_screen_decides(world):
    world.serve()
    prompts = {"ada": "Fix the cart total", "bob": "Explain the tax module"}
    terminals, logs = {name: start(world, name) for name in prompts}, {}
    for name, prompt in prompts.items():
        time.sleep(0.002)  # An id is made from the time.
        logs[name] = Codex(world.home, now(), cwd=str(world.home)).begin(now(), prompt)
        terminals[name].type(f"{prompt}\n".encode())
    for log in logs.values():
        linked(world, log.id)
    finish(world, *terminals.values())
    assert {row["agent"]: row["title"] for row in world.sessions().values()} == prompts


def test_a_program_with_no_log_is_a_session_of_its_own(world):
    neighbour = Codex(world.home, now(), cwd=str(world.home))
    terminal = start(world, "ada")
    neighbour.begin(now(), "Somebody else's prompt")
    terminal.type(b"\n")
    terminal.finish()
    piped(world, [*RUN, "sh", "-c", "exit 3"], AGENTTRAIL_AGENT="cron", AGENTTRAIL_TICKET="OPS-1")
    deliver(world)
    rows = {row["agent"]: row for row in world.sessions().values()}
    assert [rows["cron"][name] for name in ("harness", "title", "ticket", "state", "exit_code")] == [
        "terminal",
        "sh -c 'exit 3'",
        "OPS-1",
        "failed",
        3,
    ]
    assert (len(rows), rows["ada"]["harness"], world.session(neighbour.id, "recording_id")) == (3, "terminal", (None,))


def test_a_subagent_inside_its_parents_log_does_not_take_the_parents_place(world):
    log = Copilot(world.home).start().user(1, "Go")
    log.subagent(2, "child", "c1").turn(3, "Look")
    source = CopilotCli(Machine("laptop", world.home, world.home))
    candidate = linking._Candidate(linking.Log(source, str(log.path)))
    candidate.catch_up(0, lambda session: True, 0)

    assert (candidate.session.id, [each.text for each in candidate.messages]) == ("copilot", ["go"])


def test_the_import_of_a_newly_installed_harness_does_not_put_off_the_next_search(world, monkeypatch):
    machine, spent_s = Machine("laptop", world.home, world.home), [0.0]

    def load():
        spent_s[0] += 1
        return CopilotCli(machine)

    monkeypatch.setattr(linking.time, "thread_time", lambda: spent_s[0])
    absent = AbsentSource(HARNESS, machine, [world.home], load)
    header = SimpleNamespace(command=["copilot"], cwd=str(world.home), started_at=START)
    linker = linking.Linker(header, machine, lambda _: [absent], [])
    linker._read_candidates(last_chance=False)
    log = Copilot(world.home).start().user(1, "Go")
    linker._read_candidates(last_chance=False)

    assert list(linker._candidates) == [str(log.path)]
