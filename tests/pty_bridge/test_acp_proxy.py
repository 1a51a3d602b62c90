"""`agenttrail acp` between a real pipe and a real process."""

import os
import resource
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from agenttrail_pty.delivery.acp_sender import AcpSender
from agenttrail_pty.delivery.backlog import deliver_finished
from agenttrail_pty.spool.reader import SpoolReader
from agenttrail_pty.spool.writer import SpoolWriter
from agenttrail_shippers.source import Machine
from support.harnesses.acp import Exchange
from support.terminals.terminal import deliver, piped, python, sender_of, spools
from support.world import COMMAND, PATIENCE_S, eventually

ACP = [*COMMAND, "acp", "--"]
NOISE = bytes(range(256)) * 12_000 + b"\r\nno newline"


AGENT = python("""
import _thread
def repeat():
    while heard := os.read(0, 2**16): os.write(2, heard)
_thread.start_new_thread(repeat, ())
for line in open("script", "rb"): put(line)
""")


class Editor:
    """Plays both sides of an exchange. The agent writes what comes through a FIFO, and echoes its input."""

    def __init__(self, world, *options):
        os.mkfifo(world.home / "script")
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = world.spawn([*COMMAND, "acp", *options, "--", *AGENT], **pipes)
        self.script, self.played = (world.home / "script").open("wb"), 0

    def play(self, talk):
        process = self.process
        for side, _, line in talk.lines[self.played :]:
            said, heard = (process.stdin, process.stderr) if side == "editor" else (self.script, process.stdout)
            said.write(line)
            said.flush()
            assert heard.readline() == line
        self.played = len(talk.lines)

    def finish(self):
        self.script.close()
        return self.process.wait(PATIENCE_S)


def test_bytes_and_exit_status_pass_unchanged_with_no_collector(world):
    assert piped(world, [*ACP, "sh", "-c", "cat; echo oops >&2; exit 7"], NOISE) == (NOISE, b"oops\n", 7)
    assert piped(world, [*ACP, "no-such-agent"])[1:] == (b"agenttrail: no-such-agent: command not found\n", 127)
    modes = {path.stat().st_mode & 0o777 for spool in spools(world) for path in (spool, *spool.glob("*.seg"))}
    assert modes == {0o700, 0o600}


def test_a_full_disk_or_a_fault_in_recording_does_not_disturb_the_agent(world):
    def no_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    no_bytecode = {"PYTHONDONTWRITEBYTECODE": "1"}  # Under the limit, Python would cache it cut short.
    full = world.spawn([*ACP, "cat"], no_bytecode, preexec_fn=no_room, **pipes)
    faulty = "import agenttrail_pty.spool.writer as s, agenttrail_cli.main as m; s.SpoolWriter.output = None; m.main()"

    assert (full.communicate(NOISE, PATIENCE_S)[0], full.returncode) == (NOISE, 0)
    assert piped(world, [sys.executable, "-c", faulty, "acp", "--", "cat"], NOISE) == (NOISE, b"", 0)


@pytest.mark.parametrize(("handler", "status"), [("lambda *_: sys.exit(42)", 42), ("signal.SIG_DFL", -signal.SIGTERM)])
def test_a_signal_reaches_the_agent(world, handler, status):
    agent = python(f"signal.signal(signal.SIGTERM, {handler}); put('ready\\n'); wait('never')")
    process = world.spawn([*ACP, *agent], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    process.terminate()

    assert process.wait(PATIENCE_S) == status


def test_the_wall_follows_live_through_a_killed_sender_until_the_agent_dies(world):
    def state():
        return next(((row["agent"], row["state"], row["tool_calls"]) for row in server.items("sessions")), None)

    server, editor = world.serve("collect"), Editor(world, "--agent", "ada")
    talk = Exchange().prompt(0, "Clean up.").call(0, "c1", "rm -r build").ask(0, "c1")
    editor.play(talk)
    eventually(lambda: state() == ("ada", "waiting", 1))
    sender_of(editor.process).kill()
    editor.play(talk.allow(0))
    eventually(lambda: state() == ("ada", "working", 1))

    assert editor.finish() == 0
    eventually(lambda: state() == ("ada", "lost", 1) and not spools(world))


def test_an_exchange_waits_in_the_spool_for_a_later_sync(world):
    editor = Editor(world)
    editor.play(Exchange().prompt(0, "Say a lot.").say(0, *["word " * 160] * 1200).end(0))
    editor.finish()
    assert len(list(spools(world)[0].glob("*.seg"))) > 1
    deliver(world)

    assert [row[0] for row in world.story()] == ["session_start", "prompt", "message", "turn_end", "session_end"]
    assert world.texts("message")[0].startswith("word word")


def spooled(world, talk):
    writer = SpoolWriter(str(world.data), {"command": ["agent"], "cwd": "/", "protocol": "acp"}, (80, 24))
    for side, _, line in talk.lines:
        writer.output(b"0" if side == "editor" else b"1", line)
    return writer


def test_a_long_wait_is_not_taken_for_the_end_while_the_agent_lives(world):
    writer = spooled(world, Exchange().prompt(0, "Go").call(0, "c1", "rm -r build").ask(0, "c1"))
    with world.store() as store, closing(SpoolReader.claim(spools(world)[0])) as reader:
        sender = AcpSender(reader, Machine("laptop", world.home, world.home))
        while sender.step(store):
            pass
        for _ in range(6):
            world.now += 600
            sender.heartbeat(store, world.now)
    writer.finish(0)

    assert world.session("ses_a", "state") == ("waiting",)


def test_bytes_that_the_spool_dropped_are_told_of_and_the_rest_is_read(world):
    talk = Exchange().prompt(0, "Go").say(0, *["x" * 50_000] * 50).end(0).prompt(0, "Again").end(0)
    spooled(world, talk).finish(0)
    sorted(spools(world)[0].glob("*.seg"))[1].unlink()
    with world.store() as store:
        deliver_finished(spools(world), store, Machine("laptop", world.home, world.home), lambda _: [], lambda: False)

    assert world.texts("prompt") == ["Go", "Again"]
    assert len(world.search("bytes of the exchange were not recorded")) == 1
