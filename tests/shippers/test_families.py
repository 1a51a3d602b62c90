"""Random families of sessions give the totals of their generator, however their files arrive."""

import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.exports import export
from support.harnesses.writers.families import COUNTS, Families
from support.stack.receivers import Loki
from support.world import World


def pieces(chance, transcripts):
    """Cut each file at any bytes, and shuffle the pieces so that each file's stay in order."""
    parts = {}
    for each in transcripts:
        text = each.text()
        cuts = sorted(chance.randrange(len(text)) for _ in range(chance.randrange(3)))
        parts[each.path] = [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    order = [path for path in parts for _ in parts[path]]
    chance.shuffle(order)
    return [(path, parts[path].pop(0)) for path in order]


def deliver(world, parts, after_each):
    for name, part in parts:
        path = world.home / ".claude/projects/-work-shop" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(part)
        after_each()
    world.sync()


def rows(world):
    with world.queries() as queries:
        return sorted(queries.sessions(), key=lambda row: row["key"])


def totals(world):
    return {
        (row["parent_session_id"], row["session_id"]) if row["relation"] == "subagent" else (row["session_id"], None): {
            name: row[name] or 0 for name in COUNTS
        }
        for row in rows(world)
    }


def check(chance, steps):
    families = Families(chance, steps)
    with tempfile.TemporaryDirectory() as folder, Loki() as loki:
        at_once, in_pieces = World(Path(folder, "at once")), World(Path(folder, "in pieces"))
        loki.clock = lambda: in_pieces.now
        deliver(at_once, [(each.path, each.text()) for each in families.transcripts], lambda: None)

        def sync_and_perhaps_export():
            in_pieces.sync()
            if chance.random() < 0.3:
                export(in_pieces, "loki", loki.url)

        deliver(in_pieces, pieces(chance, families.transcripts), sync_and_perhaps_export)
        in_pieces.now = at_once.now = in_pieces.now + 120
        export(in_pieces, "loki", loki.url)

        assert totals(at_once) == families.expected()
        assert (rows(in_pieces), in_pieces.contents()[1]) == (rows(at_once), at_once.contents()[1])
        for row in rows(in_pieces):
            entries = loki.of("event", session_key=row["key"])
            assert sum(int(each.metadata.get("input_tokens", 0)) for each in entries) == (row["input_tokens"] or 0)
        assert len(loki.of("event", event="tool_call")) == sum(row["tool_calls"] for row in rows(in_pieces))


@settings(max_examples=3)
@given(st.randoms(use_true_random=True))
def test_small_families(chance):
    check(chance, steps=6)


@pytest.mark.soak
@settings(max_examples=25)
@given(st.randoms(use_true_random=True))
def test_large_families(chance):
    check(chance, steps=14)
