from contextlib import closing

import pytest

from agenttrail.sending.destination import Remote
from agenttrail.terminal import TerminalRecord
from agenttrail_collector.receivers.pacing import Pace
from agenttrail_shippers.delivery.otlp_sink import OtlpSink
from support.harnesses.logs import START
from support.world import eventually


def printing(count, kind="terminal_line"):
    return [TerminalRecord(f"rec-{number}", 0, START, kind, "text") for number in range(count)]


def test_only_many_terminals_that_print_at_once_are_asked_to_pause():
    times, pauses = [], []
    pace = Pace(lambda: times[-1])
    for records, now in (printing(10), 0), (printing(50, "terminal_alive"), 0), (printing(57), 1), ([], 2), ([], 4):
        times.append(now)
        pace.note(records)
        pauses.append(pace.pause_s)

    assert pauses == [0, 0, 0.1, 0.1, 0]


@pytest.mark.parametrize(
    ("printing_count", "watched_s", "unwatched_s"), [(12, 0, 0), (21, 0.02, 0.08), (57, 0.1, 0.3), (192, 0.4, 0.4)]
)
def test_in_a_crowd_a_terminal_that_nobody_watches_pauses_for_longer(printing_count, watched_s, unwatched_s):
    pace, (watched, unwatched) = Pace(lambda: 0), printing(2)
    pace.note(printing(printing_count))
    pace.watched = {watched.recording}

    assert pace.pause_for([unwatched]) == unwatched_s
    assert pace.pause_for([watched]) == pace.pause_for([unwatched, watched]) == pace.pause_for([]) == watched_s


def test_a_sender_learns_the_pause_from_the_answer(world):
    server = world.serve()
    with closing(OtlpSink(Remote(f"http://127.0.0.1:{server.port}", server.token), 3600)) as sink:
        sink.send_terminal(printing(1))
        alone = sink.pause_s
        eventually(lambda: sink.send_terminal(printing(250)) or sink.pause_s)  # They count for 2 s.

    assert (alone, sink.pause_s) == (0, 0.5)
