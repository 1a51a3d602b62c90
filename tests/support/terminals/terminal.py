"""A real PTY with a command in it, and what the bridge stored."""

import os
import select
import shutil
import subprocess
import sys
import termios

import psutil
import pytest

from support.world import COMMAND, PATIENCE_S, eventually

RUN = [*COMMAND, "run"]
ISOLATED = ["unshare", "--map-root-user", "--mount", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
# `wait("name")` lets a test pace a program: it returns once the test has made that file in the home folder.
PRELUDE = """
import os, signal, sys, termios, time, tty
def put(text): os.write(1, text if isinstance(text, bytes) else text.encode())
def wait(name):
    while not os.path.exists(name): time.sleep(0.01)
"""


def python(source):
    return [sys.executable, "-Sc", PRELUDE + source]


def need(*programs):
    if missing := [name for name in programs if not shutil.which(name)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Not on PATH: {missing}")


class Terminal:
    def __init__(self, world, command, size=(80, 24), **variables):
        self.master, self.slave = os.openpty()
        os.set_blocking(self.master, False)
        self.resize(*size)
        self.settings = termios.tcgetattr(self.slave)
        self.process = world.spawn(command, variables, preexec_fn=lambda: os.login_tty(os.dup(self.slave)))
        self.output, self._matched = b"", 0

    def resize(self, columns, rows):
        termios.tcsetwinsize(self.master, (rows, columns))

    def drain(self):
        """On macOS, reads give nothing once the session's leader has ended."""
        while select.select([self.master], [], [], 0)[0] and (more := os.read(self.master, 2**16)):
            self.output += more
        return self.output

    def type(self, data):
        while data:
            self.drain()
            if select.select([], [self.master], [], 0.01)[1]:
                data = data[os.write(self.master, data) :]

    def expect(self, text):
        try:
            eventually(lambda: text in self.drain()[self._matched :])
        except AssertionError:
            pytest.fail(f"No {text} in {self.output[self._matched :][-1000:]}")
        self._matched = self.output.index(text, self._matched) + len(text)

    def finish(self):
        eventually(lambda: (self.drain(), self.process.poll())[1] is not None)
        self.drain()
        return self.process.returncode


def piped(world, command, given=b"", **variables):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = world.spawn(command, variables, start_new_session=True, **pipes)
    return (*process.communicate(given, PATIENCE_S), process.returncode)


def sender_of(process):
    def found():
        try:
            return [each for each in psutil.Process(process.pid).children() if "companion" in "".join(each.cmdline())]
        except psutil.NoSuchProcess:
            return None

    return eventually(found)[0]


def spools(world):
    return sorted((world.data / "spool").glob("*"))


def deliver(world):
    eventually(lambda: world.run("sync") and not spools(world))


def stored_lines(world, session=None):
    with world.queries() as queries:
        clips = queries.terminal_of(session) if session else queries.recordings.clips()
        return [row["text"] for _, row in queries.recordings.lines(clips, None, False)]
