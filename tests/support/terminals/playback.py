"""Play output with known times."""

import json
from typing import NamedTuple

import msgspec

from agenttrail.terminal import Frame
from agenttrail_collector.terminals.frames import output
from agenttrail_pty.screen.playback import Playback, SavedPlayback
from agenttrail_pty.spool import layout
from agenttrail_pty.spool.reader import Entry

KEY = "sk-ant-api03-" + "Zq7Xw9Kp2Lm4" * 5


class Resize(NamedTuple):
    columns: int
    rows: int


class Input(NamedTuple):
    """What the relay noted about the program's input."""

    kind: bytes
    payload: bytes = b""


TYPED = Input(layout.TYPED)
READING = Input(layout.INPUT, layout.LINES + layout.BLOCKED)
READING_A_KEY = Input(layout.INPUT, layout.KEYS + layout.BLOCKED)
READING_UNSEEN = Input(layout.INPUT, layout.HIDDEN + layout.BLOCKED)
EDITING = Input(layout.INPUT, layout.KEYS + layout.UNKNOWN)
POLLING = Input(layout.INPUT, layout.LINES + layout.UNKNOWN)
WORKING = Input(layout.INPUT, layout.LINES + layout.BUSY)


def start(at, offset, size):
    return Entry(layout.START, at, json.dumps({"offset": offset, "size": size}).encode())


def entries(script, size):
    """A number in the script is a pause in seconds. All else is a resize, an `Input` or one read, and takes 20 ms."""
    now = 100.0
    yield start(now, 0, size)
    for step in script:
        pause = step if isinstance(step, int | float) else 0.02
        if isinstance(step, Resize):
            yield Entry(layout.RESIZE, now, json.dumps(step).encode())
        elif isinstance(step, Input):
            yield Entry(step.kind, now, step.payload)
        elif pause is not step:
            data = step if isinstance(step, bytes) else step.replace("\n", "\r\n").encode()
            yield Entry(layout.TERMINAL, now, data)
        yield from (Entry(layout.TICK, now + 0.008 + tenth / 10, b"") for tenth in range(max(1, int(pause * 10))))
        now += pause


def restarted(playback, recording="recording"):
    """Return a playback that resumes from this one's checkpoint, after that has been through JSON."""
    stored = json.dumps(msgspec.to_builtins(playback.save()))
    return Playback(recording, msgspec.convert(json.loads(stored), SavedPlayback), lambda *_: None)


def play(*script, size=(40, 6)):
    playback = Playback("recording", None, lambda *_: None)
    for entry in entries(script, size):
        playback.play(entry)
    playback.finish()
    return sorted(playback.take(), key=lambda record: record.seq)


def played(*script, size=(80, 24)):
    playback = Playback("recording", None, lambda *_: None)
    for entry in entries(script, size):
        playback.play(entry)
    return playback


def lines(*script, **options):
    return [record.text for record in play(*script, **options) if record.kind == "terminal_line"]


def drawn(*script, **options):
    records = play(*script, **options)
    return "".join(output(Frame.decode(record.text)) for record in records if record.kind == "terminal_frame")
