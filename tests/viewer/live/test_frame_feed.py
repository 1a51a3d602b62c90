"""What viewers are sent of the frames that the store gains."""

import msgspec
import pytest

from agenttrail.terminal import Frame, TerminalRecord
from agenttrail_viewer.live.frame_feed import read_tails
from agenttrail_viewer.live.terminals import Traffic, Viewer
from support.harnesses.logs import START

CLEAR = "\x1b[2J"


def frame(seq, recording="rec", text=""):
    encoded = Frame((80, 50), seq == 0, [], [(seq % 50, f"<{seq}>{text}")], None).encode()
    return TerminalRecord(recording, seq, START + seq, "terminal_frame", encoded)


class Wall:
    def __init__(self, store):
        self.store, self.cursor, self.tails, self.statements = store, 0, {}, []

    def add(self, *frames, watched=("rec",)):
        self.store.send_terminal(frames)
        with self.store.readers.view() as db:
            db.set_trace_callback(self.statements.append)
            self.cursor, self.tails = read_tails(db, self.cursor, self.tails, watched)
            db.set_trace_callback(None)

    def sent(self, viewer, recording="rec"):
        """Return the marks that each row of its next message draws, and whether it is a whole screen."""
        rows = msgspec.json.decode(msgspec.json.encode(viewer.next_message(self.tails))).get(recording, [])
        return [([seq for seq in range(50) if f"<{seq}>" in row["body"]], CLEAR in row["body"]) for row in rows]


@pytest.fixture
def wall(world):
    with world.store() as store:
        yield Wall(store)


def viewer(*recordings):
    new = Viewer(Traffic())
    new.watch(recordings or ["rec"])
    return new


def test_each_frame_is_sent_once_and_in_order_though_requests_are_repeated(wall):
    early, late = viewer(), viewer()
    wall.add()
    assert wall.sent(early) == []
    wall.add(frame(0))
    assert wall.sent(early) == [([0], True)]

    wall.add(frame(0), frame(3, text="long enough to be compressed " * 40), frame(2), frame(1, "other"))
    wall.add(frame(2), frame(3), frame(5))

    assert wall.sent(early) == [([2], False), ([3], False), ([5], False)]
    assert (wall.sent(late), wall.sent(early), wall.sent(late)) == ([([0, 2, 3, 5], True)], [], [])


def test_a_commit_that_fails_sends_nothing_and_its_repeat_sends_all(wall):
    watching = viewer()
    wall.add(frame(0))
    wall.sent(watching)
    with pytest.raises(AttributeError):
        wall.store.receive([], {}, [frame(1)], ["not a bookmark"])

    wall.add()
    assert wall.sent(watching) == []
    wall.add(frame(1), frame(2))
    assert wall.sent(watching) == [([1], False), ([2], False)]


@pytest.mark.parametrize(
    "later",
    [
        pytest.param([frame(1)], id="out of order"),
        pytest.param([frame(seq) for seq in range(3, 28)], id="many"),
        pytest.param([frame(seq) for seq in range(3, 5010)], id="more than are read"),
        pytest.param([frame(3, text="x" * 50_000)], id="long"),
    ],
)
def test_frames_that_cannot_be_passed_on_become_the_whole_screen(wall, later):
    watching = viewer()
    wall.add(frame(0), frame(2))
    wall.sent(watching)

    wall.add(*later)

    rows = {each.seq % 50: each.seq for each in [frame(0), frame(2), *later]}
    ((marks, is_whole),) = wall.sent(watching)
    assert (marks, is_whole) == (sorted(seq for seq in rows.values() if seq < 50), True)
    assert wall.tails["rec"].screen.seq == max(rows.values())
    assert sum(map(len, wall.tails["rec"].frames)) < 48_000


def test_a_damaged_recording_does_not_stop_the_others(wall):
    wall.add(frame(0, "bad"), frame(0), watched=())
    with wall.store.writing() as db:
        db.execute("UPDATE frames SET body = x'00' WHERE number = 1")

    wall.add(watched=["bad", "rec"])

    assert (wall.tails["bad"], wall.sent(viewer())) == (None, [([0], True)])


def test_a_commit_costs_one_query_however_many_recordings_are_watched(wall):
    names = [f"rec-{number}" for number in range(30)]
    wall.add(*(frame(0, name) for name in names), watched=names)
    wall.statements.clear()

    wall.add(*(frame(1, name) for name in names), watched=names)

    assert (len(wall.statements), [wall.tails[name].screen.seq for name in names]) == (1, [1] * 30)


def test_recordings_that_a_message_has_no_room_for_come_first_in_the_next(wall):
    names = [*"abc"]
    watching = viewer(*names)
    wall.add(*(frame(0, name, "x" * 300_000) for name in names), watched=names)
    first = [*watching.next_message(wall.tails)]
    wall.add(*(frame(50, name, "x" * 300_000) for name in names), watched=names)
    watching.ask()

    assert (first, watching.is_due.is_set(), [*watching.next_message(wall.tails)]) == (["a", "b"], True, ["c", "a"])
