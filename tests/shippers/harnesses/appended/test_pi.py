"""What pi's sessions tell."""

import json
import shutil

import pytest

from agenttrail_shippers.acp.agents import identify
from support.harnesses.logs import SONNET, START, Log, stamp
from support.harnesses.writers.pi import USAGE, Pi

COUNTS = ("prompts", "tool_calls", "input_tokens")
OLD_ID = "81aa78a3-23af-4c0f-a2ac-ee9b3ff2d30b"


@pytest.fixture(autouse=True)
def _no_pause(monkeypatch):
    monkeypatch.setattr("agenttrail_shippers.harnesses.pi.logs._EntriesReader.follows_within_s", 0)


def told(world, *kinds):
    return [row for row in world.story() if row[0] in kinds]


def test_a_session_gives_its_whole_story(world):
    log = Pi(world.home).entry(0, "model_change", modelId=SONNET).entry(0, "thinking_level_change", thinkingLevel="low")
    log.message(1, "system", content="You are").user(1, "Fix it")
    shell = {"type": "toolCall", "id": "a|1", "name": "bash", "arguments": {"command": "make"}}
    log.reply(2, {"type": "thinking", "thinking": "Hm."}, "Looking.", shell, stop="toolUse", durationMs=400)
    log.result(4, "a|1", "bash", "No.\n\nCommand exited with code 2", isError=True, durationMs=1500)
    log.call(5, "b", "edit", path="a.py").result(
        6, "b", "edit", "Done", details={"patch": "--- a\n@@ -1 +1 @@\n-a\n+b\n"}
    )
    log.reply(7, "Fixed.").message(8, "bashExecution", command="ls", output="a.py", exitCode=0)
    log.entry(9, "session_info", name="Cart").entry(10, "compaction", summary="So far", tokensBefore=900, usage=USAGE)
    log.entry(11, "label").entry(11, "custom").entry(11, "hologram")

    assert world.skipped() == {"unknown entry type 'hologram'": 1}
    assert world.story() == [
        ("session_start", "ok", None, None, "Session started"),
        ("config", "ok", None, None, f"model: {SONNET}"),
        ("config", "ok", None, None, "effort: low"),
        ("prompt", "ok", None, None, "Fix it"),
        ("thought", "ok", None, None, "Hm."),
        ("message", "ok", None, None, "Looking."),
        ("tool_call", "ok", "bash", None, "command: make"),
        ("usage", "ok", None, 0.4, ""),
        ("tool_result", "error", "bash", 1.5, "No.\n\nCommand exited with code 2"),
        ("tool_call", "ok", "edit", None, "path: a.py"),
        ("usage", "ok", None, 0.5, ""),
        ("tool_result", "ok", "edit", 1, "Done"),
        ("diff", "ok", "edit", None, "@@ -1 +1 @@\n-a\n+b"),
        ("message", "ok", None, None, "Fixed."),
        ("usage", "ok", None, 0.5, ""),
        ("turn_end", "ok", None, 6, "Turn finished"),
        ("command", "ok", None, None, "!ls\na.py"),
        ("config", "ok", None, None, "title: Cart"),
        ("compaction", "ok", None, None, "So far"),
        ("usage", "ok", None, None, "Compaction request"),
    ]
    assert world.events(kind="tool_result")[0]["data"] == {"exit_code": 2}
    names = ("title", "project", "models", "cache_read_tokens", "cache_write_tokens", "cost_usd")
    assert world.session(log.id, *names) == ("Cart", "/work/shop", [SONNET], 400, 80, 1)


def test_a_written_file_and_a_list_of_todos_are_shown(world):
    log = Pi(world.home).user(1, "Go").call(2, "a", "write", path="n.txt", content="one\n")
    world.sync()
    todos = [{"text": "Read", "done": True}, {"text": "Fix"}]
    log.result(3, "a", "write", "Wrote").call(4, "b", "todo").result(5, "b", "todo", "Added", details={"todos": todos})
    world.sync()

    assert (world.texts("diff"), world.texts("plan")) == (["+one"], ["[x] Read\n[ ] Fix"])


def test_a_cost_of_zero_means_that_pi_knew_no_price(world):
    log = Pi(world.home).user(1, "Go").reply(2, "Done.", model="local", usage=USAGE | {"cost": {"total": 0}})
    world.sync()

    assert world.session(log.id, "input_tokens", "cost_usd") == (10, None)


@pytest.mark.parametrize("marked", [True, False], ids=["1.11", "older"])
@pytest.mark.parametrize("live", [True, False], ids=["live", "at once"])
def test_a_failure_is_final_unless_pi_goes_on(world, marked, live):
    log = Pi(world.home).user(1, "Go").failure(2, "529 Overloaded")
    if marked:
        log.entry(2, "context_edit", replacement=None)
    if live:
        world.sync()
    log.reply(5, "Done.").user(6, "More").failure(7, "OpenAI API error (400): No")
    world.sync()

    assert [row["data"] for row in world.events(kind="error")] == [
        {"retried": True, "http_status": 529},
        {"http_status": 400},
    ]
    assert told(world, "turn_end") == [
        ("turn_end", "ok", None, 4, "Turn finished"),
        ("turn_end", "error", None, 1, "OpenAI API error (400): No"),
    ]
    assert world.session(log.id, "state", "errors", "input_tokens") == ("failed", 2, 10)


def test_a_fresh_failure_waits_for_the_mark_of_a_retry(world, monkeypatch):
    monkeypatch.setattr("agenttrail_shippers.harnesses.pi.logs._EntriesReader.follows_within_s", 3600)
    log = Pi(world.home).user(1, "Go").failure(2, "529 Overloaded")
    with world.store() as store, world.shipper(store) as shipper:
        shipper.sweep()
        reader = shipper.survey.logs[str(log.path)].source.open(str(log.path), None)
        events, _ = reader.read(2**20)
        reader.close()

    assert ([event.kind for event in events], reader.resume_at is None) == (["session_start", "prompt"], False)


def test_escape_steering_and_a_kill_each_end_the_turn_as_they_should(world):
    log = Pi(world.home).user(1, "One").call(2, "a", "bash").result(3, "a", "bash", "Command aborted", isError=True)
    log.reply(4, {"type": "toolCall", "id": "never-run", "name": "bash"}, stop="aborted")
    log.user(5, "Two").call(6, "b", "bash").result(9, "b", "bash", "").user(9, "Also", began=7).reply(10, "Done.")
    log.user(11, "Three").call(12, "c", "bash").result(13, "c", "bash", "").turn(20, "After the kill")
    world.sync()

    assert [row[1] for row in told(world, "tool_result")] == ["cancelled", "ok", "ok"]
    assert [row[3:] for row in told(world, "turn_end")] == [
        (3, "Interrupted by the user"),
        (5, "Turn finished"),
        (2, "The turn was left unfinished"),
        (1, "Turn finished"),
    ]
    assert world.session(log.id, "prompts", "tool_calls") == (5, 3)


def test_every_branch_of_one_log_counts_and_so_do_reused_ids(world):
    log = Pi(world.home)
    for at in (1, 11):
        log.user(at, "Go").call(at + 1, "call_0", "bash").result(at + 2, "call_0", "bash", str(at))
        log.reply(at + 3, "Done.", responseId="relay").entry(at + 4, "branch_summary", summary="Left", usage=USAGE)
    log.entry(20, "usage", model=SONNET, usage=USAGE)
    world.sync()

    assert (world.session(log.id, *COUNTS), world.texts("tool_result")) == ((2, 2, 70), ["1", "11"])


@pytest.mark.parametrize("first", range(3))
def test_forks_of_forks_count_only_their_own_work_in_any_order(world, tmp_path, first):
    made = tmp_path / "made"
    origin = Pi(made).user(1, "One").call(2, "a", "bash").result(3, "a", "bash", "").failure(4, "400 No")
    fork = origin.fork(made, 10).turn(11, "Two")
    logs = [origin.turn(15, "Later"), fork, fork.fork(made, 20).turn(21, "Three")]
    for log in logs[first:] + logs[:first]:
        shutil.copy(log.path, Log(world.home / log.path.relative_to(made)).path)
        world.sync()

    assert [world.session(log.id, *COUNTS, "errors", "relation", "parent_session_id") for log in logs] == [
        (2, 1, 20, 1, None, None),
        (1, 0, 10, 0, "fork", None),
        (1, 0, 10, 0, "fork", None),
    ]
    assert [row["data"].get("forked_from") for row in world.events(kind="session_start")] == [None, origin.id, fork.id]


def test_a_fork_whose_origin_is_gone_shows_what_it_copied(world):
    origin = Pi(world.home).turn(1, "One")
    fork = origin.fork(world.home, 10).turn(11, "Two")
    origin.path.unlink()
    world.sync()

    assert world.session(fork.id, *COUNTS) == (2, 0, 20)


def test_agents_that_were_given_one_prompt_at_once_are_not_copies(world):
    for session, at in (("left", 2), ("right", 3)):
        Pi(world.home, session=session).user(1, "Go").call(at, "call_0", "bash").reply(at + 2, "Done.")
    world.sync()

    assert [world.session(name, *COUNTS) for name in ("left", "right")] == [(1, 1, 20)] * 2


def test_format_1_counts_once_when_pi_migrates_it_or_a_fork_gives_it_new_times(world):
    log = Pi(world.home, session=OLD_ID, version=None).user(1, "Go").call(2, "a", "edit", path="a.py")
    header, *entries = (
        log.result(3, "a", "edit", "Done", details={"diff": " 9 a\n-10 b\n+10 c"}).reply(4, "Ok").entries()
    )
    log.path.write_text("".join(json.dumps(each) + "\n" for each in [header, *(e | {"id": None} for e in entries)]))
    world.sync()
    log.path.write_text("".join(json.dumps(each) + "\n" for each in [header | {"version": 3}, *entries]))
    fork = Pi(world.home, 10, OLD_ID.replace("8", "9"), version=None, branchedFrom=str(log.path))
    for entry in entries:
        fork.write(**entry | {"id": None, "timestamp": stamp(10)})
    fork.turn(11, "More")
    world.sync()

    assert [world.session(each.id, *COUNTS) for each in (log, fork)] == [(1, 1, 20), (1, 0, 10)]
    assert world.texts("diff") == [" a\n-b\n+c"]


def test_subagents_count_once_whether_or_not_they_keep_logs(world):
    log = Pi(world.home).user(1, "Delegate").call(2, "a", "subagent")
    below = log.path.with_suffix("").relative_to(world.home)
    fresh = Pi(world.home, 3, folder=below / "r1/run-0", name="session").turn(3, "Look")
    forked = log.fork(world.home, 4, folder=below / "forks").turn(5, "Look too")
    Log(world.home / below / "subagent-artifacts/r1_transcript.jsonl").write(recordType="message", usage=USAGE)
    log.result(7, "a", "subagent", "Found", usage=USAGE, details={"results": [{"sessionFile": str(fresh.path)}]})
    inner = {"role": "assistant", "model": "small", "usage": USAGE, "timestamp": START * 1000}
    log.call(8, "b", "subagent").result(9, "b", "subagent", "", details={"results": [{"messages": [inner, inner]}]})
    log.call(10, "c", "summarise").result(11, "c", "summarise", "", usage=USAGE)

    assert world.skipped() == {}
    assert [world.session(each.id, *COUNTS, "parent_session_id") for each in (log, fresh, forked)] == [
        (1, 3, 60, None),
        (0, 0, 10, log.id),
        (0, 0, 10, log.id),
    ]


@pytest.mark.parametrize(
    ("environ", "settings", "folder"),
    [
        ({"PI_CODING_AGENT_DIR": "~/other"}, {}, "other/sessions/--work--"),
        ({"PI_CODING_AGENT_SESSION_DIR": "~/flat"}, {}, "flat"),
        ({}, {"sessionDir": "~/named"}, "named"),
    ],
)
def test_logs_are_found_where_they_were_moved(world, environ, settings, folder):
    world.environ = environ
    Log(world.home / ".pi/agent/settings.json").write(**settings)
    Pi(world.home, folder=folder).turn(1, "Go")

    assert (world.skipped(), world.texts("prompt")) == ({}, ["Go"])


def test_a_damaged_header_costs_only_itself(world):
    log = Pi(world.home).turn(1, "Go")
    log.path.write_bytes(log.path.read_bytes()[5:])

    assert world.skipped() == {"line that is not one JSON object in UTF-8": 1}
    assert world.session(log.id, *COUNTS) == (1, 0, 10)


@pytest.mark.parametrize(
    ("program", "harness"), [("pi-acp", "pi"), ("pilot", "pilot"), ("api-agent", "api-agent"), ("spin", "spin")]
)
def test_an_acp_agent_is_pi_only_if_that_is_a_word_of_its_name(program, harness):
    assert identify("", ["npx", program]).harness == harness


@pytest.mark.parametrize(
    ("is_new", "failures", "state"),
    [(False, 1, "working"), (False, 3, "working"), (False, 4, "failed"), (True, 1, "failed")],
)
def test_an_older_release_works_until_its_retries_are_used_up(world, is_new, failures, state):
    log = Pi(world.home)
    if is_new:
        log.message(1, "system")
    log.user(1, "Go")
    world.now = START + 10
    for at in range(2, 2 + failures):
        log.failure(at, "529 Overloaded")
        world.sync()

    assert world.session(log.id, "state", "errors") == (state, failures)


def test_a_retry_that_was_expected_and_never_came_fails_its_turn(world, new_world):
    log = Pi(world.home).user(1, "Go").failure(2, "Connection error.")
    world.sync()
    log.turn(9, "Again")
    later = new_world()
    later.home, later.now = world.home, world.now
    world.sync(), later.sync()

    assert [row["status"] for row in world.events(kind="turn_end")] == ["error", "ok"]
    assert not world.events(kind="error")[0]["data"].get("retried")
    assert world.contents() == later.contents()
