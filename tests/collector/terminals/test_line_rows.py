"""Lines that share rows are read as if each had its own."""

import random
from itertools import count

import pytest

from agenttrail.terminal import TerminalRecord
from agenttrail.times import microseconds
from agenttrail_collector.terminals import line_rows, line_store
from agenttrail_collector.terminals.line_rows import LinePlace
from support.harnesses.logs import START
from support.terminals.programs import Recording


def line(seq, at=0, text="text"):
    return TerminalRecord("rec", seq, START + at, "terminal_line", text)


@pytest.mark.parametrize("seed", range(3))
def test_every_way_of_reading_gives_what_a_list_of_the_lines_would(world, seed):
    chance, numbers, places = random.Random(seed), count(1), {}
    with world.store() as store:
        for _ in range(8):  # The batches overlap, and come in any order.
            first, at = chance.randrange(600), chance.randrange(3)
            seqs = range(first, first + chance.choice([1, 2, 64, 65, 150]))
            store.send_terminal([line(seq, at) for seq in seqs])
            ts_us = microseconds(START + at)
            places |= {seq: LinePlace(next(numbers), 1, seq, ts_us) for seq in seqs if seq not in places}
        with store.writing() as db:
            removed, size = db.execute("SELECT number, count FROM lines LIMIT 1 OFFSET 2").fetchone()
            line_store.remove(db, 1, [removed])
            stored = [each for each in places.values() if not removed - size < each.number <= removed]
            by_seq, middle = sorted(stored, key=lambda each: each.seq), microseconds(START + 1)

            assert list(line_rows.numbered(db, range(2000))) == stored
            for after, last in (sorted(chance.choices(range(len(places) + 2), k=2)) for _ in range(30)):
                inside = [each for each in stored if after < each.number <= last and each.ts_us <= middle]
                assert list(line_rows.between(db, after, last, f"ts <= {middle}")) == inside
                assert line_rows.count_between(db, after, last, f"ts <= {middle}") == len(inside)
            for seq in chance.sample(range(-1, 760), 30):
                later = [each for each in by_seq if each.seq > seq and each.ts_us >= middle]
                earlier = [each for each in reversed(by_seq) if each.seq < seq and each.ts_us >= middle]
                assert list(line_rows.following(db, 1, seq, middle, 2**62)) == later
                assert list(line_rows.following(db, 1, seq, middle, 2**62, backwards=True)) == earlier
            for ts_us, first in {each.ts_us: each.seq for each in reversed(by_seq)}.items():
                assert line_rows.first_seq_at(db, 1, ts_us) == first


@pytest.mark.parametrize(("length", "rows"), [(10, 10), (1000, 80), (9000, 640)])
def test_a_flood_takes_few_rows_unless_its_lines_are_long(world, length, rows):
    with world.store() as store:
        Recording(store)
        store.send_terminal([line(seq, text=f"n{seq:03}".ljust(length)) for seq in range(640)])
        with store.writing() as db:
            assert db.execute("SELECT count(*), sum(count) FROM lines").fetchone() == (rows, 640)

    assert [found.rstrip() for found in world.search("n100")] == ["n100"]
