"""The retention as people type it, and the question before a lower one."""

import subprocess
import sys

import pytest

from agenttrail.errors import AgenttrailError
from agenttrail.times import format_duration, parse_moment
from agenttrail_shippers.settings import load_settings
from support.harnesses.logs import DAY, START, event
from support.terminals.programs import Recording
from support.terminals.terminal import Terminal
from support.world import COMMAND


@pytest.fixture
def world(world):
    with world.store() as store:
        store.send([event("prompt", -3 * DAY, "old", body="Old"), event("prompt", 0, "new", body="New")])
        Recording(store, at=-3 * DAY).screen(-3 * DAY, "Printed").end(-3 * DAY)
    return world


@pytest.mark.parametrize(
    ("typed", "read"),
    [
        ("6min", "6min"),
        ("90 Minutes", "90min"),
        ("6mo", "180d"),
        ("6 months", "180d"),
        ("1y", "365d"),
        ("1.5 years", "13140h"),
        ("2  weeks", "14d"),
        ("1234567s", "1234567s"),
        (" Forever ", "forever"),
        ("999y", "forever"),
    ],
)
def test_a_retention_is_read_as_meant_and_printed_so_that_it_can_be_read_again(typed, read):
    retention_s = load_settings(retention=typed).retention

    assert (format_duration(retention_s), load_settings(retention=read).retention) == (read, retention_s)


@pytest.mark.parametrize("typed", ["6m", "6M", "6 m"])
def test_a_bare_m_is_refused_as_a_retention_but_not_as_an_age(typed):
    with pytest.raises(AgenttrailError, match=r"--retention: .* minutes or months; write 6min or 6mo"):
        load_settings(retention=typed)
    assert parse_moment(typed, START) == START - 360


def test_forever_keeps_what_is_decades_old(world):
    server = world.serve("up", "--retention", "forever")
    with world.store() as store:
        store.send([event("prompt", -20 * 365 * DAY, "ancient", body="Ancient")])
    world.sync()

    assert "Sessions are kept forever" in server.output
    assert [row["body"] for row in server.items("events", kind="prompt")] == ["Ancient", "Old", "New"]
    assert [row["body"] for row in server.items("search", q="printed")] == ["Printed"]


@pytest.mark.parametrize(
    ("command", "answer", "left"),
    [("up", b"\n", 3), ("collect", b"\x04", 3), ("sync", b"no\n", 3), ("sync", b"Y\n", 1)],
)
def test_on_a_terminal_lowering_says_what_would_go_and_asks_first(world, command, answer, left):
    terminal = Terminal(world, [*COMMAND, command, "--retention", "1d"], AGENTTRAIL_GRPC_PORT="0")
    for words in (b"from 7d to 1d", b"2 sessions", b"1 recorded terminal, for good", b"[y/N] "):
        terminal.expect(words)
    assert len(world.sessions()) == 3
    terminal.type(answer)

    assert (terminal.finish(), len(world.sessions())) == (int(left == 3), left)


def test_nothing_is_asked_if_nothing_would_go_or_nobody_is_there(world):
    assert Terminal(world, [*COMMAND, "sync", "--retention", "5d"]).finish() == 0
    assert world.spawn([*COMMAND, "sync", "--retention", "1d"], stdin=subprocess.DEVNULL).wait() == 0
    assert set(world.sessions()) == {"new"}


def test_the_question_is_asked_on_a_terminal_that_belongs_to_another_user(world):
    """This happens after `su`. Root can open any terminal, so the refusal is injected."""
    program = """import sys
from agenttrail_cli.main import main
def refuse(event, arguments):
    if event == "open" and str(arguments[0]).startswith(("/dev/pts/", "/dev/ttys")):
        raise PermissionError(13, "Permission denied")
sys.addaudithook(refuse)
main()"""
    terminal = Terminal(world, [sys.executable, "-c", program, "sync", "--retention", "1d"])
    terminal.expect(b"[y/N] ")
    terminal.type(b"y\n")

    assert (terminal.finish(), set(world.sessions())) == (0, {"new"})


def test_the_question_is_asked_on_the_terminal_when_both_outputs_go_to_a_file(world):
    terminal = Terminal(world, ["sh", "-c", '"$@" >/dev/null 2>&1', "sh", *COMMAND, "sync", "--retention", "1d"])
    terminal.expect(b"[y/N] ")
    terminal.type(b"n\n")

    assert (terminal.finish(), len(world.sessions())) == (1, 3)
