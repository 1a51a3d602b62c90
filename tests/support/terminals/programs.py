"""Recorded terminals: real programs under `agenttrail run`, and recordings with chosen times."""

import sys
from contextlib import contextmanager
from itertools import count

from agenttrail.events import Session
from agenttrail.terminal import HARNESS, Frame, TerminalRecord
from support.harnesses.logs import START, event
from support.world import eventually

_PUPPET = """
import itertools, pathlib, sys, time
for step in itertools.count():
    path = pathlib.Path(sys.argv[1], str(step))
    while not path.exists():
        time.sleep(0.01)
    if not (data := path.read_bytes()):
        break
    sys.stdout.buffer.write(data)
    sys.stdout.flush()
"""


class Program:
    """A program under the bridge that prints what the test tells it to. Its output must fit in a pipe."""

    def __init__(self, world, agent="a", ticket="T-1"):
        self.agent, self._steps, self._folder = agent, count(), world.root / f"steps-{agent}"
        self._folder.mkdir()
        script = world.root / "puppet.py"
        if not script.exists():
            script.write_text(_PUPPET)
        self.process = world.start(
            "run", "--agent", agent, "--ticket", ticket, "--", sys.executable, script, self._folder
        )

    def show(self, text):
        (draft := self._folder / "draft").write_text(text)
        draft.rename(self._folder / str(next(self._steps)))
        return self

    def exit(self):
        self.show("")
        return self.process.wait()

    def row(self, server):
        return eventually(lambda: server.items("sessions", agent=self.agent))[0]

    def wait_for(self, server, line):
        """Return the program's session once the line is stored."""
        key = self.row(server)["key"]
        eventually(lambda: line in [each["text"] for each in server.items("terminal", session=key)])
        return self.row(server)


class Recording:
    """Write a recording straight to a store. A time is given in seconds after `START`."""

    def __init__(self, store, name="rec", at=0, agent="a", ticket="T-1"):
        self._store, self.id, self._seq = store, name, count()
        self._deliver = store.send_terminal
        self.session = Session(HARNESS, name, agent=agent, ticket=ticket)
        self._event("session_start", at, since=START + at, title=f"program {name}")

    def _event(self, kind, at, **data):
        self._store.send([event(kind, at, self.session, route="terminal", data={"recording": self.id} | data)])

    def _send(self, at, kind, texts):
        self._deliver([TerminalRecord(self.id, next(self._seq), START + at, kind, each) for each in texts])
        return self

    @contextmanager
    def in_one_commit(self):
        """A commit for each is slow for hundreds of frames."""
        self._deliver = (records := []).extend
        yield self
        self._deliver = self._store.send_terminal
        self._deliver(records)

    def lines(self, at, *texts):
        return self._send(at, "terminal_line", texts)

    def draw(self, at, text, row=0, key=False, size=(80, 24)):
        return self._send(at, "terminal_frame", [Frame(size, key, [], [(row, text)], None).encode()])

    def fill(self, at, rows, size):
        """Show these texts, by row, on an otherwise blank screen."""
        return self._send(at, "terminal_frame", [Frame(size, True, [], list(rows.items()), None).encode()])

    def screen(self, at, text):
        """Show one line on an otherwise blank screen."""
        return self.draw(at, text, key=True).lines(at, text)

    def link(self, at, session):
        """From this time on, the terminal shows that session."""
        self.session = session
        self._event("config", at, since=START + at)
        return self

    def end(self, at):
        self._event("session_end", at, exit_code=0)
        return self
