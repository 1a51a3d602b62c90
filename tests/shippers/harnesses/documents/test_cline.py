import json
import os
import time

import pytest

from agenttrail_shippers.harnesses.cline.logs import Cline as Source
from agenttrail_shippers.processes import holders
from agenttrail_shippers.source import Machine
from support.harnesses.logs import START, stamp
from support.harnesses.writers.cline import Cline, ran, use

COUNTS = ("prompts", "tool_calls", "tool_errors", "input_tokens", "cache_read_tokens", "output_tokens")
MAKE = use("run_commands", commands=["make", "make test"])
REFUSED = json.dumps({"error": "This tool call was rejected by the user and not executed."})
ERROR = {"displayOnly": True, "displayRole": "error"}
SWITCH = "<mode_notice>The user switched from act mode to plan mode.</mode_notice>\n"
STEPS = [
    lambda log: log.user(1, "Fix it.").reply(2, {"type": "thinking", "thinking": "Build first."}, "Building.", MAKE),
    lambda log: log.result(4, ran("built") + ran("boom", "Command exited with code 2")),
    lambda log: log.reply(5, use("editor", path="a.py", old_text="old", new_text="new")),
    lambda log: log.result(6, json.dumps(ran("Edited")[0])).reply(7, "Fixed."),
    lambda log: log.status(7.1, "idle"),
    lambda log: log.user(10, "Talk.").status(11, "idle"),
    lambda log: log.status(20, "running").user(20, "Wait.").reply(21, use("run_commands", commands=["sleep 9"])),
    lambda log: log.result(23, ran("", "Command failed: Command was aborted")),
    lambda log: log.user(30, SWITCH + "Plan.", "plan").message(31, "assistant", "Bad request", metadata=ERROR),
    lambda log: log.status(40, "failed", exit_code=1),
]


def state_at(world, at, session="1_main"):
    world.now = START + at
    world.sync()
    return world.session(session, "state")[0]


def test_a_session_gives_its_whole_story(world):
    log = Cline(world.home, metadata={"title": "The build", "git": {"branch": "main"}})
    for step in STEPS:
        step(log)

    assert world.skipped() == {}
    assert [row for row in world.story() if row[0] not in ("usage", "config")] == [
        ("session_start", "ok", None, None, "Session started"),
        ("prompt", "ok", None, None, "Fix it."),
        ("thought", "ok", None, None, "Build first."),
        ("message", "ok", None, None, "Building."),
        ("tool_call", "ok", "run_commands", None, 'commands: ["make", "make test"]'),
        ("tool_result", "error", "run_commands", 2, "built\nboom\nCommand exited with code 2"),
        ("tool_call", "ok", "editor", None, "path: a.py\nold_text: old\nnew_text: new"),
        ("tool_result", "ok", "editor", 1, "Edited"),
        ("diff", "ok", "editor", None, "@@\n-old\n+new"),
        ("message", "ok", None, None, "Fixed."),
        ("turn_end", "ok", None, 6, "Turn finished"),
        ("prompt", "ok", None, None, "Talk."),
        ("turn_end", "cancelled", None, 0, "The turn was left unfinished"),
        ("prompt", "ok", None, None, "Wait."),
        ("tool_call", "ok", "run_commands", None, 'commands: ["sleep 9"]'),
        ("tool_result", "cancelled", "run_commands", 2, "Command failed: Command was aborted"),
        ("turn_end", "cancelled", None, 3, "Interrupted by the user"),
        ("prompt", "ok", None, None, "Plan."),
        ("error", "error", None, None, "Bad request"),
        ("turn_end", "error", None, 1, "Bad request"),
        ("session_end", "error", None, None, "Session failed"),
    ]
    assert world.session(log.id, *COUNTS, "cache_write_tokens") == (4, 3, 2, 40, 400, 20, 80)
    assert world.session(log.id, "title", "project") == ("The build", "/work/shop")
    assert world.events(kind="session_start")[0]["data"] == {"version": "3.0.76", "branch": "main"}
    assert world.events(kind="tool_result")[0]["data"]["exit_code"] == 2


def test_a_session_that_is_followed_has_the_right_states_and_ends_the_same(world, new_world):
    log, states = Cline(world.home), []
    for step in STEPS:
        step(log)
        states.append(state_at(world, 45))
    at_once = new_world()
    at_once.home, at_once.now = world.home, world.now
    at_once.sync()

    assert states == [*["working"] * 3, "idle", "idle", "idle", "working", "idle", "failed", "failed"]
    assert world.contents() == at_once.contents()


def decisions(world):
    return [(row["status"], row["detail"], row["duration_s"]) for row in world.events(kind="permission_decision")]


def test_a_request_waits_until_it_is_granted(world):
    log = Cline(world.home).user(1, "Go.").reply(2, MAKE).status(2, "pending")
    assert (state_at(world, 5), world.texts("permission_request")) == ("waiting", ["make; make test"])

    log.status(6, "running")
    assert (state_at(world, 7), decisions(world)) == ("working", [("ok", "Allowed", 4)])


def test_a_refusal_that_follows_the_status_by_a_moment_is_no_grant(world, monkeypatch):
    log = Cline(world.home).user(1, "Go.").reply(2, MAKE).status(2, "pending")
    source = Source(Machine("laptop", world.home, world.home))
    reader = source.open(str(log.path), None)
    reader.read(2**20)
    log.status(6, "running")
    monkeypatch.setattr(time, "time", lambda: START + 6)
    reader = source.open(str(log.path), reader.save())
    assert reader.read(2**20)[0] == []

    log.result(6, REFUSED, is_error=True)
    monkeypatch.undo()
    assert [(each.kind, each.status) for each in reader.read(2**20)[0]] == [
        ("permission_decision", "denied"),
        ("tool_result", "denied"),
    ]


def test_a_turn_that_must_be_submitted_goes_on_after_a_reply(world):
    log = Cline(world.home).user(1, "Go.", "yolo")
    log.message(1, "user", "[SYSTEM] Call submit_and_exit.", metadata={"userRunSpan": 0}).reply(2, "Finished.")
    assert state_at(world, 3) == "working"

    log.reply(4, use("submit_and_exit", summary="All done.")).result(5, "Recorded")
    assert (state_at(world, 6), world.session(log.id, "prompts")) == ("idle", (1,))
    assert [row["duration_s"] for row in world.events(kind="turn_end")] == [4]


def test_a_prompt_that_steers_a_turn_joins_it(world):
    log = Cline(world.home).user(1, "Go.").reply(2, MAKE).result(3, ran(""))
    log.message(3, "user", '<user_input mode="act">Faster.</user_input>', metadata={"userRunSpan": 0}).reply(4, "Yes.")
    world.sync()

    assert (world.texts("prompt"), world.texts("turn_end")) == (["Go.", "Faster."], ["Turn finished"])


@pytest.mark.parametrize(("last", "state"), [(MAKE, "lost"), ("Done.", "ended")])
def test_a_session_that_cline_found_dead_has_not_failed(world, last, state):
    log = Cline(world.home).user(1, "Go.").reply(2, last)
    log.status(50, "failed", exit_code=1, metadata={"terminal_marker_at": stamp(50)})

    assert state_at(world, 60) == state


def test_the_end_of_an_earlier_run_does_not_end_a_resumed_one(world):
    Cline(world.home).turn(1, "Go.").status(3, "completed").user(10, "More.").reply(11, MAKE)

    assert state_at(world, 12) == "working"


def test_subagents_hang_under_the_calls_that_gave_their_tasks(world):
    log = Cline(world.home).user(1, "Count.")
    log.reply(2, use("spawn_agent", "apples", task="Apples"), use("spawn_agent", "pears", task="Pears"))
    apples = Cline(world.home, agent="agent_a").message(3, "user", "Apples").reply(4, "Three.")
    pears = Cline(world.home, agent="agent_b").message(3, "user", "Pears").message(4, "assistant", "No", metadata=ERROR)
    log.result(5, json.dumps({"text": "No", "finishReason": "error"}), "pears")
    world.sync()

    fields = ("parent_session_id", "spawn_call_id", "project", "prompts", "state")
    assert world.session(apples.id, *fields) == (log.id, "apples", "/work/shop", 0, "ended")
    assert world.session(pears.id, *fields) == (log.id, "pears", "/work/shop", 0, "failed")
    assert world.session(log.id, "tool_errors") == (1,)


def test_a_teammates_next_task_does_not_count_the_earlier_one_again(world):
    Cline(world.home).turn(1, "Use a team.")
    first = Cline(world.home, agent="scout__b", kind="teammate").message(3, "user", "Look").reply(4, "Seen.")
    second = Cline(world.home, agent="scout__a", kind="teammate").add(*first.messages)
    second.message(6, "user", "Look again").reply(7, "Seen again.")
    world.sync()

    assert [world.texts("message", each.id) for each in (first, second)] == [
        ["Look", "Seen."],
        ["Look again", "Seen again."],
    ]
    assert [world.session(each.id, "output_tokens") for each in (first, second)] == [(5,), (5,)]


@pytest.mark.parametrize("metadata", [{"fork": {"forkedFromSessionId": "1_main"}}, {}], ids=["fork", "undo"])
def test_a_fork_counts_neither_its_origins_messages_nor_its_compaction(world, metadata):
    mark = {"kind": "compaction_summary", "summary": "Short.", "tokensBefore": 900, "generatedAt": (START + 5) * 1000}
    origin = Cline(world.home).user(1, "Go.").reply(2, MAKE).result(3, ran("")).reply(4, "Done.")
    fork = Cline(world.home, "2_fork", 10, metadata=metadata).add(*origin.messages).turn(11, "More.")
    for at, log in ((5, origin), (10, fork)):
        log.put(".compaction.json", at, {"updated_at": stamp(at), "messages": [{"role": "user", "metadata": mark}]})

    assert world.skipped() == {}
    assert world.session(origin.id, *COUNTS, "compactions") == (1, 1, 0, 20, 200, 10, 1)
    assert world.session(fork.id, *COUNTS, "compactions") == (1, 0, 0, 10, 100, 5, 0)
    assert world.events(fork.id, "session_start")[0]["detail"] == "Session forked"
    assert [row["duration_s"] for row in world.events(fork.id, "turn_end")] == [1]


def test_what_cannot_be_understood_is_counted_and_costs_only_itself(world):
    log = Cline(world.home).user(1, "Go.").message(2, "narrator").add(7)
    log.message(3, "assistant", {"type": "song"}, "Done.", metrics={"inputTokens": "n/a", "outputTokens": 5})
    (log.folder / "1_main.json").write_text("{")
    os.utime(log.folder / "1_main.json", (START, START))

    assert set(world.skipped()) == {
        "unknown role 'narrator'",
        "record that is not a JSON object",
        "unknown block type 'song'",
        "token count that is not a number",
        "document that is not whole JSON",
    }
    assert (world.texts("message"), world.session(log.id, "output_tokens")) == (["Done."], (5,))


def test_a_patch_gives_a_diff_for_each_file(world):
    patch = "*** Begin Patch\n*** Update File: a.py\n@@\n-old\n+new\n*** Add File: b.py\n+first\n*** End Patch"
    Cline(world.home).user(1, "Go.").reply(2, use("apply_patch", input=patch)).result(3, json.dumps(ran("Done")[0]))
    world.sync()

    assert [row["detail"] for row in world.events(kind="diff")] == ["a.py +1 -1", "b.py +1 -0"]


def test_tools_that_the_provider_ran_itself_are_calls_too(world):
    activity = {"toolCallId": "t", "toolName": "Bash", "input": {"command": "ls"}, "output": "no", "isError": True}
    log = Cline(world.home).user(1, "Go.").reply(2, "Done.", metadata={"modelToolActivities": [activity]})

    assert (state_at(world, 3), world.session(log.id, "tool_calls", "tool_errors")) == ("idle", (1, 1))


def test_history_that_was_imported_from_another_harness_is_left_to_that_harness(world):
    log = Cline(world.home, metadata={"importedFrom": {"importedAt": stamp(5)}}).turn(1, "Earlier").turn(10, "Later")

    assert world.skipped() == {"message imported from another harness's log": 2}
    assert (world.texts("prompt"), world.session(log.id, "output_tokens")) == (["Later"], (5,))


@pytest.mark.parametrize(
    ("variable", "folder"),
    [("DIR", ".cline"), ("DATA_DIR", ".cline/data"), ("SESSION_DATA_DIR", ".cline/data/sessions")],
)
def test_its_variables_move_its_logs(world, variable, folder):
    Cline(world.home).turn(1, "Go.")
    world.environ[f"CLINE_{variable}"] = str((world.home / folder).rename(world.home / "moved"))
    world.sync()

    assert world.texts("prompt") == ["Go."]


def test_an_open_session_names_its_process(world):
    log = Cline(world.home, at=time.time() - START, pid=os.getpid())
    source, found = Source(Machine("laptop", world.home, world.home)), []
    for status in ("idle", "completed"):
        source.open(str(log.status(0, status).path), None).read(2**20)
        found.append([each.pid for each in holders.noted(source.notes())])

    assert found == [[os.getpid()], []]


@pytest.mark.parametrize(("option", "is_found"), [("--act", True), ("--cline-hub-daemon", False)])
def test_its_hub_is_not_taken_for_a_sessions_process(world, option, is_found):
    script = world.home / "cline"
    script.symlink_to("/bin/sh")
    process = world.spawn([script, "-c", "echo; read line", option], stdin=-1, stdout=-1)
    process.stdout.readline()
    log = Cline(world.home, cwd=str(world.home)).turn(1, "Go.")
    os.utime(log.path, (time.time() + 5,) * 2)
    with world.store() as store, world.shipper(store) as shipper:
        shipper.sweep()
        found = holders.search(shipper.survey, lambda log: log.source.open(log.path, None).read(1)[0][0].session, {})

    assert (str(log.path) in found) == is_found
