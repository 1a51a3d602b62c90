import shutil

import pytest

from agenttrail_shippers.harnesses.gptme.replies import Call, enabled_tools, split
from support.harnesses.logs import SONNET, Gptme, Log, Records, stamp

EDIT = "<<<<<<< ORIGINAL\nold\n=======\nnew\n>>>>>>> UPDATED"


def test_a_conversation_gives_its_whole_story(world):
    log = Gptme(world.home).message(1, "system", "You are gptme v0.35.1, an assistant", hide=True, pinned=True)
    log.message(0, "user", "Fix it.")
    log.reply(
        2, "<think>\nTest first.\n<!-- think-sig: abc -->\n</think>\n\nTesting.\n\n```shell\nmake\n```\n", shell=600
    )
    log.message(3, "system", "Ran command: `make`\n\n```stderr\nboom\n```\n\nReturn code: 2\n")
    log.reply(4, f"```patch a.py\n{EDIT}\n```\n", patch=10).message(
        4.5, "system", "Patch successfully applied to `a.py`"
    )
    log.reply(5, '@todo(call_1): {"content": "list"}', todo=1)
    log.message(5.5, "system", "Todo List:\n1. ✅ Patch\n2. 🔄 Ship", call_id="call_1")
    log.reply(6, "Now:\n```python\nnew\n```").message(0.001, "user", "Commit it.")
    log.reply(7, "```shell\ngit commit -a\n```").message(7.5, "system", "Command denied: `git commit -a`")
    log.message(8, "system", "🔄 Auto-compacted conversation to view branch", hide=True).reply(9, "I cannot.")
    log.message(10, "user", "<system>No tool call detected.</system>")
    log.reply(11, "```complete\n\n```", complete=5).message(12, "system", "Task complete.")

    assert world.skipped() == {}
    assert world.story() == [
        ("session_start", "ok", None, None, "Session started"),
        ("prompt", "ok", None, None, "Fix it."),
        ("config", "ok", None, None, f"model: {SONNET}"),
        ("thought", "ok", None, None, "Test first."),
        ("message", "ok", None, None, "Testing."),
        ("tool_call", "ok", "shell", None, "make"),
        ("usage", "ok", None, 0.5, ""),
        ("tool_result", "error", "shell", 0.6, "Ran command: `make`\n\nboom\n\nReturn code: 2"),
        ("tool_call", "ok", "patch", None, EDIT),
        ("usage", "ok", None, 0.5, ""),
        ("tool_result", "ok", "patch", 0.01, "Patch successfully applied to `a.py`"),
        ("diff", "ok", "patch", None, "@@\n-old\n+new"),
        ("tool_call", "ok", "todo", None, "content: list"),
        ("usage", "ok", None, 0.5, ""),
        ("tool_result", "ok", "todo", 0.001, "Todo List:\n1. ✅ Patch\n2. 🔄 Ship"),
        ("plan", "ok", "todo", None, "[x] Patch\n[>] Ship"),
        ("message", "ok", None, None, "Now:\n```python\nnew\n```"),
        ("usage", "ok", None, 0.5, ""),
        ("turn_end", "ok", None, 5, "Turn finished"),
        ("prompt", "ok", None, None, "Commit it."),
        ("tool_call", "ok", "shell", None, "git commit -a"),
        ("usage", "ok", None, 0.5, ""),
        ("permission_decision", "denied", "shell", None, "Command denied: `git commit -a`"),
        ("compaction", "ok", None, None, "🔄 Auto-compacted conversation to view branch"),
        ("message", "ok", None, None, "I cannot."),
        ("usage", "ok", None, 0.5, ""),
        ("message", "ok", None, None, "<system>No tool call detected.</system>"),
        ("tool_call", "ok", "complete", None, ""),
        ("usage", "ok", None, 0.5, ""),
        ("tool_result", "ok", "complete", 0.005, "Task complete."),
        ("turn_end", "ok", None, 6, "Turn finished"),
        ("session_end", "ok", None, None, "The agent declared its task complete"),
    ]
    assert world.session("red-fox", "prompts", "tool_calls", "tool_errors", "cost_usd", "agent") == (
        2,
        5,
        1,
        1.75,
        "site",
    )


def test_results_are_matched_in_order_past_warnings(world):
    log = (
        Gptme(world.home)
        .message(0, "user", "Go")
        .reply(1, "```shell\na\n```\n```shell\nb\n```\n```save x.md\nhi\n```", shell=900, save=5)
    )
    for at, content in enumerate(
        ["Shellcheck found issues", "Ran command: `a`", "Ran command: `b`\nReturn code: 1\n", "Saved to x.md"], 2
    ):
        log.message(at, "system", content)
    world.sync()

    calls = {row["call_id"]: row["body"] for row in world.events(kind="tool_call")}
    results = [(calls[row["call_id"]], row["status"], row["duration_s"]) for row in world.events(kind="tool_result")]
    assert results == [("a", "ok", 1), ("b", "error", 1), ("hi", "ok", 0.005)]


@pytest.mark.parametrize(
    ("content", "xml", "calls"),
    [
        ("```save a.md\n# A\n```sh\nls\n```\nend\n```", False, [("save", "a.md", "# A\n```sh\nls\n```\nend")]),
        ("````save a.md\n```\n````", False, [("save", "a.md", "```")]),
        ("```text\n@shell(id): {}\n```", False, []),
        ("<think>\n```shell\nrm x\n```\n</think>", False, []),
        ("```tmux\nnot enabled\n```", False, []),
        ("```shell\nnever closed", False, []),
        (
            '@shell(a): {"command": "echo }"}\n@save(b): {"path": "x", "content": "y"}',
            False,
            [("shell", "echo }", ""), ("save", "x", "y")],
        ),
        ('<tool-use>\n<save args="x">\n1 < 2\n</save>\n</tool-use>\n```shell\nls\n```', True, [("save", "x", "1 < 2")]),
        ('<function_calls><invoke name="shell">ls</invoke></function_calls>', True, [("shell", "", "ls")]),
    ],
)
def test_calls_are_found_in_each_format(content, xml, calls):
    parts = split(content, enabled_tools(["shell", "save"]), xml)

    assert [(part.tool, part.argument, part.content) for part in parts if isinstance(part, Call)] == calls


def test_a_run_that_fails_at_once_takes_its_model_from_its_config(world):
    Gptme(world.home).message(0, "user", "Go").message(
        1, "system", "error: generic\nNo credit", metadata={"error": True}
    )
    world.sync()

    assert world.session("red-fox", "state", "state_reason", "models", "errors", "input_tokens") == (
        "failed",
        "No credit",
        [SONNET],
        1,
        0,
    )


def test_local_times_from_another_zone_are_placed_by_the_event_log(world):
    log = Gptme(world.home, hours_east=-5).turn(0, "Go")
    Log(log.path.with_name("events.jsonl")).write(
        ts=stamp(2), payload={"message": {"timestamp": stamp(-5 * 3600)[:-1]}}
    )
    world.sync()

    assert world.session("red-fox", "started_at", "last_activity_at") == (stamp(0), stamp(1))


def test_a_title_that_arrives_later_is_taken(world):
    Gptme(world.home).turn(0, "Go")
    world.sync()
    config = Gptme(world.home).path.with_name("config.toml")
    config.write_text(config.read_text() + 'name = "A good title"\n')
    world.sync()

    assert world.session("red-fox", "title", "prompts") == ("A good title", 1)


def test_a_forked_folder_counts_only_what_it_added(world):
    origin = Gptme(world.home, "one").turn(0, "Shared")
    shutil.copytree(origin.path.parent, origin.path.parent.with_name("two"))
    Gptme(world.home, "two").turn(10, "In the fork")
    origin.turn(20, "In the origin")
    world.sync()

    assert (world.texts("prompt", "one"), world.texts("prompt", "two")) == (
        ["Shared", "In the origin"],
        ["In the fork"],
    )
    assert world.session("two", "parent_session_id", "relation", "output_tokens") == ("one", "fork", 5)


def test_the_same_folder_name_on_two_hosts_is_two_sessions(world, new_world):
    other = new_world(host="server")
    Gptme(world.home).turn(0, "Here")
    Gptme(other.home).turn(0, "There")
    world.sync()
    with world.store() as store, other.shipper(store) as shipper:
        shipper.sync()

    with world.queries() as queries:
        assert {(row["host"], row["title"]) for row in queries.sessions()} == {("laptop", "Here"), ("server", "There")}
    assert "2 sessions match 'red-fox'. Use one's key" in world.run("events", "--session", "red-fox", status=1).stderr


@pytest.mark.parametrize("fate", [shutil.rmtree, lambda folder: [path.chmod(0o640) for path in folder.iterdir()]])
def test_a_fork_stays_a_fork_whatever_becomes_of_its_origin(world, fate):
    origin, fork = Gptme(world.home, "one").turn(0, "Shared"), Gptme(world.home, "two").raw(b"")
    world.sync()  # The copy has only just begun.
    fork.raw(origin.path.read_bytes()).turn(10, "In the fork")
    world.sync()
    fate(origin.path.parent)
    fork.turn(20, "Later")
    world.sync()

    assert (world.texts("prompt", "one"), world.texts("prompt", "two")) == (["Shared"], ["In the fork", "Later"])


def test_the_same_name_in_two_folders_is_two_sessions_and_a_backup_is_none(world):
    world.settings = {"folders": {"gptme": ["~/other", "~/backup"]}}
    usual, other = Gptme(world.home).turn(0, "Usual"), Gptme(world.home, folder="other").turn(10, "Other")
    shutil.copytree(usual.path.parent.parent, world.home / "backup")
    Records(world.home).add("aa", 20, trajectory_path=str(other.path), outcome="noop")
    world.sync()

    with world.queries() as queries:
        assert [(row["title"], row["outcome"]) for row in queries.sessions()] == [("Other", "noop"), ("Usual", None)]


def test_calls_that_the_model_gave_one_id_each_keep_their_own_result(world):
    log = Gptme(world.home).message(0, "user", "Go")
    log.reply(1, '@shell(call_0): {"command": "a"}\n@shell(call_0): {"command": "b"}')
    log.message(2, "system", "Ran command: a", call_id="call_0").message(3, "system", "Error: b", call_id="call_0")
    log.reply(4, '@shell(call_0): {"command": "c"}').message(5, "system", "Ran command: c", call_id="call_0")
    world.sync()

    calls = {row["call_id"]: row["detail"] for row in world.events(kind="tool_call")}
    results = [(calls[row["call_id"]], row["body"]) for row in world.events(kind="tool_result")]
    assert results == [("a", "Ran command: a"), ("b", "Error: b"), ("c", "Ran command: c")]
