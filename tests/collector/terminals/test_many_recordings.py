"""One commit holds a little from each of many recordings."""

from agenttrail.terminal import Frame, TerminalRecord
from support.harnesses.logs import START
from support.terminals.programs import Recording

FRAME = Frame((80, 24), True, [], [], None).encode()


def output(name, seq):
    return [
        TerminalRecord(name, seq, START + seq, "terminal_frame", FRAME),
        TerminalRecord(name, seq + 1, START + seq, "terminal_line", f"{name} {seq}"),
    ]


def test_each_recording_gets_its_own_records_once_though_they_are_mixed_and_repeated(world):
    world.now = START + 10
    with world.store() as store:
        for name in "ab":
            Recording(store, name)
        store.send_terminal([*output("a", 4), *output("b", 0), *output("a", 4), *output("new", 0)])
        store.send_terminal([*output("b", 0), *output("a", 2), *output("b", 6), *output("a", 4)])

    with world.queries() as queries:
        recordings = queries.recordings
        stored = [
            (
                [line["text"] for _, line in recordings.lines([clip])],
                [frame.seq for frame in recordings.frames(clip.number)],
                clip.active_at - START,
            )
            for clip in (*recordings.named("a"), *recordings.named("b"))
        ]
    assert stored == [(["a 2", "a 4"], [2, 4], 4), (["b 0", "b 6"], [0, 6], 6)]
