"""A list from the table of ready rows equals the plain computation, and costs no more as sessions are added."""

import json
import random
from collections import Counter
from itertools import islice

import pytest

from agenttrail.bookmarks import Bookmark
from agenttrail.events import Session, Tokens
from agenttrail.settings import Settings
from agenttrail.times import iso
from agenttrail_cli import listing as command
from agenttrail_collector.queries import session_list
from agenttrail_collector.queries.events import KEPT
from agenttrail_collector.queries.session_list import SessionFilter, SessionList, worked_out
from agenttrail_collector.queries.sessions import viewing
from agenttrail_collector.server.metrics import Metrics
from agenttrail_collector.sessions import known_sources
from agenttrail_collector.sessions.listing import FIELDS
from agenttrail_collector.store import upkeep
from agenttrail_collector.store.retention import expire
from agenttrail_collector.store.writer import Store
from support.harnesses.logs import DAY, START, event
from support.state_events import call, request, seen
from support.terminals.programs import Recording

FILTERS = [
    SessionFilter(),
    SessionFilter({"state": ["ended", "stalled"], "harness": ["one"]}),
    SessionFilter({"model": ["m1"], "agent": ["a0", "a1", "\ud800"]}, helper=False),
    SessionFilter({"ticket": ["T-1"], "outcome": ["good"]}),
    SessionFilter(since=START + 2500, until=START + 6000),
    SessionFilter(only_active=True),
    SessionFilter(helper=True),
]


def name_of(row):
    return row["harness"], row["agent"], row["ticket"]


def assert_as_plainly_computed(world):
    with world.queries() as queries:
        kept = [number for (number,) in queries.db.execute(f"SELECT number FROM {KEPT}", [queries.floor])]
        every = [each.row for each in worked_out(queries, kept)]
        assert queries.status()["sessions"] == len(every)
        for wanted in FILTERS:
            rows, listed = (
                [row for row in every if wanted.passes(row, iso(world.now))],
                SessionList(queries, wanted),
            )
            assert [each.row for each in listed.rows(expected=3)] == rows
            assert listed.costs()[:2] == (len(rows), sum(row["cost_usd"] or 0 for row in rows))
        whole, tops = SessionList(queries, SessionFilter()), [row for row in every if row["relation"] != "subagent"]
        names = Counter(map(name_of, tops))
        assert whole.agents_by_name(500) == names
        latest = whole.agents_by_name(2)
        assert latest.items() <= names.items()
        last_active = max((row["last_activity_at"] for row in tops), default=None)
        for name in [*latest][:1]:
            assert name in {name_of(row) for row in tops if row["last_activity_at"] == last_active}
        assert whole.agents_by_state() == Counter((row["harness"], row["state"]) for row in tops)
        assert whole.first_start() == min((row["started_at"] for row in every), default=None)
        for row in every[1:2]:
            assert [each.row for each in whole.rows((row["started_at"], row["key"]))] == every[2:]


def any_session(chance):
    root, harness = f"s{(number := chance.randrange(5))}", ["one", "two"][number % 2]
    if chance.random() < 0.6:
        return Session(harness, root, agent=f"a{number % 3}", ticket=chance.choice([None, "T-1"]))
    return Session(harness, f"{root}-{chance.randrange(2)}", relation="subagent", parent_id=root, root_id=root)


def any_event(chance, at, session):
    return chance.choice(
        [
            event("prompt", at, session),
            event("turn_end", at, session, status=chance.choice(["ok", "error"])),
            event("message", at, session, data={"may_end_turn": True}),
            event("usage", at, session, model=f"m{at % 2}", tokens=Tokens(1), cost_usd=chance.choice([None, 2])),
            event("config", at, session, data={"outcome": "good", "helper": True}),
            call(at, session=session),
            request(at, session=session),
            seen(at, session, process=chance.choice(["alive", "gone"]), until=at + 900),
        ]
    )


def save_sleeps(world, spans):
    (world.data / "sleeps.json").write_text(json.dumps({"format": 1, "lead_s": 0, "sleeps": spans}))


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(1, 12))])
def test_lists_equal_the_plain_computation_whatever_happens_and_whenever_they_are_read(world, monkeypatch, seed):
    chance, clock, sleeps, recordings = random.Random(seed), 0, [], []
    monkeypatch.setattr("time.time", lambda: START + 99 * DAY)  # No sleep is in the future.
    with world.store() as store:
        for step in range(45):
            clock += chance.choice([1, 40, 400])
            world.now, at, session = START + clock, clock - chance.choice([0, 0, 50, 3000]), any_session(chance)
            match chance.randrange(12):
                case 0:
                    recordings.append(Recording(store, f"rec{step}", at))
                case 1 | 2 if recordings:
                    chosen = chance.choice(recordings)
                    stand_in = Session("terminal", chosen.id).key
                    chosen.link(at, session)
                    store.send([event("state", at, session, data={"replaces": stand_in})] * chance.randrange(2))
                case 3 if recordings:
                    chance.choice(recordings).lines(at, "output")
                case 4 if recordings:
                    chance.choice(recordings).end(at)
                case 5:
                    sleeps = [*sleeps[-1:], [START + clock, START + (clock := clock + 700)]]
                    save_sleeps(world, sleeps)
                case 6:
                    store.receive([], {}, bookmarks=[Bookmark(session, str(step), world.now, "Keep", world.now)])
                case _:
                    store.send([any_event(chance, at, session)])
            for later in (0, chance.choice([-500, 70, 700, 2000, 7 * DAY - clock / 2])):
                world.now = START + clock + later
                assert_as_plainly_computed(world)
    world.let_pass(START + 7 * DAY + clock / 2 - world.now)
    with world.store() as store:
        expire(store)
    assert_as_plainly_computed(world)


@pytest.fixture
def history(world):
    """A hundred sessions that never logged an end, and one that began before them all and is at work."""
    world.now = START + DAY
    with world.store() as store:
        store.send([event("prompt", at, f"old-{at}") for at in range(1, 101)])
        store.send([event("prompt", 0, "busy")])
        store.send([call(DAY, session="busy")])
        yield store


def test_only_the_sessions_at_work_are_worked_out(world, history, monkeypatch):
    made, make = [], session_list.session_row
    monkeypatch.setattr(session_list, "session_row", lambda *given: made.append(given[0].session.id) or make(*given))

    with world.queries() as queries:
        page = [row["session_id"] for _, row in islice(queries.listed(expected=2), 2)]
    samples = [sample for family in Metrics(history).collect() for sample in family.samples]

    assert page == ["old-100", "old-99"]
    assert {each.labels["state"]: each.value for each in samples if "state" in each.labels and each.value} == {
        "ended": 100,
        "working": 1,
    }
    assert set(made) == {"busy"}


def test_many_missing_rows_are_made_when_the_store_is_opened(world, history, monkeypatch):
    with history.writing() as db:
        db.execute("UPDATE listing SET holds_until = 0, row = NULL")
    monkeypatch.setattr(upkeep, "ROWS_A_STEP", 5)
    reported = []

    Store(world.data, clock=lambda: world.now, upgrading=lambda *progress: reported.append(progress)).close()

    assert reported == [(0, 101), (50, 101), (100, 101)]
    with world.queries() as queries:
        assert queries.db.execute("SELECT count(row) FROM listing").fetchone() == (101,)


def test_finding_a_session_and_the_latest_events_passes_over_no_other_session(world, history):
    def steps():
        counted = []
        with world.queries() as queries:
            queries.db.set_progress_handler(lambda: counted.append(1), 1)
            assert queries.find("bus") == queries.find(Session("test", "busy").key[:9])
            assert next(queries.events(newest_first=True))[1]["session_id"] == "busy"
            assert len(queries.sessions(seen_since=world.now - 60)) == 1
        return len(counted)

    before = steps()
    history.send([event("prompt", at, f"old-{at}") for at in range(101, 301)])

    assert steps() < before + 100


def test_the_command_shows_the_active_and_the_latest_and_counts_the_rest(world, history, monkeypatch, capsys):
    def printed(as_json=False, limit=None):
        command.sessions(Settings(home=world.data), SessionFilter(), as_json, False, limit)
        return capsys.readouterr()

    def titles(table):
        return [line.split()[-1] for line in table.split("\n\n")[0].splitlines()[1:]]

    monkeypatch.setattr("time.time", lambda: world.now)

    assert titles(printed().out) == [*(f"old-{at}" for at in range(100, 70, -1)), "busy"]
    assert printed().err.startswith("70 more sessions are not shown. Add --limit 101 or --json to list all")
    assert titles(printed(limit=1).out) == ["old-100", "busy"]
    assert printed(limit=101).err == ""
    assert [len(json.loads(printed(True, limit).out)) for limit in (None, 5)] == [101, 6]


def test_a_stored_rows_fields_keep_their_order():
    """Another order, or another field, needs a migration that outdates the stored rows."""
    assert " ".join(FIELDS) == (
        "input_tokens output_tokens cache_read_tokens cache_write_tokens session_id key parent_session_id parent_key "
        "root_key relation helper spawn_call_id harness agent ticket title project repository branch checkout host "
        "state state_reason state_since "
        "started_at last_activity_at open_until duration_s models prompts tool_calls tool_errors errors compactions "
        "cost_usd unpriced_responses context_tokens context_window limits "
        "changes outcome category recording_id terminal_live exit_code reach unread dismissed turn_ended_at last_reply"
    )


def test_a_list_reads_again_only_the_families_that_have_changed(world, monkeypatch):
    now, child = world.now - START, Session("test", "child", relation="subagent", parent_id="b", root_id="b")
    read, read_sources = [], known_sources.row_sources
    monkeypatch.setattr(known_sources, "row_sources", lambda db, some: read.extend(some) or read_sources(db, some))

    def listed(store):
        with viewing(store.readers, world.now) as queries:
            return queries.sessions()

    with world.store() as store:
        store.send([event("prompt", now - 5, each) for each in ("a", "b", child)])
        listed(store)
        store.send([event("tool_call", now - 1, child, call_id="1", detail="make")])
        read.clear()
        rows = listed(store)

    assert len(read) == 2
    assert {row["session_id"]: row for row in rows} == world.sessions()
