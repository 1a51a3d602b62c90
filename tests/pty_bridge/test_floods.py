"""A flood of output takes little room, hides no exit and holds up no other spool."""

import json
import random
import re
from contextlib import closing
from itertools import count
from types import SimpleNamespace

import pytest

from agenttrail.errors import Unavailable
from agenttrail.terminal import TerminalRecord
from agenttrail_collector.terminals.frames import output
from agenttrail_pty.delivery import backlog, sender
from agenttrail_pty.spool import layout
from agenttrail_pty.spool.reader import SpoolReader
from agenttrail_pty.spool.writer import SpoolWriter
from agenttrail_shippers.source import Machine
from support.terminals.playback import KEY, drawn, lines
from support.terminals.terminal import RUN, deliver, piped, spools, stored_lines
from support.world import eventually

pytestmark = pytest.mark.soak


def unfolded(found):
    folds = ((re.fullmatch(r"\[([\d,]+) more times\] (.*)", line), line) for line in found)
    return [each for fold, line in folds for each in ([fold[2]] * int(fold[1].replace(",", "")) if fold else [line])]


def test_two_megabytes_of_yes_are_a_count(world):
    assert piped(world, [*RUN, "sh", "-c", "yes | head -c 2000000; echo end"])[2] == 0
    deliver(world)

    assert len(world.stored_bytes()) < 4_000_000
    found = stored_lines(world)
    assert (found[:100], unfolded(found), len(found) < 200) == (["y"] * 100, ["y"] * 10**6 + ["end"], True)
    assert sorted(world.search("more times")) == sorted(found[100:-1])
    with world.queries() as queries:
        replay = "".join(output(stored.frame) for stored in queries.recordings.replay(1, 0))
    assert [line for line in found if line not in replay] == []


@pytest.mark.parametrize(("times", "last"), [(100, []), (101, ["ok"]), (102, ["[2 more times] ok"])])
def test_a_short_run_is_exact(times, last):
    assert lines("ok\n" * times, "end\n") == [*["ok"] * 100, *last, "end"]


@pytest.mark.parametrize("seed", range(8))
def test_runs_keep_their_counts_and_their_order_however_they_are_split(seed):
    chance, script = random.Random(seed), []
    texts = ["y", "n", "", "wide " * 10 + "end", "日本語", f"key {KEY}"]
    printed = [text for _ in range(6) for text in [chance.choice(texts)] * chance.choice([1, 50, 150, 1500])]
    data = "".join(f"\x1b[32m{line}\x1b[m\r\n" if seed % 2 else f"{line}\r\n" for line in printed).encode()
    while data:
        size = chance.choice([1, 7, 1500, 4096, 9000])
        script, data = [*script, data[:size], *chance.choice([[], [], [], [0.5]])], data[size:]

    assert unfolded(lines(*script)) == [line.replace(KEY, "[masked]") for line in printed if line]


def test_the_screen_goes_on_after_a_run():
    assert drawn("y\n" * 5000, 1, "end").endswith("\x1b[6H\x1b[2Kend\x1b[6;4H\x1b[?25h")


def write_spool(world, name, steps, status=0):
    """Each line takes 64 KiB, so 16 fill a segment."""
    writer = SpoolWriter(str(world.data), {"command": [name], "cwd": "/work"}, (80, 1))
    for number in range(steps):
        writer.output(layout.PIPED_OUT, b"\r" * 2**16 + f"{name} {number}\n".encode())
    writer.finish(status)


def test_a_count_is_searchable_while_the_program_runs(world):
    writer = SpoolWriter(str(world.data), {"command": ["yes"], "cwd": "/work"}, (80, 24))
    writer.output(layout.PIPED_OUT, b"y\n" * 5000)
    with world.store() as store, closing(SpoolReader.claim(spools(world)[0])) as reader:
        sending = sender.Sender(reader, Machine("laptop", world.home, world.home), lambda _: [])

        def counted():
            writer.tick()
            sending.step(store)
            return len(unfolded(stored_lines(world))) == 5000

        eventually(counted)
    writer.finish(0)


def test_an_exit_is_delivered_ahead_of_the_backlog(world):
    write_spool(world, "flood", 40, status=3)
    with world.store() as store, closing(SpoolReader.claim(spools(world)[0])) as reader:
        sending = sender.Sender(reader, Machine("laptop", world.home, world.home), lambda _: [])
        sending.step(store)
        [early] = world.sessions().values()
        assert (early["state"], early["exit_code"], len(stored_lines(world)) < 10) == ("failed", 3, True)
        while not sending.done:
            sending.step(store)

    assert stored_lines(world) == [f"flood {number}" for number in range(40)]
    assert world.texts("session_end") == ["Exited with status 3"]


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("failing", range(5))
def test_what_was_played_ahead_of_a_batch_that_failed_is_not_lost(world, failing, restarts):
    write_spool(world, "flood", 36)
    arrived, calls, machine = {}, count(), Machine("laptop", world.home, world.home)

    def send_terminal(records):
        if next(calls) == failing:
            raise Unavailable("The collector is away.")
        arrived.update({each.seq: each.text for each in records if each.kind == "terminal_line"})

    sink = SimpleNamespace(send=lambda events: {}, send_terminal=send_terminal)
    with closing(SpoolReader.claim(spools(world)[0])) as reader:
        sending = sender.Sender(reader, machine, lambda _: [])
        while not sending.done:
            try:
                sending.step(sink)
            except Unavailable:
                sending = sender.Sender(reader, machine, lambda _: []) if restarts else sending

    assert (next(calls) > 5, list(arrived.values())) == (True, [f"flood {number}" for number in range(36)])


@pytest.mark.parametrize("most_open", [16, 1])
def test_spools_take_turns_also_with_one_that_finishes_meanwhile(world, monkeypatch, most_open):
    monkeypatch.setattr(backlog, "_MOST_OPEN", most_open)
    write_spool(world, "flood", 60)
    flood, arrived = spools(world), []
    write_spool(world, "waiting", 1)
    with world.store() as store:

        def send_terminal(records, send=store.send_terminal):
            if not arrived:
                write_spool(world, "later", 1)
            arrived.extend(each.text for each in records)
            send(records)

        store.send_terminal, folders = send_terminal, [*dict.fromkeys(flood + spools(world))]
        backlog.deliver_finished(folders, store, Machine("laptop", world.home, world.home), lambda _: [], lambda: False)

    assert max(arrived.index("waiting 0"), arrived.index("later 0")) < arrived.index("flood 40")
    assert (len(stored_lines(world)), spools(world)) == (62, [])


@pytest.mark.parametrize("checkpoint", [None, {"segment": 1}])
def test_a_segment_that_0_1_0_partly_delivered_is_not_counted_again(world, checkpoint):
    writer = SpoolWriter(str(world.data), {"command": ["yes"], "cwd": "/work"}, (80, 24))
    for data in (b"y\n" * 300 + b"\r" * 2**16, b"y\n" * 300 + b"\r" * (2**20 - 2**16), b"y\n" * 5000):
        writer.output(layout.PIPED_OUT, data)
    writer.finish(0)
    [folder] = spools(world)
    header = json.loads((folder / layout.HEADER).read_text())
    old_header = {name: header[name] for name in ("format", "id", "started_at", "command", "cwd")}
    (folder / layout.HEADER).write_text(json.dumps(old_header))
    if checkpoint:
        (folder / "checkpoint.json").write_text(json.dumps(checkpoint))
    with world.store() as store:
        # Its first step sent two frames, and the 277 lines that had scrolled off.
        sent = [
            TerminalRecord(writer.id, 2**24 + 2 + n, header["started_at"], "terminal_line", "y") for n in range(277)
        ]
        store.send_terminal(sent)
        backlog.deliver_finished(
            [folder], store, Machine("laptop", world.home, world.home), lambda _: [], lambda: False
        )

    assert (unfolded(stored_lines(world)), len(stored_lines(world)) < 1000) == (["y"] * 5600, True)
