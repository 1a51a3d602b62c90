import re
import time
from dataclasses import replace

import pytest

from agenttrail.bookmarks import Bookmark
from agenttrail.events import Session, Tokens
from agenttrail.otlp.span_tree import trace_id
from support.exports import export, spent_by, spent_in
from support.harnesses.logs import DAY, SONNET, START, Codex, Records, busy_home, event
from support.stack.receivers import Loki
from support.terminals.programs import Recording

ABOUT = Session("test", "s", agent="shop`s", ticket="T-1", project="/work/shop", host="laptop")


@pytest.fixture
def loki(world):
    with Loki(clock=lambda: world.now) as receiver:
        yield receiver
    assert (receiver.problems, receiver.repeats) == ([], 0)


@pytest.fixture
def send(world, loki):
    def send(*events, bookmarks=(), **options):
        with world.store() as store:
            store.receive(events, {}, bookmarks=bookmarks)
        export(world, "loki", loki.url, **options)

    return send


def usage(output, at=0, fresh=10, **fields):
    return event("usage", at, key="response", model=SONNET, tokens=Tokens(fresh, output), **fields)


def states(loki, **wanted):
    return [(each.ts_ns / 1e9 - START, each.metadata["state"]) for each in loki.of("state", **wanted)]


def test_only_a_response_of_the_conversation_gives_the_context(send, loki):
    aside = event("usage", 1, key="title", model=SONNET, tokens=Tokens(5, 1), detail="Side request")
    send(usage(3, fresh=900), aside, event("turn_end", 2, data={"context_window": 2000}))

    told = [each.metadata for each in loki.of("event", event="usage")]
    assert [(each.get("context_tokens"), each.get("context_window")) for each in told] == [
        ("900", "2000"),
        (None, None),
    ]


def test_an_event_is_one_entry_with_few_labels(send, loki):
    fields = {"tool": "Bash", "call_id": "c", "duration_s": 2.5, "detail": "make", "body": "naïve\nfailed"}
    send(event("tool_result", 3, ABOUT, status="error", turn_id="t", **fields))

    [entry] = loki.of("event")
    assert (entry.ts_ns, entry.line) == ((START + 3) * 10**9, "naïve\nfailed")
    assert entry.labels == {
        "service_name": "test",
        "kind": "event",
        "session_id": "s",
        "trace_id": trace_id(ABOUT).hex(),
        "day": time.strftime("%Y-%m-%d", time.gmtime(START + 3)),
    }
    assert entry.metadata | {"span_id": len(entry.metadata["span_id"])} == {
        "level": "error",
        "event": "tool_result",
        "lane": "tools",
        "status": "error",
        "event_id": "tool_result-3",
        "session_key": ABOUT.key,
        "agent": "shop's",
        "ticket": "T-1",
        "project": "/work/shop",
        "host": "laptop",
        "span_id": 16,
        "detail": "make",
        "tool": "Bash",
        "turn_id": "t",
        "call_id": "c",
        "duration_s": "2.500000",
        "link_from_ms": str((START + 3 - 60) * 1000),
    }


def test_every_event_goes_once_and_the_sums_are_the_sessions(world, loki):
    busy_home(world.home)
    Records(world.home).add("cc", 90, harness="codex", model="gpt-5.5", input_tokens=110, output_tokens=5)
    world.sync()
    export(world, "loki", loki.url)
    (world.data / "store.db").unlink()
    world.sync()
    export(world, "loki", loki.url)

    sent = sorted((each.metadata["session_key"], each.metadata["event_id"]) for each in loki.of("event"))
    assert [each for each in sent if "sum+" not in each[1]] == sorted(
        (e["session_key"], e["id"]) for e in world.events()
    )
    assert spent_in(loki) == spent_by(world.sessions().values())
    assert spent_in(loki)["cc", "input_tokens"] == 110


def test_a_count_that_changes_is_followed_by_its_difference(world, send, loki):
    send(usage(1, fresh=5, route="otlp"))
    send(usage(1, fresh=50, route="otlp"))
    send(usage(1, fresh=40))
    send(usage(1, fresh=40, detail="The same count"))
    send(usage(1, fresh=50))
    send(usage(1, fresh=60))

    assert [each.metadata["input_tokens"] for each in loki.entries if "event" in each.metadata] == [
        *("5", "45", "-10", "10", "10")
    ]
    assert spent_in(loki) == spent_by(world.sessions().values())


def test_entries_with_one_time_and_one_line_are_kept_apart(world, send, loki):
    """A thousand of them fill a microsecond, and the rest go into the next one."""
    send(event("message", 1e-6, key="next", body="Same"), event("message", key="last", seq=9, body="Same"))
    send(*(event("message", key=f"m{number}", seq=number % 3, body="Same") for number in range(1010)))
    send(bookmarks=[Bookmark(ABOUT, name, START, "Same", world.now) for name in "ab"])

    assert len({each.ts_ns for each in loki.of("event")}) == 1012
    assert max(each.ts_ns for each in loki.of("event")) < START * 10**9 + 3000
    assert len({each.ts_ns for each in loki.of("bookmark")}) == 2


def test_a_stream_holds_one_day_in_whatever_order_its_entries_are_sent(world, send, loki):
    midnight = -(START % DAY)
    for at in (midnight, midnight - 1e-6, -3 * DAY):
        with world.store() as store:
            Recording(store).lines(at, "hello")
        send(event("prompt", at), event("session_end", at))

    days = {(each.labels["day"], each.ts_ns // 10**9 // DAY) for each in loki.entries}
    assert days == {(time.strftime("%Y-%m-%d", time.gmtime(day * DAY)), day) for _, day in days}
    assert len({each.labels["day"] for each in loki.of("event", session_id="s")}) == 3


def test_a_records_spending_is_taken_back_when_the_log_turns_up(world, loki):
    log = Codex(world.home)
    Records(world.home).add("aa", 70, harness="codex", trajectory_path=str(log.path), output_tokens=999)
    log.path.rename(hidden := world.root / "hidden")
    world.sync()
    export(world, "loki", loki.url)
    assert 999 in spent_in(loki).values()

    hidden.rename(log.path)
    log.turn(1, "Go")
    world.sync()
    export(world, "loki", loki.url)

    assert spent_in(loki) == spent_by(world.sessions().values())
    assert 999 not in spent_in(loki).values()


def test_entries_of_one_moment_keep_their_order(world, send, loki):
    with world.store() as store:
        Recording(store).lines(1, *map(str, range(2500)))
    send(*(event("message", key=f"m{seq}", seq=seq, body=str(seq)) for seq in (1001, 998, 5000)))

    assert [each.line for each in loki.of("event", event="message")] == ["998", "1001", "5000"]
    assert [each.line for each in loki.of("terminal")] == [*map(str, range(2500))]
    assert len({each.ts_ns for each in loki.of("terminal")}) == 2500


def test_a_sessions_lines_are_found_through_its_link(world, send, loki):
    with world.store() as store:
        Recording(store).lines(1, "hello").end(2)
    send()

    [recording] = {each.labels["recording_id"] for each in loki.of("link", session_id="rec")}
    assert [each.line for each in loki.of("terminal", recording_id=recording)] == ["hello"]


def test_each_line_of_a_run_is_an_entry_although_a_request_ends_inside_the_run(world, send, loki):
    printed = [f"line {number} ".ljust(300, "-") for number in range(4001)]
    with world.store() as store:
        Recording(store).lines(1, *printed).end(2)
    send()

    assert [each.line for each in sorted(loki.of("terminal"), key=lambda each: each.ts_ns)] == printed
    assert len(loki.requests) > 1


def test_the_menu_sorts_newer_sessions_and_a_sessions_newer_title_first(send, loki):
    helper = Session("test", "helper", relation="subagent", parent_id="s", root_id="s")
    send(event("prompt", 0, ABOUT, detail="Fix\n`it`"), event("session_end", 5, ABOUT), event("message", 900, helper))
    send(event("prompt", 600, "later", detail="Go"), event("config", 1, ABOUT, data={"title": "A fix"}))
    send(event("prompt", 1200, "private", detail="Secret"), with_text=False)

    items = sorted({each.labels["session_menu"] for each in loki.of("state")})
    assert [re.sub(r"^\d+ | · \d\d-\d\d \d\d:\d\d UTC", "", each) for each in items] == [
        "test`private",
        "test · Go`later",
        "shop's · A fix`s",
        "shop's · Fix 'it'`s",
        "test · subagent`helper",
    ]


def test_a_damaged_character_in_a_title_or_a_name_costs_no_entry(send, loki):
    damaged = "caf\N{REPLACEMENT CHARACTER}"
    send(event("prompt", 0, Session(damaged, damaged, agent=damaged), detail=damaged))

    assert re.fullmatch(r"\d+ caf\? · caf\? · .*`caf\?", loki.of("state")[0].labels["session_menu"])
    assert [(each.labels["session_id"], each.line) for each in loki.of("event")] == [("caf?", damaged)]


def test_the_largest_texts_fit_the_limits(send, loki):
    wide = "🚚" * 1000
    about = Session(wide, wide, agent=wide, ticket=wide, project=wide, host=wide)
    send(*(event("message", at, about, body="é" * 900_000, tool=wide, model=wide) for at in range(3)))

    assert {len(each.line.encode()) for each in loki.of("event")} == {63_999}


def test_what_loki_would_refuse_for_its_time_waits_or_is_counted(world, send, loki):
    send(event("prompt", -9 * DAY), event("message", 0), event("message", DAY), event("message", 9 * DAY))

    with world.queries() as queries:
        assert queries.status()["drops"] == {
            "not exported to loki: older than retention": 1,
            "not exported to loki: dated in the future": 1,
        }
    assert [each.metadata["event_id"] for each in loki.of("event")] == ["message-0"]
    world.now += DAY
    send()
    assert [each.metadata["event_id"] for each in loki.of("event")] == ["message-0", f"message-{DAY}"]


def test_history_gets_its_states_at_each_change_and_each_minute(send, loki):
    minute = 60 - START % 60
    asked = {"tool": "Bash", "detail": "rm a", "call_id": "c"}
    send(
        event("prompt", minute + 1),
        event("permission_request", minute + 10, status="pending", **asked),
        event("permission_decision", minute + 130, duration_s=120, **asked),
        event("session_end", minute + 140),
    )

    assert [(at - minute, state) for at, state in states(loki)] == [
        *[(1, "working"), (10, "waiting"), (60, "waiting"), (120, "waiting"), (130, "working"), (140, "ended")]
    ]
    last = loki.of("state", state="waiting")[-1]
    assert (last.line, last.metadata["state_s"], last.metadata["state_code"]) == (
        "waiting: Approve Bash: rm a",
        "110",
        "3",
    )


def test_a_lasting_state_goes_on_with_no_new_event_until_it_is_over(world, send, loki):
    world.now = START + 5
    send(event("prompt", 0), event("turn_end", 1, status="error"))
    for _ in range(3):
        world.now += 1200
        send()

    assert [state for _, state in states(loki)] == ["working", *["failed"] * len(states(loki)[1:])]
    assert (len(states(loki)) in (31, 32), 1740 <= states(loki)[-1][0] <= 1801) == (True, True)


def test_the_newest_state_is_the_true_one_after_late_news(world, send, loki):
    world.now = START + 100
    send(event("prompt", 0))
    send(event("session_end", 1))

    assert states(loki)[-1][1] == "ended"


def test_history_that_arrives_after_live_news_gets_its_states_too(world, send, loki):
    world.now = START + 1005
    send(event("prompt", 1000))
    send(event("prompt", 0), event("session_end", 0.5))

    assert states(loki)[:3] == [(0, "working"), (0.5, "ended"), (1000, "working")]


def test_each_label_of_a_bookmark_goes_once(world, send, loki):
    mark = Bookmark(ABOUT, "b", START + 1, "First", world.now, "prompt-1")
    send(event("prompt", 1, ABOUT), bookmarks=[mark])
    for later, change in enumerate([{}, {"label": "Second"}, {"deleted": True}], 1):
        send(bookmarks=[replace(mark, changed_at=mark.changed_at + later, **change)])

    assert [(each.line, each.ts_ns // 10**9, each.metadata["event_id"]) for each in loki.of("bookmark")] == [
        ("First", START + 1, "prompt-1"),
        ("Second", START + 1, "prompt-1"),
    ]
