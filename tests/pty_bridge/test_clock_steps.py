"""A recording goes on as usual when the wall clock is stepped or the machine is suspended."""

import struct
import time
from contextlib import closing
from pathlib import Path

import pytest

from agenttrail_pty.delivery.acp_sender import AcpSender
from agenttrail_pty.delivery.sender import Sender
from agenttrail_pty.spool import layout
from agenttrail_pty.spool.reader import SpoolReader
from agenttrail_pty.spool.writer import SpoolWriter
from agenttrail_shippers.source import Machine
from support.harnesses.acp import Exchange
from support.harnesses.logs import DAY
from support.terminals.programs import Program
from support.terminals.terminal import spools, stored_lines
from support.world import eventually

HOUR = 3600


class Clocks:
    """The machine's clocks. `true` is the time that has really passed."""

    def __init__(self, monkeypatch):
        self.began, self.true, self.step, self.asleep = float(int(time.time())), 0.0, 0.0, 0.0
        monkeypatch.setattr(time, "time", lambda: self.began + self.true + self.step)
        monkeypatch.setattr(time, "monotonic", lambda: 1000 + self.true - self.asleep)
        monkeypatch.setattr(time, "clock_gettime", lambda _: 1000 + self.true)


class Run:
    """A spool that is delivered while it is written."""

    def __init__(self, world, store, clocks, **about):
        self.store, self.clocks = store, clocks
        self.writer = SpoolWriter(str(world.data), {"command": ["agent"], "cwd": "/work"} | about, (80, 24))
        self.reader, machine = SpoolReader.claim(spools(world)[0]), Machine("laptop", world.home, world.home)
        self.sender = AcpSender(self.reader, machine) if about else Sender(self.reader, machine, lambda _: [])

    def show(self, data, kind=layout.PIPED_OUT):
        self.writer.output(kind, data)
        for _ in range(10):
            self.clocks.true += 0.1
            self.writer.tick()
        while self.sender.step(self.store):
            pass

    def close(self):
        self.writer.finish(0)
        self.reader.close()


def state(world):
    [row] = world.sessions().values()
    return row["state"]


@pytest.mark.parametrize("collector_too", [False, True])
@pytest.mark.parametrize("steps", [[-HOUR], [8 * DAY, 0], [-HOUR, 0], [HOUR, -HOUR]])
def test_lines_questions_and_frames_go_on_in_order(world, monkeypatch, steps, collector_too):
    clocks = Clocks(monkeypatch)
    with world.store() as store, closing(Run(world, store, clocks)) as run:
        for number, clocks.step in enumerate([0, *steps]):
            run.show(b"y\nStep %d? [y/N] " % number)
        run.show(b"y\nzanzibar\n")
        world.now = time.time() if collector_too else clocks.began + clocks.true

        assert (world.search("zanzibar"), state(world)) == (["zanzibar"], "working")
        assert stored_lines(world) == ["y", *(f"Step {n}? [y/N] y" for n in range(len(steps) + 1)), "zanzibar"]
        with world.queries() as queries:
            times = [stored.ts - clocks.began for stored in queries.recordings.replay(1, 0)]
        assert times == pytest.approx([0, *range(len(steps) + 2)], abs=0.3)


@pytest.mark.parametrize(
    ("step", "asleep", "later", "ahead"),
    [(0, 8 * HOUR, 0, 0), (HOUR, 0, 30, -HOUR), (HOUR, 0, 61, 0), (-HOUR, 0, HOUR, 0.9 * HOUR), (-HOUR, 0, DAY, 0)],
    ids=["a suspend", "a brief step", "a step that lasts", "catching up", "caught up"],
)
def test_the_recording_returns_to_the_wall_clock(world, monkeypatch, step, asleep, later, ahead):
    clocks = Clocks(monkeypatch)
    with world.store() as store, closing(Run(world, store, clocks)) as run:
        clocks.step, clocks.asleep, clocks.true = step, asleep, asleep
        run.show(b"first\n")
        clocks.true += later
        printed_at = time.time()
        run.show(b"second\n")
        with world.queries() as queries:
            assert queries.recordings.screen(1).ts - printed_at == pytest.approx(ahead, abs=0.3)


def test_an_acp_exchange_keeps_its_durations(world, monkeypatch):
    clocks = Clocks(monkeypatch)
    talk = Exchange().prompt(0, "Go").call(0, "c1", "rm -r build").ask(0, "c1")
    asked = len(talk.lines)
    with world.store() as store, closing(Run(world, store, clocks, protocol="acp")) as run:
        for number, (side, _, line) in enumerate(talk.allow(0).lines):
            clocks.step = 8 * DAY if number == asked - 1 else -HOUR if number >= asked else 0
            run.show(line, b"0" if side == "editor" else b"1")
        world.now = time.time()

        assert state(world) == "working"
        assert world.events(kind="permission_decision")[0]["duration_s"] == pytest.approx(1, abs=0.2)


def test_a_flood_is_known_without_the_wall_clock(world, monkeypatch):
    clocks = Clocks(monkeypatch)
    with world.store() as store, closing(Run(world, store, clocks)) as run:
        clocks.step = -HOUR
        for _ in range(4):
            run.writer.output(layout.PIPED_OUT, bytes(layout.SEGMENT_BYTES))

        assert [run.reader.flooding(time.monotonic() + later) for later in (0, 1)] == [True, False]


def test_a_live_run_sends_a_heartbeat_at_each_jump_and_never_shows_as_ended(world):
    def step(seconds):
        with clock.open("r+b") as file:
            file.write(struct.pack("d", seconds))

    def seen_ahead():
        with world.queries() as queries:
            return round((queries.recordings.clips()[0].seen_at - time.time()) / HOUR)

    server = world.serve("collect")
    (clock := world.root / "clock").write_bytes(bytes(16))
    world.environ = {"PYTHONPATH": str(Path(__file__).parents[1] / "faults" / "site"), "FAULTS_CLOCK": str(clock)}
    program = Program(world).show("Continue? [y/N] ")
    eventually(lambda: program.row(server)["state"] == "waiting")
    step(2 * HOUR)
    eventually(lambda: seen_ahead() == 2)
    step(-HOUR)
    eventually(lambda: seen_ahead() == 0)
    program.show("y\nzanzibar\n").wait_for(server, "zanzibar")
    eventually(lambda: program.row(server)["state"] == "working")

    assert (program.row(server)["terminal_live"], program.exit()) == (True, 0)
