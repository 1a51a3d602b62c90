"""The screen that answers are checked against, and their record, both of which come from the spool."""

import json
from contextlib import closing
from pathlib import Path
from unittest.mock import ANY

import pytest

from agenttrail.events import Session
from agenttrail_pty.control.live_screen import LiveScreen, Start
from agenttrail_pty.delivery.controlling import checkpoint_in
from agenttrail_pty.delivery.linking import Link
from agenttrail_pty.delivery.sender import Sender
from agenttrail_pty.spool import layout
from agenttrail_pty.spool.reader import SpoolReader
from agenttrail_pty.spool.writer import SpoolWriter
from agenttrail_shippers.source import Machine
from support.exports import export
from support.stack.receivers import Loki
from support.world import eventually


@pytest.fixture
def spool(world):
    return SpoolWriter(str(world.data), {"command": ["claude"], "cwd": "/shop"}, (80, 24))


def show(spool, text, in_new_segment=False):
    if in_new_segment:
        spool._close_segment()
    spool.output(layout.TERMINAL, text.encode())
    spool.tick()


def texts(screen):
    eventually(screen.catch_up)
    return [line.text for line in screen.playback.view().lines]


def deliver(world, spool, *links):
    """Do as a sender that has just been restarted."""
    with world.store() as store, closing(SpoolReader.claim(Path(spool.path))) as reader:
        sender = Sender(reader, Machine("laptop", world.home, world.home, {}), lambda machine: [])
        sender.linker.links += links
        while sender.step(store):
            pass


def test_the_screen_is_known_past_deleted_segments_and_floods(world, spool):
    folder = Path(spool.path)
    screen = LiveScreen(folder, lambda: checkpoint_in(folder))
    show(spool, "one\r\n")
    assert texts(screen) == ["one"]
    for text in ("two\r\n", "three\r\n"):
        show(spool, text, in_new_segment=True)
    deliver(world, spool)
    assert (texts(screen), screen.place >= spool.screen_place) == (["one", "two", "three"], True)

    show(spool, "\x1b[m" * 2**17 + "four\r\n")
    show(spool, "five", in_new_segment=True)
    played = screen.entries_played
    assert [screen.catch_up(), screen.catch_up(), screen.entries_played] == [False, False, played]
    deliver(world, spool)
    assert texts(screen) == ["one", "two", "three", "four", "five"]


def test_what_was_on_the_screen_before_lost_output_is_not_trusted(spool, monkeypatch):
    screen = LiveScreen(Path(spool.path), lambda: Start(1, None))
    show(spool, "Run ls? [y/N] ")
    with monkeypatch.context() as full_disk:
        full_disk.setattr(spool, "_write", lambda *_: False)
        show(spool, "\rRun rm? [y/N] ")
    show(spool, "\x1b[m", in_new_segment=True)

    assert texts(screen) == []


@pytest.mark.parametrize("with_text", [True, False])
def test_a_reply_that_came_before_its_session_lands_in_it_once_and_is_exported(world, spool, with_text):
    record = {"showing": "s", "device": "tablet", "action": "reply", "detail": "tablet replied", "body": "Fix the cart"}
    spool.action({"record": record, "ago_s": 0})
    show(spool, "Working", in_new_segment=True)
    deliver(world, spool)
    kept = json.loads(Path(spool.path, "actions.json").read_text())
    assert kept == {"actions": [{"ts": ANY, "record": record | {"is_partial": False}}]}
    for _ in range(2):
        deliver(world, spool, Link(Session("claude-code", "s1"), world.now + 5, world.now + 5))

    [event] = world.events("s1", "command")
    assert (event["body"], event["data"]["device"], event["data"]["action"]) == ("Fix the cart", "tablet", "reply")
    with closing(Loki()) as loki:
        export(world, "loki", loki.url, with_text=with_text)
        [exported] = [repr(each) for each in loki.of("event") if "'s1'" in repr(each) and "command" in repr(each)]
    assert ("tablet" in exported, "Fix the cart" in exported) == (True, with_text)
