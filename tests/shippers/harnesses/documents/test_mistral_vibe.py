"""Mistral Vibe's sessions."""

import shutil

import psutil
import pytest

from agenttrail_shippers.harnesses.mistral_vibe.logs import MistralVibe
from agenttrail_shippers.processes import holders
from agenttrail_shippers.source import Machine
from support.harnesses.logs import START, stamp
from support.harnesses.writers.mistral_vibe import MODEL, ROOT, EarlyVibe, Vibe

TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens")
BASH = "file_system.bash"
FAILURE = {"message": "Not enabled", "details": {"httpStatus": 400, "model": MODEL}}


@pytest.fixture
def later(world, new_world):
    """Another store, which reads the same home only when it is told to."""
    other = new_world()
    other.home, other.now = world.home, world.now
    return other


def state_at(world, log, seconds):
    world.now = START + seconds
    world.sync()
    return world.session(log.id, "state")[0]


def steps(home):
    """Write a session, and yield it after each step."""
    yield (log := Vibe(home).user(1, "Fix it"))
    yield log.entry(2, "why", type="reasoning", text="Reproduce it.").call(2, BASH, {"command": "make"})
    yield log.result(5, 2, {"returncode": 2, "stderr": "It broke"})
    yield log.call(6, "file_system.edit", {"file_path": "a.py", "old_string": "a", "new_string": "b"})
    yield log.result(7, 6, {"lines_changed": 1})
    yield log.call(8, "vibe.todo", {"action": "write", "todos": [{"content": "Fix", "status": "completed"}]})
    yield log.result(9, 8, outputText="Noted").reply(10, "Fixed.")
    shell = {
        "detail": {"kind": "shell", "input": {"command": "ls"}},
        "state": {"status": "completed", "outputText": "a"},
    }
    yield log.entry(11, "typed", type="effect", **shell)
    yield log.entry(12, "summary", type="checkpoint", kind="compaction", generationStatus="in_progress")
    yield log.spend().entry(13, "summary").snapshot()
    yield log.user(14, "More").reply(15, "No more.")
    yield log.user(16, "Again").end(17, "failed", error=FAILURE)


def test_a_session_gives_its_whole_story(world):
    *_, log = steps(world.home)

    assert world.skipped() == {}
    assert [row for row in world.story() if row[0] not in ("usage", "tool_call")] == [
        ("session_start", "ok", None, None, "Session started"),
        ("prompt", "ok", None, None, "Fix it"),
        ("config", "ok", None, None, f"model: {MODEL}"),
        ("thought", "ok", None, None, "Reproduce it."),
        ("tool_result", "error", BASH, 3, "It broke"),
        ("tool_result", "ok", "file_system.edit", 1, "lines_changed: 1"),
        ("diff", "ok", "file_system.edit", None, "@@\n-a\n+b"),
        ("tool_result", "ok", "vibe.todo", 1, "Noted"),
        ("plan", "ok", "vibe.todo", None, "[x] Fix"),
        ("message", "ok", None, None, "Fixed."),
        ("turn_end", "ok", None, 9, "Turn finished"),
        ("command", "ok", None, None, "!ls\na"),
        ("compaction", "ok", None, 1, "Context compacted"),
        ("prompt", "ok", None, None, "More"),
        ("message", "ok", None, None, "No more."),
        ("turn_end", "ok", None, 1, "Turn finished"),
        ("prompt", "ok", None, None, "Again"),
        ("error", "error", None, None, "Not enabled"),
        ("turn_end", "error", None, 1, "Not enabled"),
    ]
    assert world.session(log.id, *TOKENS, "tool_calls", "state") == (60, 30, 600, 3, "failed")


def test_following_gives_what_a_later_reading_does_though_the_journals_are_gone(world, later):
    for _ in steps(world.home):
        world.sync()
    later.sync()
    assert world.contents() == later.contents()

    (world.data / "checkpoints.db").unlink()
    world.sync()

    assert world.contents() == later.contents()


def test_a_total_is_not_priced_as_one_long_request(world):
    Vibe(world.home, "short").user(1, "Go").reply(2, "Done.", fresh=100_000)
    long = Vibe(world.home, "long")
    for at in range(1, 9, 2):
        long.user(at, "Go").reply(at + 1, "Done.", fresh=100_000)
    world.sync()

    (short_cost,), (long_cost,) = (world.session(name, "cost_usd") for name in ("short", "long"))
    assert short_cost > 0
    assert long_cost == pytest.approx(4 * short_cost)


def test_a_failure_and_a_model_that_were_seen_outlast_their_snapshots(world):
    log = Vibe(world.home).user(1, "One").reply(2, "A").user(3, "Two").end(4, "failed", error=FAILURE)
    world.sync()
    log.entry(5, "change", type="checkpoint", kind="model_change", details={"model": "gpt-5.4"}).use("gpt-5.4")
    log.user(6, "Three").reply(7, "B").user(8, "Four").end(9, "interrupted")
    world.sync()

    assert world.texts("turn_end") == ["Turn finished", "Not enabled", "Turn finished", "Interrupted"]
    assert world.texts("config") == [f"model: {MODEL}", "model: gpt-5.4"]


def test_it_waits_at_an_approval_until_the_answer(world):
    log = Vibe(world.home).user(1, "Go").call(2, BASH, {"command": "make"}).ask(2)
    assert state_at(world, log, 3) == "waiting"
    assert state_at(world, log.answer(6, "approve"), 7) == "working"

    log.result(9, 2, {"returncode": 0}).call(10, BASH, {"command": "rm a"}).ask(10).answer(13, "deny")
    log.result(13, 10, status="failed", decision="skip", error={"message": "Denied"}).reply(14, "Well.")

    assert state_at(world, log, 15) == "idle"
    assert [row[1:] for row in world.story() if row[0] == "permission_decision"] == [
        ("ok", BASH, 4, "make"),
        ("denied", BASH, 3, "rm a"),
    ]
    assert [(row["status"], row["duration_s"]) for row in world.events(kind="tool_result")] == [
        ("ok", 7),
        ("denied", None),
    ]


def test_a_grant_that_was_not_followed_has_no_wait(world):
    log = Vibe(world.home).user(1, "Go").call(2, BASH, {"command": "make"}).ask(2).answer(6, "approve")
    log.result(9, 2, {"returncode": 0}).reply(10, "Made.")
    world.sync()

    assert [(row["status"], row["duration_s"]) for row in world.events(kind="permission_decision")] == [("ok", None)]


def test_a_journal_line_counts_once_it_is_whole_and_unknown_records_are_counted(world):
    log = Vibe(world.home).entry(1, "new", type="hologram").user(2, "Hello")
    whole = log.journal.path.read_bytes()
    log.journal.path.write_bytes(whole[:-30])
    assert (world.skipped(), world.texts("prompt")) == ({"unknown type of entry 'hologram'": 1}, [])

    log.journal.raw(whole[-30:])
    world.sync()

    assert world.texts("prompt") == ["Hello"]


def test_a_subagent_has_its_own_tokens_and_its_parents_model(world):
    log = (
        Vibe(world.home).user(1, "Go").call(2, "agents.spawn", {"task": "Look"}, childSessionId="child-1").result(3, 2)
    )
    Vibe(world.home, "child-1", "subagent", log.id, subagent_spawn_key="2").user(3, "Look").reply(4, "Seen.")
    world.sync()

    fields = ("output_tokens", "prompts", "parent_session_id", "spawn_call_id", "models", "state")
    assert world.session("child-1", *fields) == (5, 0, "main", "effect-2", [MODEL], "ended")
    assert world.events("main", "tool_result")[0]["data"] == {"child_session_id": "child-1"}


@pytest.mark.parametrize(("origin", "prompts"), [("main", ["Two"]), ("early", ["Two"]), ("gone", ["One", "Two"])])
def test_a_fork_shows_copied_messages_only_if_their_origin_is_gone(world, origin, prompts):
    Vibe(world.home).user(1, "One").reply(2, "A")
    EarlyVibe(world.home).turn(2, "One")
    Vibe(world.home, "fork", "fork", origin).message(5, "user", "One", "imported-1").user(6, "Two").reply(7, "B")
    world.sync()

    assert (world.texts("prompt", "fork"), world.session("fork", "relation", "output_tokens")) == (prompts, ("fork", 5))


@pytest.mark.parametrize("one_file", [False, True])
def test_an_early_session_gives_its_whole_story(world, one_file):
    log = EarlyVibe(world.home, one_file=one_file).add("user", "Fix it")
    log.call("bash", {"command": "make"}, "<tool_error>bash failed\nReturn code: 2</tool_error>")
    blocks = "<<<<<<< SEARCH\na\n=======\nb\n>>>>>>> REPLACE"
    log.call("search_replace", {"file_path": "a.py", "content": blocks}, "Edited", tool_result={"duration": 0.5})
    log.add("assistant", "Fixed.").add("user", "Remove it")
    log.call("bash", {"command": "rm a"}, "<user_cancellation>User cancelled the operation.</user_cancellation>").save(
        9
    )

    assert world.skipped() == {}
    assert [row for row in world.story() if row[0] not in ("usage", "tool_call")][1:] == [
        ("prompt", "ok", None, None, "Fix it"),
        ("tool_result", "error", "bash", None, "bash failed\nReturn code: 2"),
        ("tool_result", "ok", "search_replace", 0.5, "Edited"),
        ("diff", "ok", "search_replace", None, "@@\n-a\n+b"),
        ("message", "ok", None, None, "Fixed."),
        ("turn_end", "ok", None, None, "Turn finished"),
        ("prompt", "ok", None, None, "Remove it"),
        ("tool_result", "denied", "bash", None, "User cancelled the operation."),
        ("turn_end", "cancelled", None, None, "Interrupted"),
    ]
    assert world.session(log.id, *TOKENS, "tool_calls", "models") == (40, 20, 400, 3, [MODEL])


def test_early_messages_are_dated_by_their_saves_and_a_count_that_restarts_adds_up(world):
    log = EarlyVibe(world.home).turn(2, "One").turn(4, "Two")
    world.sync()
    log.stats.clear()
    log.turn(9, "Three")
    world.sync()

    assert [row["ts"] for row in world.events(kind="message")] == [stamp(0), stamp(4), stamp(9)]
    assert world.session(log.id, "output_tokens") == (15,)


def test_an_early_session_does_not_count_the_totals_that_it_carries_on(world):
    first = EarlyVibe(world.home, "first").turn(2, "One").turn(3, "Two").turn(4, "Three")
    compacted = EarlyVibe(world.home, "compact", 5, parent="first")
    compacted.stats = first.stats.copy()
    compacted.add("user", "<compaction_summary>So far.</compaction_summary>", injected=True).turn(6, "Four")
    fork = EarlyVibe(world.home, "fork", 7, parent="first")
    fork.messages = first.messages[:2]
    for at in range(8, 12):
        fork.turn(at, "Other")
    world.sync()

    counts = [world.session(each.id, "prompts", "output_tokens", "compactions") for each in (first, compacted, fork)]
    assert counts == [(3, 15, 0), (1, 5, 1), (4, 20, 0)]


def test_without_ids_only_a_shared_call_makes_messages_copies(world):
    first = EarlyVibe(world.home, "first", one_file=True).add("user", "Go").call("ls", {}, "a", "Xy3").save(1)
    resumed = EarlyVibe(world.home, "resumed", 5, one_file=True)
    resumed.messages = [*first.messages]
    resumed.turn(6, "More")
    for name in ("one", "two"):
        EarlyVibe(world.home, name, 8, one_file=True).turn(9, "Go")
    world.sync()

    assert {name: row["prompts"] for name, row in world.sessions().items()} == dict.fromkeys(world.sessions(), 1)
    assert len(world.sessions()) == 4


def test_an_early_subagent_is_in_its_parents_folder(world):
    log = EarlyVibe(world.home).add("user", "Go").call("task", {}, "Seen.")
    log.meta["child_sessions"] = [{"session_id": "child", "tool_call_id": "call_0"}]
    EarlyVibe(world.home, "child", under=log.save(3)).turn(2, "Scratchpad directory: /tmp/a\nUse it.\n\nLook")
    world.sync()

    fields = ("relation", "parent_session_id", "spawn_call_id", "title")
    assert world.session("child", *fields) == ("subagent", "early", "call_0", "Look")


@pytest.mark.parametrize("way", ["variable", "setting"])
def test_the_sessions_can_be_moved(world, way):
    Vibe(world.home).user(1, "Hello")
    shutil.move(world.home / ".vibe", world.home / "moved")
    if way == "variable":
        world.environ["VIBE_HOME"] = "~/moved"
    else:
        (world.home / ".vibe").mkdir()
        (world.home / ".vibe/config.toml").write_text('[session_logging]\nsave_dir = "~/moved/logs/session"')
    world.sync()

    assert list(world.sessions()) == ["main"]


def test_a_lock_names_the_log_of_the_process_that_holds_it(world):
    new, early = Vibe(world.home), EarlyVibe(world.home).turn(1, "Go")
    source = MistralVibe(Machine("laptop", world.home, world.home))
    locks = [str(world.home / ROOT / f"active/{name}.lock") for name in ("main", "early", "unsaved")]

    assert source.logs_of(1, 0, locks) == [str(new.folder / "CURRENT"), str(early.folder / "meta.json")]


def test_without_proc_the_holder_of_a_lock_is_known_by_its_name(world, monkeypatch):
    log, this = Vibe(world.home), psutil.Process()
    lock = world.home / ROOT / "active/main.lock"
    lock.parent.mkdir()
    monkeypatch.setattr(psutil, "pids", lambda: [this.pid])
    monkeypatch.setattr(psutil.Process, "cmdline", lambda process: ["vibe-app-server"])
    monkeypatch.setattr(holders, "_is_ours", lambda process: True)

    with lock.open("ab"):
        found = holders.OpenLogs().find([MistralVibe(Machine("laptop", world.home, world.home))])

    assert found == {str(log.folder / "CURRENT")}


@pytest.mark.parametrize("restarts", [False, True])
def test_an_early_run_that_overtakes_the_last_between_two_readings_adds_up(world, restarts):
    log = EarlyVibe(world.home).turn(2, "One")
    world.sync()
    if restarts:
        log.stats.clear()
    log.turn(9, "Two").turn(11, "Three")
    world.sync(), log.save(12), world.sync()

    assert world.session(log.id, "output_tokens") == (15,)


def test_each_models_part_of_the_total_has_its_own_price_if_it_was_seen(world, later):
    Vibe(world.home, "dear").user(1, "One").reply(2, "A", fresh=1000)
    Vibe(world.home, "cheap").use("gpt-5.4").user(1, "One").reply(2, "A", fresh=1000)
    log = Vibe(world.home)
    for at, model in enumerate((MODEL, "gpt-5.4", MODEL, "gpt-5.4", "gpt-5.4"), 1):
        if at in (2, 3, 4):
            log.entry(10 * at, f"change-{at}", type="checkpoint", kind="model_change", details={"model": model})
        log.use(model).user(10 * at + 1, "Go").reply(10 * at + 2, "Done.", fresh=1000)
        world.sync()
    later.sync()

    (dear,), (cheap,) = (world.session(name, "cost_usd") for name in ("dear", "cheap"))
    assert dear > cheap
    assert world.session(log.id, "output_tokens", "cost_usd") == (25, pytest.approx(2 * dear + 3 * cheap))
    assert later.session(log.id, "output_tokens", "cost_usd") == (25, None)

    (world.data / "checkpoints.db").unlink()
    world.sync()
    assert world.session(log.id, "output_tokens") == (25,)
