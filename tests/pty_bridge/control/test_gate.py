"""The relay's last check, on a real PTY, with the test in the companion's place."""

import json
import os
import select
import socket
import termios
import tty
from pathlib import Path

import pytest

from agenttrail_pty.relay.gate import Gate
from agenttrail_pty.relay.keyboard import InputProbe
from agenttrail_pty.spool import layout
from agenttrail_pty.spool.clock import uptime
from agenttrail_pty.spool.reader import SpoolReader
from agenttrail_pty.spool.writer import SpoolWriter
from support.world import PATIENCE_S

RECORD = {"showing": "s", "device": "phone", "action": "answer", "detail": "phone answered"}


class Rig:
    def __init__(self, home):
        self.master, self.program = os.openpty()
        tty.setraw(self.program)
        self.keyboard, self.keyboard_end = os.pipe()
        self.spool = SpoolWriter(str(home), {"command": ["x"], "cwd": "/"}, (80, 24))
        self.gate = Gate("secret", self.spool, self.spool.typed)
        self.gate.probe = InputProbe(self.master, os.ttyname(self.program), 0)
        self.companion = socket.socket(fileno=self.gate.connect())
        self.has_keys = False
        self.spool.output(layout.TERMINAL, b"Continue? [y/N] ")
        self.request = {"keys": "y", "seen": self.spool.screen_place, "inputs": 0, "deadline": uptime() + 3600}

    def serve(self, data):
        self.companion.sendall(data)
        self.gate.serve(self.master, [self.master, self.keyboard], self.has_keys, False)

    def ask(self, op, **fields):
        self.serve(json.dumps({"id": 1, "op": op, "record": RECORD} | self.request | fields).encode() + b"\n")
        return json.loads(self.companion.recv(4096))["result"]

    def given(self):
        os.write(self.master, b"\n")
        given = b""
        while not given.endswith(b"\n") and select.select([self.program], [], [], PATIENCE_S)[0]:
            given += os.read(self.program, 100)
        return given[:-1]

    def records(self):
        reader = SpoolReader.claim(Path(self.spool.path))
        reader.read_from(1)
        return [entry.action().record.detail for entry in reader.entries(2**20) if entry.kind == layout.ACTION]

    def print_unread(self):
        os.write(self.program, b"Delete everything? [y/N] ")
        select.select([self.master], [], [], PATIENCE_S)

    def hide_input(self):
        settings = termios.tcgetattr(self.program)
        settings[tty.LFLAG] |= termios.ICANON
        termios.tcsetattr(self.program, termios.TCSANOW, settings)

    def lose_output(self):
        self.spool._write = lambda *_: False
        self.spool.output(layout.TERMINAL, b"more")


@pytest.fixture
def rig(tmp_path):
    yield (made := Rig(tmp_path))
    for descriptor in (made.master, made.program, made.keyboard, made.keyboard_end):
        os.close(descriptor)


def test_a_request_is_written_once_and_is_recorded_even_if_the_companion_then_dies(rig):
    assert [rig.ask("write"), rig.ask("write")] == ["written", "typed"]
    rig.companion.close()
    rig.gate.serve(rig.master, [], False, False)

    assert (rig.given(), rig.records(), rig.gate.descriptors()) == (b"y", ["phone answered"], [])


@pytest.mark.parametrize(
    ("change", "objection"),
    [
        (Rig.print_unread, "busy"),
        (lambda rig: rig.spool.output(layout.TERMINAL, b"output that the companion has not seen"), "busy"),
        (Rig.lose_output, "lost"),
        (lambda rig: rig.spool.resize((40, 10)), "busy"),
        (lambda rig: os.write(rig.keyboard_end, b"n"), "busy"),
        (lambda rig: setattr(rig, "has_keys", True), "unread"),
        (lambda rig: rig.gate.passed_on(1, is_typing=True), "typed"),
        (lambda rig: rig.request.update(deadline=uptime()), "late"),
        (lambda rig: rig.request.update(deadline=float("nan")), "late"),
        (Rig.hide_input, "hidden"),
    ],
)
def test_nothing_is_written_unless_all_is_as_the_companion_saw_it(rig, change, objection):
    change(rig)

    assert (rig.ask("write"), rig.given(), rig.records()) == (objection, b"", [])


@pytest.mark.linux
def test_keys_are_never_put_behind_unread_ones_and_only_unread_ones_are_taken_back(rig):
    assert [rig.ask("write", keys="ab"), rig.ask("write", inputs=1)] == ["written", "unread"]
    assert [rig.ask("take_back", record=None), rig.ask("record"), rig.records()] == ["taken", "", []]
    assert rig.ask("write", inputs=1, keys="cd") == "written"
    assert (os.read(rig.program, 1), rig.ask("take_back"), rig.given()) == (b"c", "", b"d")


@pytest.mark.linux
def test_keys_do_not_join_a_line_that_was_typed_ahead_but_do_join_their_own(rig):
    settings = termios.tcgetattr(rig.program)
    settings[tty.LFLAG] |= termios.ICANON | termios.ECHO
    termios.tcsetattr(rig.program, termios.TCSANOW, settings)

    def see_echo():
        select.select([rig.master], [], [], PATIENCE_S)
        os.read(rig.master, 100)

    os.write(rig.master, b"y")
    see_echo()
    assert rig.ask("write", keys="n") == "written"
    see_echo()

    assert (rig.ask("write", keys="o", inputs=1), rig.given()) == ("written", b"no")


@pytest.mark.parametrize(
    "junk", [b"\xff\n", b"[]\n", b'{"op": "write", "keys": 1}\n', b"[" * 9999 + b"\n", b"{}\n{}\n"]
)
def test_a_companion_that_talks_nonsense_is_cut_off(rig, junk):
    rig.serve(junk)

    assert (rig.gate.descriptors(), rig.given()) == ([], b"")
