"""After any history of writes, a search gives what a plain scan of all events and terminal lines gives."""

import random
from collections import Counter
from itertools import count, islice
from typing import NamedTuple

import pytest

from agenttrail.events import Session
from agenttrail.terminal import TerminalRecord
from agenttrail.times import parse_time
from agenttrail_collector.database import text_blocks
from agenttrail_collector.queries.search_filter import SearchFilter
from agenttrail_collector.store.retention import GRACE_S, expire
from agenttrail_collector.terminals import recording_budget
from support.harnesses.logs import DAY, START, event
from support.matching import AWKWARD, LETTERS, holds, quoted, random_term, random_text, ways_to_read
from support.terminals.programs import Recording

KINDS = ["prompt", "message", "tool_call", "tool_result", "error", "usage"]
LABELS = ["title", "session_id", "harness", "agent", "ticket", "project", "host", "state", "outcome", "category"]
OLD = -6 * DAY  # Sessions of this age expire when two days pass.


class Item(NamedTuple):
    """An event or a terminal line."""

    id: str
    session_key: str
    harness: str
    kind: str
    ts: str
    seq: int
    text: str
    ways: set[str]


class History:
    """Random writes. Times repeat and come out of order, and some sessions repeat each other's events."""

    def __init__(self, rng, world, store, longest):
        self.rng, self.world, self.store, self.longest = rng, world, store, longest
        self.sessions = [(Session(rng.choice(["red", "blue"]), f"s{at}"), rng.choice([0, 0, OLD])) for at in range(6)]
        self.recordings, self.sent, self.numbers, self.texts = [], [], count(100), set()

    def part(self, owner, length):
        """Half of the sessions and recordings have no accents apart from their letters, and no codes."""
        return random_text(self.rng, length, LETTERS if owner.id[-1] in "02468" else AWKWARD)

    def text(self, owner):
        """Most of a long text is dull, so that its block's signature can rule some terms out."""
        filler = "hay " * (self.rng.randrange(self.longest) // 4 if self.rng.random() < 0.1 else 0)
        text = filler.join(self.part(owner, self.rng.choice([0, 3, 10, 40])) for _ in range(2))
        self.texts.add(text)
        return text

    def add_events(self):
        batch = []
        for _ in range(self.rng.choice([1, 1, 1, 5, 60])):
            (session, age), number = self.rng.choice(self.sessions), next(self.numbers)
            kind, at, tool = self.rng.choice(KINDS), age + self.rng.randrange(40), self.rng.choice([None, "Bash"])
            texts = {"body": self.text(session) or None, "detail": self.part(session, 5), "tool": tool}
            batch.append(event(kind, at, session, f"e{number}", seq=number % 3, fact=number, **texts))
        self.sent += batch
        self.store.send(batch)

    def update_events(self):
        for old in self.rng.sample(self.sent, min(len(self.sent), 3)):
            fields = {"seq": old.seq, "fact": old.fact, "body": self.text(old.session) or None, "detail": old.detail}
            self.store.send([event(old.kind, old.ts - START, old.session, old.id, **fields)])

    def copy_events(self):
        """A new session repeats the start of another. One of each pair is withdrawn, though not always the copy."""
        origin, age = self.rng.choice(self.sessions)
        fork = Session(origin.harness, f"s{next(self.numbers)}")
        self.sessions.append((fork, age))
        for old in sorted((each for each in self.sent if each.session == origin), key=lambda each: each.ts)[:8]:
            fields = {"seq": old.seq, "fact": old.fact, "body": old.body, "detail": old.detail}
            self.store.send([event(old.kind, old.ts - START, fork, old.id, **fields)])

    def add_lines(self):
        """Some of the lines repeat the seq of an earlier one, as after a sender's crash."""
        if not self.recordings or self.rng.random() < 0.15:
            age = self.rng.choice([0, 0, OLD])
            self.recordings.append((Recording(self.store, f"r{next(self.numbers)}", age), age, count()))
        recording, age, seqs = self.rng.choice(self.recordings)
        if self.rng.random() < 0.2:
            recording.link(age + self.rng.randrange(40), self.rng.choice(self.sessions)[0])
        numbers = [*islice(seqs, self.rng.choice([1, 1, 4, 150]))]
        lines = [
            TerminalRecord(
                recording.id, seq, START + age + self.rng.randrange(40), "terminal_line", self.text(recording)[-900:]
            )
            for seq in (self.rng.randrange(numbers[0] + 1), *numbers)
        ]
        self.texts.update(line.text for line in lines)
        self.store.receive([], {"a write that waits for no other": 0}, lines)

    def let_old_sessions_expire(self):
        self.world.let_pass(2 * DAY + GRACE_S)
        self.sessions = [(session, age) for session, age in self.sessions if not age] or [(Session("red", "s"), 0)]

    def step(self):
        writes = [self.add_events, self.add_lines, self.update_events, self.copy_events]
        self.rng.choices(writes, [6, 5, 2, 1])[0]()


def scan(queries, written):
    items = []
    for _, row in queries.events():
        assert not row["body"] or row["body"] in written
        text = f"{row['body'] or ''}\n{row['detail']}\n{row['tool'] or ''}"
        facts = (row[name] for name in ("id", "session_key", "harness", "kind", "ts", "seq"))
        if row["body"] or row["detail"] or row["tool"]:
            items.append(Item(*facts, text, ways_to_read(text)))
    for session in queries.sessions():
        for _, row in queries.recordings.lines(queries.terminal_of(session["key"])):
            assert row["text"] in written or "were removed here" in row["text"]
            facts = session["key"], session["harness"], "terminal_line", row["ts"], row["seq"], row["text"]
            items.append(Item(f"{row['recording_id']}:{row['seq']}", *facts, ways_to_read(row["text"])))
    return [item for item in items if item.kind != "usage"]


def random_filter(rng):
    since, until = sorted(START + rng.choice([0, 0, OLD]) + rng.randrange(40) for _ in range(2))
    choices = {
        "kinds": rng.sample([*KINDS, "terminal_line"], rng.randint(1, 3)),
        "harnesses": rng.sample(["red", "blue", "terminal", "none"], rng.randint(1, 2)),
        "since": since,
        "until": until,
    }
    return SearchFilter(**{name: value for name, value in choices.items() if rng.random() < 0.2})


def passes(item, wanted):
    in_range = (wanted.since or 0) <= parse_time(item.ts) <= (wanted.until or 2**40)
    return (
        in_range and item.kind in (wanted.kinds or [item.kind]) and item.harness in (wanted.harnesses or [item.harness])
    )


def check_hits(rng, queries, terms, matching):
    wanted, key = random_filter(rng), rng.choice(matching).session_key if matching and rng.random() < 0.2 else None
    expected = [item for item in matching if passes(item, wanted) and key in (None, item.session_key)]
    page_size, found, before = rng.choice([1, 3, 10**6]) + len(expected) // 6, [], None
    while page := [*islice(queries.search(quoted(terms), queries.scope(key), before, wanted), page_size)]:
        found, before = found + [row for _, row in page], page[-1][0]
    assert Counter((row["session_key"], row["id"]) for row in found) == Counter(
        (item.session_key, item.id) for item in expected
    ), (terms, wanted)
    order = [(row["ts"], row["seq"]) for row in found]
    assert order == sorted(order, reverse=True)


def check_sessions(queries, terms, items):
    expected = set()
    for row in queries.sessions():
        labels = ways_to_read("\n".join([*(row[name] or "" for name in LABELS), *row["models"]]))
        rest = [term for term in terms if not holds(labels, term)]
        own = (item for item in items if item.session_key == row["key"])
        if not rest or any(all(holds(item.ways, term) for term in rest) for item in own):
            expected.add(row["key"])
    assert {row["key"] for row in queries.sessions(text=quoted(terms))} == expected, terms


def check(history, searches):
    """Terms come from what is stored, and from what was once written and may have gone."""
    rng, once_written = history.rng, sorted(history.texts)
    with history.world.queries() as queries:
        items = scan(queries, history.texts)
        for _ in range(searches):
            text = rng.choice(items).text if items and rng.random() < 0.7 else rng.choice(once_written or ["x"])
            terms = [random_term(rng, rng.choice([text[:40], text[-60:]])) for _ in range(rng.choice([1, 1, 2, 3]))]
            check_hits(rng, queries, terms, [item for item in items if all(holds(item.ways, each) for each in terms)])
            if "\n" not in "".join(terms):  # Labels have no order, so a term cannot be said to reach across two.
                check_sessions(queries, terms, items)


def play(world, monkeypatch, seed, block_bytes, steps, searches):
    monkeypatch.setattr(text_blocks, "BLOCK_BYTES", block_bytes)
    monkeypatch.setattr(text_blocks, "SIGNED_FROM_BYTES", min(text_blocks.SIGNED_FROM_BYTES, block_bytes // 16))
    monkeypatch.setattr(recording_budget, "ONE_RECORDING_BYTES", 2**14)
    monkeypatch.setattr(recording_budget, "_STEP_BYTES", 2**11)
    with world.store() as store:
        history = History(random.Random(seed), world, store, longest=2 * block_bytes)
        for _ in range(steps):
            history.step()
        check(history, searches)
        history.let_old_sessions_expire()
        check(history, searches // 3)  # They are hidden, and not yet deleted.
        expire(store)
        for _ in range(steps // 3):
            history.step()
        check(history, searches)


def test_a_search_equals_a_plain_scan(world, monkeypatch):
    play(world, monkeypatch, seed=0, block_bytes=2**10, steps=36, searches=20)


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(1, 13))
def test_a_search_equals_a_plain_scan_after_many_histories(world, monkeypatch, seed):
    block_bytes = [text_blocks.BLOCK_BYTES, 2**8, 2**10, 2**13][seed % 4]
    play(world, monkeypatch, seed, block_bytes, steps=60, searches=60 if seed % 4 else 20)
