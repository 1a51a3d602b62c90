import time

import pytest

from support.harnesses.acp import Exchange
from support.harnesses.logs import SONNET, START
from support.harnesses.writers.goose import HIDDEN, Goose, said, utc

FIRST = "20270101_1"
COUNTS = ("prompts", "tool_calls", "tool_errors", "output_tokens")
REFUSAL = "The user has declined to run this tool."
both_releases = pytest.mark.parametrize("ledger", [False, True], ids=["totals", "ledger"])


def counts(world, *names):
    return {name: world.session(name, *names) for name in world.sessions()}


@both_releases
def test_a_session_gives_its_whole_story(world, ledger):
    log = Goose(world.home, ledger=ledger).user(1, "Fix the build.").user(1, "<turn-context>", **HIDDEN)
    log.row(2, "assistant", {"type": "thinking", "thinking": "Look first."})
    log.call(2, 4, "shell", {"command": "make"}, "boom", "Building.", isError=True, structuredContent={"exit_code": 2})
    log.call(5, 5, "edit", {"path": "a.py", "before": "old\n", "after": "new\n"}, "Edited")
    log.call(6, 6, "todo__todo_write", {"content": "- [x] build\n- [ ] tag"}, "Updated").reply(7, "Fixed.")
    log.user(8, "/prompts", agentVisible=False).row(8, "assistant", said("None."), agentVisible=False)
    log.user(10, "Tag it.").compact(11, "Tag it.").call(12, 15, "shell", {"command": "git tag"}, REFUSAL, isError=True)
    log.user(20, "Again.").row(21, "assistant", {"type": "error", "message": "No credit"}).set(name="The build")

    assert world.skipped() == {}
    assert [row for row in world.story() if row[0] not in ("usage", "config", "diff")] == [
        ("session_start", "ok", None, None, "Session started"),
        ("prompt", "ok", None, None, "Fix the build."),
        ("thought", "ok", None, None, "Look first."),
        ("message", "ok", None, None, "Building."),
        ("tool_call", "ok", "shell", None, "command: make"),
        ("tool_result", "error", "shell", 2, "boom"),
        ("tool_call", "ok", "edit", None, "path: a.py\nbefore:\nold\n\nafter:\nnew\n"),
        ("tool_result", "ok", "edit", 0, "Edited"),
        ("tool_call", "ok", "todo__todo_write", None, "content:\n- [x] build\n- [ ] tag"),
        ("tool_result", "ok", "todo__todo_write", 0, "Updated"),
        ("plan", "ok", "todo__todo_write", None, "[x] build\n[ ] tag"),
        ("message", "ok", None, None, "Fixed."),
        ("turn_end", "ok", None, 6, "Turn finished"),
        ("command", "ok", None, None, "/prompts"),
        ("message", "ok", None, None, "None."),
        ("prompt", "ok", None, None, "Tag it."),
        ("compaction", "ok", None, None, "Summary."),
        ("tool_call", "ok", "shell", None, "command: git tag"),
        ("permission_decision", "denied", "shell", 3, "Denied"),
        ("tool_result", "denied", "shell", None, REFUSAL),
        ("turn_end", "cancelled", None, 5, "The turn was left unfinished"),
        ("prompt", "ok", None, None, "Again."),
        ("error", "error", None, None, "No credit"),
        ("turn_end", "error", None, 1, "No credit"),
    ]
    assert [row["detail"] for row in world.events(kind="diff")] == ["a.py +1 -1"]
    assert world.session(FIRST, *COUNTS, "cost_usd", "title", "models") == (3, 4, 2, 30, 0.06, "The build", [SONNET])
    assert world.session(FIRST, "input_tokens", "cache_read_tokens") == ((240, 360) if ledger else (600, 0))


@both_releases
def test_a_session_that_is_followed_ends_as_if_read_once(world, new_world, ledger):
    log = Goose(world.home, ledger=ledger).user(1, "Go")
    for at in (2, 5):
        log.call(at, at + 2, "shell", {}, f"Ran {at}", call_id="call_0", then=world.sync), world.sync()
    log.reply(8, "Done.").user(10, "More"), world.sync()
    log.compact(11, "More"), world.sync()
    log.reply(12, "Done."), world.sync()
    other = new_world()
    other.home, other.now = world.home, world.now
    other.sync()

    assert world.contents() == other.contents()
    assert (world.session(FIRST, *COUNTS), world.texts("tool_result")) == ((2, 2, 0, 25), ["Ran 2", "Ran 5"])


def test_a_reply_whose_call_is_about_to_be_written_ends_no_turn(world):
    now = time.time() - START
    log = Goose(world.home, at=now, ledger=False).user(now, "Go")
    with world.store() as store, world.shipper(store) as shipper:
        log.row(now, "assistant", said("Building."))
        shipper.sweep(), shipper.step()
        log.call(now, now, "shell", {})
        shipper.sync()

    assert (world.texts("message"), world.texts("turn_end")) == (["Building."], [])


def test_totals_grow_and_are_not_priced_as_one_long_request(world):
    log = Goose(world.home, ledger=False).set(model_config_json='{"model_name": "claude-sonnet-4-5"}').user(1, "Go")
    for at in (2, 3, 4):
        log.reply(at, "Yes.", tokens=150_000, cost=None), world.sync()

    assert world.session(FIRST, "input_tokens", "cost_usd") == (450_000, pytest.approx(1.350225))


def test_totals_from_before_the_ledger_count_once(world):
    log = Goose(world.home, ledger=False).user(1, "Go").reply(2, "Yes.")
    world.sync()
    log.upgrade().user(3, "More").db.execute(
        "INSERT INTO usage_ledger VALUES (1, ?, ?, NULL, 100, 5, 0, 0, 0.01, 'carried_forward')", (FIRST, START + 4)
    )
    log.reply(4, "Yes.")
    world.sync()

    assert world.session(FIRST, "input_tokens", "cache_read_tokens", "output_tokens", "cost_usd") == (140, 60, 10, 0.02)


def test_a_subagent_joins_its_parent_once_it_has_finished(world):
    log = Goose(world.home, ledger=False).user(1, "Go")
    Goose(world.home, "20270101_2", 2, "sub_agent", ledger=False).user(2, "Help").reply(3, "Yes.")
    world.sync()
    assert world.session("20270101_2", "relation", "parent_session_id") == ("subagent", None)

    log.call(2, 4, "delegate", {}, "Yes.", _meta={"subagent_session_id": "20270101_2"})
    Goose(world.home, "20270101_3", 9, ledger=False).copy(log)
    log.copy(log)  # The fork's rows come first after this.
    world.sync()
    assert world.session("20270101_2", "parent_session_id", "prompts", "output_tokens") == (FIRST, 0, 5)


def test_a_subagent_whose_row_names_its_parent_has_it_at_once(world):
    Goose(world.home).user(1, "Go")
    Goose(world.home, "20270101_2", 2, "sub_agent").set(parent_session_id=FIRST).user(2, "Subagent ID: 2\n\nHelp")
    world.sync()

    assert world.session("20270101_2", "parent_session_id", "title") == (FIRST, "Help")


@both_releases
def test_a_fork_and_an_import_count_only_what_they_added(world, ledger):
    log = Goose(world.home, ledger=ledger).user(1, "Go").call(2, 4, "shell", {}, "boom", isError=True).reply(5, "No.")
    Goose(world.home, "20270101_2", 10, ledger=ledger).copy(log).user(11, "Go").reply(12, "No.")
    Goose(world.home, "20270101_3", 20, ledger=ledger).copy(log).set(accumulated_output_tokens=10)
    world.sync()

    assert counts(world, "relation", *COUNTS) == {
        FIRST: (None, 1, 1, 1, 10),
        "20270101_2": ("fork", 1, 0, 0, 5),
        "20270101_3": ("fork", 0, 0, 0, 0),
    }


def test_one_id_in_the_databases_of_several_machines_names_several_sessions(world, new_world):
    other = new_world()
    other.host, other.data = "desktop", world.data
    Goose(other.home).user(1, "There").reply(2, "Yes.")
    Goose(world.home).user(1, "Here").reply(2, "Yes.")
    Goose(world.home, at=-5, folder="ci").user(1, "Mounted").reply(2, "Yes.")
    Goose(world.home, at=-9, folder="moved/data").user(1, "Moved").reply(2, "Yes.")
    world.settings = {"folders": {"goose": ["~/ci"]}}
    other.sync(), world.sync()
    world.environ = {"GOOSE_PATH_ROOT": "~/moved"}
    world.sync()

    with world.queries() as queries:
        found = sorted((row["title"], row["output_tokens"]) for row in queries.sessions())
    assert found == [("Here", 5), ("Mounted", 5), ("Moved", 5), ("There", 5)]


def test_a_bad_row_costs_only_itself_and_another_schema_is_reported(world):
    log = Goose(world.home).user(1, "Lost").row(2, "assistant", {"type": "novelty"}).user(3, "Hi").reply(4, "Hello.")
    log.db.execute("UPDATE messages SET content_json = '[' WHERE id = 1")
    assert world.skipped() == {"message with no content": 1, "unknown content type 'novelty'": 1}
    assert world.texts("message") == ["Hello."]

    log.db.execute("DROP TABLE messages")
    assert world.sync().problems == [f"Cannot read {log.path}: no such table: messages."]


def test_a_request_for_approval_is_open_until_its_answer(world):
    def action(kind, **data):
        return {"type": "actionRequired", "data": {"actionType": kind, "id": "a"} | data}

    call = {"type": "toolRequest", "id": "a", "toolCall": {"value": {"name": "shell", "arguments": {"command": "ls"}}}}
    log = Goose(world.home).user(1, "Go").row(2, "assistant", call).row(2, "assistant", action("toolConfirmation"))
    world.now = START + 5
    world.sync()
    assert world.session(FIRST, "state", "state_reason") == ("waiting", "Approve shell: ls")

    log.row(5, "user", action("toolConfirmationResponse", permission="allow_once"), **HIDDEN)
    world.sync()
    assert world.session(FIRST, "state") == ("working",)
    assert world.story()[-1] == ("permission_decision", "ok", "shell", 3, "Allowed")

    log.row(5, "user", {"type": "toolResponse", "id": "a", "toolResult": {"value": {"content": [said("a.py")]}}})
    log.db.execute("UPDATE messages SET timestamp = ? WHERE content_json LIKE '%a.py%'", [utc(9)])
    world.sync()
    assert world.story()[-1] == ("tool_result", "ok", "shell", 4, "a.py")


@both_releases
def test_a_session_that_is_read_a_row_at_a_time_gives_the_same(world, new_world, ledger):
    log = Goose(world.home, ledger=ledger).user(1, "Go").call(2, 4, "shell", {}, "ok", "Running.").compact(5, "Go")
    log.reply(6, "Done.").user(7, "More").reply(8, "Yes.")
    other = new_world()
    other.home, other.now = world.home, world.now
    other.sync()
    with world.store() as store, world.shipper(store) as shipper:
        shipper.sweep()
        while shipper.busy:
            shipper.step(1)

    assert world.contents() == other.contents()
    assert world.session(FIRST, *COUNTS) == (2, 1, 0, 20)


@pytest.mark.parametrize("followed", [False, True])
def test_an_import_that_goes_on_leaves_out_its_origins_totals_and_a_busy_fork_keeps_its_own(world, followed):
    log = Goose(world.home, ledger=False).user(1, "Go").reply(2, "Yes.").user(3, "More").reply(4, "No.")
    totals = {"accumulated_input_tokens": 200, "accumulated_output_tokens": 10, "accumulated_cost": 0.02}
    imported = Goose(world.home, "20270101_2", 10, ledger=False).copy(log).set(**totals)
    fork = Goose(world.home, "20270101_3", 10, ledger=False).copy(log)
    if followed:
        world.sync()
        log.user(11, "The origin goes on too")
    imported.user(12, "Again").reply(13, "Well.")
    for at in (12, 14, 16, 18):
        fork.user(at, "Other").reply(at + 1, "Fine.")
    world.sync()

    assert counts(world, "input_tokens", "output_tokens", "cost_usd") == {
        FIRST: (200, 10, 0.02),
        imported.id: (100, 5, 0.01),
        fork.id: (400, 20, 0.04),
    }


@pytest.mark.parametrize("root", [None, "moved"])
def test_an_editors_exchange_joins_the_session_wherever_the_database_is(world, root):
    world.environ = {"GOOSE_PATH_ROOT": f"~/{root}"} if root else {}
    Goose(world.home, folder=f"{root}/data" if root else ".local/share/goose").user(1, "Go").reply(2, "Yes.")
    Exchange("goose", FIRST).prompt(1, "Go").say(2, "Yes.").end(2).deliver(world)
    world.sync()

    with world.queries() as queries:
        assert [(row["prompts"], row["output_tokens"]) for row in queries.sessions()] == [(1, 5)]


@both_releases
def test_an_import_that_is_seen_before_its_messages_counts_nothing(world, ledger):
    log = Goose(world.home, ledger=ledger).user(1, "Go").reply(2, "Yes.")
    imported = Goose(world.home, "20270101_2", 10, ledger=ledger).set(accumulated_output_tokens=5)
    world.sync()
    imported.copy(log)
    world.sync()

    assert counts(world, "output_tokens") == {FIRST: (5,), imported.id: (0,)}


def test_an_extensions_request_for_input_waits(world):
    call = {"type": "toolRequest", "id": "a", "toolCall": {"value": {"name": "shop__price", "arguments": {}}}}
    asked = {"type": "actionRequired", "data": {"actionType": "elicitation", "id": "e", "message": "Which currency?"}}
    Goose(world.home).user(1, "Go").row(2, "assistant", call).row(3, "assistant", asked)
    world.now = START + 5
    world.sync()

    assert world.session(FIRST, "state", "state_reason") == ("waiting", "Asks: Which currency?")
