import random
import sqlite3

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from agenttrail_collector.database import schema, text_blocks
from agenttrail_collector.database.signatures import Probe, signature
from agenttrail_collector.database.text_blocks import LINE_BLOCKS, Content, Texts


def blocks_table():
    db = sqlite3.connect(":memory:")
    for statement in schema._blocks(LINE_BLOCKS):
        db.execute(statement)
    return db


def stored(db):
    found = {}
    for owner, oldest, newest, content in db.execute("SELECT owner, oldest, newest, content FROM line_blocks"):
        content = Content.of(content)
        assert oldest <= min(content.numbers()) <= max(content.numbers()) <= newest  # Each time here is the number.
        found |= {(owner, n): text for n, text in zip(content.numbers(), content.texts.split(b"\xff"), strict=True)}
    return found


@settings(max_examples=40, deadline=None)
@given(st.randoms(use_true_random=True))
def test_blocks_hold_what_was_added_and_not_removed_and_nothing_else(rng):
    db, expected, removed, last = blocks_table(), {}, [], 0
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_blocks, "BLOCK_BYTES", 200)
        patch.setattr(text_blocks, "_ALWAYS_JOINED_BYTES", 20)
        for _ in range(40):
            texts, owner, action = Texts(db, LINE_BLOCKS), rng.randrange(2), rng.random()
            if action < 0.6:
                numbers = range(last + 1, (last := last + rng.randrange(12)) + 1)
                added = [f"é{number}\n".encode() * rng.choice([0, 1, 5, 60]) for number in numbers]
                texts.append(owner, numbers, numbers, added)
                expected |= {(owner, number): text for number, text in zip(numbers, added, strict=True)}
            elif action < 0.85:
                gone = [key for key in expected if key[0] == owner and rng.random() < 0.3]
                texts.remove(owner, [number for _, number in gone])
                expected, removed = {key: text for key, text in expected.items() if key not in gone}, removed + gone
            elif removed:
                owner, number = key = removed.pop(rng.randrange(len(removed)))
                texts.insert(owner, number, number, b"again")
                expected[key] = b"again"

    assert stored(db) == expected
    assert {key: Texts(db, LINE_BLOCKS).get(*key).encode() for key in expected} == expected


def test_many_small_writes_leave_few_blocks_and_rewrite_each_text_seldom(monkeypatch):
    db, written, compress = blocks_table(), [], text_blocks.compress
    monkeypatch.setattr(text_blocks, "compress", lambda plain: written.append(len(plain)) or compress(plain))
    for number in range(1, 1001):
        Texts(db, LINE_BLOCKS).append(1, [number], [number], [b"%500d" % number])

    assert db.execute("SELECT count(*) FROM line_blocks").fetchone()[0] < 12
    assert sum(written) < 10 * 500_000


def test_a_text_that_is_missing_is_damage():
    with pytest.raises(sqlite3.DatabaseError, match="missing"):
        Texts(blocks_table(), LINE_BLOCKS).get(1, 1)


@given(st.binary(min_size=1) | st.text("abc_1 .é", min_size=1).map(str.encode), st.integers(0), st.integers(1, 60))
@example(b"\xff" * 5, 4, 1)
def test_a_signature_admits_every_part_of_its_text(text, start, length):
    assert Probe(text[start % len(text) :][:length]).may_occur_in(signature(text))


@pytest.mark.parametrize(("length", "most_admitted"), [(1, 0), (2, 40), (3, 80), (6, 10), (10, 1)])
def test_a_signature_rules_out_most_terms_that_its_text_lacks(length, most_admitted):
    rng, letters = random.Random(1), b"abcdefghijklmnopqrstuvwxyz"
    words = [bytes(rng.choices(letters, k=7)) for _ in range(1500)]
    text, others = b" ".join(rng.choices(words, k=12_000)), letters + b"0123456789"
    terms = (bytes(rng.choices(others, k=length)) for _ in range(10**6))
    absent, signed = [next(term for term in terms if term not in text) for _ in range(200)], signature(text)

    assert sum(Probe(term).may_occur_in(signed) for term in absent) <= most_admitted
    assert len(signed) < len(text) / 10


def test_the_stored_form_of_a_signature_is_fixed():
    assert signature(b"timeout").hex() == "0d00060003000200010000002000200000400020402000402000809800082a10134047"
