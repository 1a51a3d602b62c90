"""What the relay notes about typing, and real programs that ask."""

import os
import sys
from datetime import datetime
from pathlib import Path

import psutil
import pytest

from agenttrail_pty.relay.keyboard import InputProbe, is_typing
from agenttrail_pty.spool import layout
from agenttrail_pty.spool.reader import SpoolReader
from agenttrail_pty.spool.writer import SpoolWriter
from support.leaks import readable
from support.terminals.agent_screens import CLEAR, claude_box, codex_permission
from support.terminals.programs import Program
from support.terminals.terminal import RUN, Terminal, python
from support.world import eventually

ON_LINUX = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells who reads a terminal.")


@pytest.mark.parametrize(
    "data", [b"y", b"\r", b"\x1b", b"\x1b[A", b"\x1b[27u", b"\x1b[200~a\x1b[201~", b"\x1b[<0;4;4M", b"\x1b[Iy"]
)
def test_a_key_a_paste_and_a_click_are_typing(data):
    assert is_typing(data)


@pytest.mark.parametrize(
    "data", [b"\x1b[I", b"\x1b[O", b"\x1b[12;1R\x1b[?62;4c", b"\x1b[?1u", b"\x1b]11;rgb:0/0/0\x1b\\", b"\x1b[<35;4;4M"]
)
def test_what_a_terminal_reports_by_itself_is_not(data):
    assert not is_typing(data)


def test_the_spool_does_not_count_the_keys_of_a_password(tmp_path, monkeypatch):
    monkeypatch.setattr("agenttrail_pty.spool.writer._TYPED_EVERY_S", 3600)
    writer = SpoolWriter(str(tmp_path), {"command": ["sudo"], "cwd": "/"}, (80, 24))
    writer.output(layout.TERMINAL, b"Password: ")
    for _ in range(12):
        writer.typed()
    writer.finish(0)
    reader = SpoolReader.claim(Path(writer.path))
    reader.read_from(1)

    assert [entry.payload for entry in reader.entries(2**16) if entry.kind == layout.TYPED] == [b""]
    reader.close()


@ON_LINUX
@pytest.mark.parametrize(
    ("command", "state"),
    [
        ("read answer", layout.LINES + layout.BLOCKED),
        ("read -s answer", layout.HIDDEN + layout.BLOCKED),
        ("read -n 1 answer", layout.KEYS + layout.BLOCKED),
        ("sleep 600 | cat", layout.LINES + layout.BUSY),
    ],
)
def test_the_probe_tells_how_a_program_waits(world, command, state):
    terminal = Terminal(world, ["bash", "-c", f"({command}); exit"])
    probe = InputProbe(terminal.master, os.ttyname(terminal.slave), terminal.process.pid)

    eventually(lambda: probe.look(has_typed=False) == state)


@ON_LINUX
@pytest.mark.parametrize(
    ("watched", "reader"),
    [("os.pipe()[0]", layout.BUSY), ("0", layout.UNKNOWN), ("os.open('/dev/tty', 0)", layout.UNKNOWN)],
)
def test_an_event_loop_listens_only_if_it_watches_the_terminal(world, watched, reader):
    program = python(f"import select; loop = select.epoll(); loop.register({watched}, select.EPOLLIN); loop.poll()")
    terminal = Terminal(world, ["bash", "-c", '"$@"; exit', "bash", *program])
    probe = InputProbe(terminal.master, os.ttyname(terminal.slave), terminal.process.pid)
    child = eventually(psutil.Process(terminal.process.pid).children)[0]
    eventually(lambda: "poll" in Path(f"/proc/{child.pid}/wchan").read_text())

    assert probe.look(has_typed=False) == layout.LINES + reader


@ON_LINUX
@pytest.mark.soak
def test_a_script_waits_at_each_of_its_questions_and_no_key_is_kept(world):
    server = world.serve("collect")
    script = """
        echo 'Go on? [y/N]'; read answer; echo 'Go on? [y/N]'; read answer
        read -s -p 'Vault: ' secret; echo; read -n 1 -p 'Really? [y/N] ' answer; sleep 600
    """
    terminal = Terminal(world, [*RUN, "--", "bash", "-c", script])

    def asked():
        terminal.drain()
        events = [event["data"] for event in server.items("events", kind="state", order="asc")]
        return [data.get("asks") for data in events if data.get("by") == "screen"]

    expected = []
    for question, keys in [("Go on? [y/N]", b"y\r")] * 2 + [("Vault:", b"quokka\r"), ("Really? [y/N]", b"y")]:
        expected.append(question)
        eventually(lambda: asked() == expected)
        assert server.items("sessions")[0]["state_reason"] == f"Asks: {question}"
        terminal.type(keys)
        expected.append(None)

    eventually(lambda: asked() == expected and server.items("sessions")[0]["state"] == "working")
    assert [place for place, content in readable(world.data).items() if b"quokka" in content] == []


def test_a_program_under_the_bridge_waits_while_it_asks(world):
    server, program = world.serve("collect"), Program(world)
    secret = "ghp_" + "a1B2c3D4e5F6" * 3

    program.show(codex_permission(f"git push {secret}"))
    reason = eventually(lambda: server.items("attention"))[0]["state_reason"]
    program.show(f"{CLEAR}Pushing\n")
    eventually(lambda: program.row(server)["state"] == "working")

    assert reason.startswith("Approve git push ")
    holding_it = [place for place, content in readable(world.data).items() if secret.lower().encode() in content]
    assert [place for place in holding_it if not place.startswith("spool/")] == []  # A running program's spool is raw.
    program.exit()


@pytest.mark.soak
def test_a_retry_on_the_screen_reaches_the_collector(world):
    server, program = world.serve("collect"), Program(world)

    program.show(claude_box(above=["✻ 429 Slow down · retrying in 40s · attempt 7/10"]))
    [event] = eventually(lambda: [each for each in server.items("events", kind="state") if "cause" in each["data"]])
    data = event["data"]

    assert data.pop("retry_at") == pytest.approx(datetime.fromisoformat(event["ts"]).timestamp() + 40, abs=0.01)
    assert data == {
        "by": "screen",
        "retrying": True,
        "cause": "429 Slow down",
        "http_status": 429,
        "attempt": 7,
        "max_attempts": 10,
    }
    program.exit()
