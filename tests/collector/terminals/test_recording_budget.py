"""Recordings stay within their disk budget, and say where they were trimmed."""

import re

import pytest

from agenttrail.bookmarks import Bookmark
from agenttrail.terminal import Frame, TerminalRecord
from agenttrail_collector.terminals import recording_budget
from agenttrail_collector.terminals.frames import folded
from agenttrail_collector.terminals.line_store import ROW_BYTES
from support.harnesses.logs import START
from support.terminals.programs import Recording
from support.terminals.terminal import stored_lines

MARK = re.compile(r"\[([\d,]+) lines and part of the replay were removed here, .*\]")


@pytest.fixture(autouse=True)
def small_budgets(monkeypatch):
    monkeypatch.setattr(recording_budget, "ONE_RECORDING_BYTES", 2**19)
    monkeypatch.setattr(recording_budget, "ALL_RECORDINGS_BYTES", 2**20)


def text(name, number):
    return f"{name} n{number} " + " ".join(f"{hash((number, word)) % 2**32:x}" for word in range(20))


def batches(name, lines):
    """Yield 200 lines at a time, with a frame that draws their count under a heading that only the first has."""
    for at in range(0, lines, 200):
        frame = Frame((80, 24), not at, [], [(1, str(at)), *([] if at else [(0, "heading")])], None).encode()
        yield [TerminalRecord(name, 2 * at, START + at, "terminal_frame", frame)] + [
            TerminalRecord(name, at + n + 1, START + at, "terminal_line", text(name, n)) for n in range(at, at + 200)
        ]


def record(store, name, lines):
    recording = Recording(store, name)
    for batch in batches(name, lines):
        store.receive([], {"a write that waits for no other": 0}, batch)
    return recording


def missing(world, name, lines):
    """Return how many lines were trimmed. They must be one range, whose place and length the gap's line gives."""
    found, printed = stored_lines(world, name), [text(name, number) for number in range(lines)]
    at, count = next(((at, int(m[1].replace(",", ""))) for at, x in enumerate(found) if (m := MARK.match(x))), (0, 0))
    assert found == [*printed[:at], *found[at : at + bool(count)], *printed[at + count :]]
    return count


def test_a_recording_over_its_budget_keeps_its_beginning_and_its_end(world):
    with world.store() as store:
        record(store, "flood", 8000).end(8000)
        for batch in batches("flood", 8000):  # As after a sender's crash.
            store.receive([], {"a write that waits for no other": 0}, batch)

    gone = missing(world, "flood", 8000)
    assert (5500 < gone < 6500, len(world.stored_bytes()) < 1.6 * 2**20) == (True, True)
    assert [len(world.search(word)) for word in ("n0", "n4000", "n7999", "removed")] == [1, 0, 1, 1]
    assert world.session("flood", "exit_code") == (0,)
    with world.queries() as queries:
        assert queries.status()["drops"][recording_budget.TRIMMED] == gone
        assert queries.recordings.screen(1).frame.rows == [(0, "heading"), (1, "7800")]
        frames = [stored.frame for stored in queries.recordings.replay(1, 0)]
    assert folded(frames).rows == [(0, "heading"), (1, "7800")]
    assert [MARK.match(row)[1] for frame in frames for row in frame.scrolled] == [f"{gone:,}"]


def test_over_the_total_the_largest_gives_way_and_a_bookmarked_one_never(world):
    sizes = {"kept": 2000, "small": 200, **{f"large-{number}": 1000 for number in range(6)}}
    with world.store() as store:
        store.receive([], {}, bookmarks=[Bookmark(Recording(store, "kept").session, "b", START, "Look", START)])
        for name, lines in sizes.items():
            record(store, name, lines)

    left = {name: lines - missing(world, name, lines) for name, lines in sizes.items()}
    assert (left.pop("kept"), left["small"], min(left.values()) >= 100) == (2000, 200, True)
    assert 2**19 < sum(left.values()) * (ROW_BYTES + len(text("large-0", 0))) < 2**20
