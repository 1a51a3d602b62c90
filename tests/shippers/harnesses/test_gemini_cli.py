import os
import time

import pytest

from agenttrail_shippers.harnesses.gemini_cli.logs import GeminiCli
from support.harnesses.logs import DAY, Claude, Log, stamp
from support.harnesses.writers.gemini_cli import Gemini

COUNTS = ("prompts", "tool_calls", "tool_errors", "input_tokens", "cache_read_tokens", "output_tokens")
FAILED = "<untrusted_context>\nOutput: boom\nExit Code: 2\nProcess Group PGID: 56\n</untrusted_context>"
PATCH = {"filePath": "a.py", "fileDiff": "Index: a.py\n--- a.py\n+++ a.py\n@@ -1 +1 @@\n-old\n+new\n"}


def busy_chat(home):
    chat = Gemini(home).user(1, "Fix the build.")
    chat.call(2, 4, "run_shell_command", {"command": "make"}, FAILED, say="Building.")
    chat.call(5, 6, "replace", {"file_path": "a.py"}, "Exit Code: 1", resultDisplay=PATCH)
    chat.reply(7, "Fixed.", thoughts=[{"subject": "Done", "description": "It builds.", "timestamp": stamp(6.5)}])
    chat.user(10, "Tag it.").call(
        11, 14, "run_shell_command", {"command": "git tag"}, "User denied execution.", "cancelled"
    )
    chat.message("info", 14, "Request cancelled.").change("patch", {"removeIds": ["gemini-11"]})
    chat.user(20, "Again.").change("rewindTo", "user-20").change("set", {"lastUpdated": stamp(21)})
    return chat.message("error", 21, "[API Error: Bad request]")


def test_a_chat_gives_its_whole_story(world):
    chat = busy_chat(world.home)

    assert world.skipped() == {}
    assert [row for row in world.story() if row[0] != "usage"] == [
        ("session_start", "ok", None, None, "Session started"),
        ("prompt", "ok", None, None, "Fix the build."),
        ("config", "ok", None, None, "model: gemini-2.5-pro"),
        ("message", "ok", None, None, "Building."),
        ("tool_call", "ok", "run_shell_command", None, "command: make"),
        ("tool_result", "error", "run_shell_command", 2, "boom\nExit Code: 2"),
        ("tool_call", "ok", "replace", None, "file_path: a.py"),
        ("tool_result", "ok", "replace", 1, "Exit Code: 1"),
        ("diff", "ok", "replace", None, "@@ -1 +1 @@\n-old\n+new"),
        ("thought", "ok", None, None, "Done\nIt builds."),
        ("message", "ok", None, None, "Fixed."),
        ("turn_end", "ok", None, 6, "Turn finished"),
        ("prompt", "ok", None, None, "Tag it."),
        ("tool_call", "ok", "run_shell_command", None, "command: git tag"),
        ("permission_decision", "denied", "run_shell_command", 3, "Denied"),
        ("tool_result", "denied", "run_shell_command", None, "User denied execution."),
        ("turn_end", "cancelled", None, 4, "Interrupted by the user"),
        ("prompt", "ok", None, None, "Again."),
        ("turn_end", "error", None, 1, "The request to the model failed"),
        ("error", "error", None, None, "[API Error: Bad request]"),
    ]
    assert world.session(chat.id, *COUNTS, "agent", "state") == (3, 3, 2, 40, 400, 28, "shop", "failed")


def test_a_chat_read_line_by_line_tells_the_same(world, new_world):
    chat, other = busy_chat(world.home), new_world()
    copy = Gemini(other.home).path
    copy.write_bytes(b"")
    for line in chat.path.read_bytes().splitlines(keepends=True):
        Log(copy).raw(line)
        other.sync()
    world.sync()

    assert other.story() == world.story()


def test_a_reply_ends_the_turn_unless_calls_follow_it(world):
    Gemini(world.home, "answered").user(1, "Hi").reply(2, "Hello.")
    Gemini(world.home, "running").user(1, "Go").call(2, None, "run_shell_command", {"command": "make"}, say="Going.")
    world.sync()

    assert [(row["session_id"], row["duration_s"]) for row in world.events(kind="turn_end")] == [("answered", 1)]


@pytest.mark.parametrize(("calls_follow", "turn_ends"), [(False, 1), (True, 0)])
def test_waiting_for_a_replys_calls_holds_up_no_other_log(world, monkeypatch, calls_follow, turn_ends):
    monkeypatch.setattr(time, "monotonic", lambda: now)
    monkeypatch.setattr("agenttrail_shippers.jsonl.SettlingReader.follows_within_s", 3600)
    now, other = time.perf_counter(), Claude(world.home).user(0, "Before")
    chat = Gemini(world.home).user(1, "Go").reply(2, "Going.")
    with world.store() as store, world.shipper(store) as shipper:
        shipper.sweep()
        shipper.step()
        assert (shipper.busy, shipper.pause_s > 3000) == (True, True)
        shipper.look(str(other.user(3, "Meanwhile").path))
        assert shipper.pause_s == 0
        shipper.step()
        assert (world.texts("prompt"), world.texts("turn_end", chat.id)) == (["Before", "Go", "Meanwhile"], [])

        if calls_follow:
            chat.call(4, None, "run_shell_command", {"command": "make"})
        now += 3600
        shipper.step()

        assert (len(world.texts("turn_end", chat.id)), shipper.busy) == (turn_ends, False)


def test_what_a_compaction_writes_again_counts_once(world):
    chat = Gemini(world.home).user(1, "First").reply(2, "One.").change("set", {"sessionId": "5b8bc4e2-main"})
    for index, text in enumerate(["Notes. <state_snapshot>All well</state_snapshot>", "Got it.", "First", "One."]):
        chat.write(id=f"copy-{index}", timestamp=stamp(3), type=("user", "gemini")[index % 2], content=[{"text": text}])
    chat.change("patch", {"removeIds": ["user-1", "gemini-2"]}).user(4, "Second")
    world.sync()

    assert (world.texts("prompt"), world.texts("message")) == (["First", "Second"], ["One."])
    assert world.session(chat.id, "compactions") == (1,)


def test_a_subagent_is_kept_with_its_parent_wherever_the_home_is(world):
    world.environ["GEMINI_CLI_HOME"] = str(world.root / "elsewhere")
    parent = Gemini(world.root / "elsewhere").user(1, "Delegate.")
    parent.call(2, 6, "write_todos", {"todos": [{"description": "Look", "status": "in_progress"}]})
    child = Gemini(world.root / "elsewhere", "child", parent.id).user(3, "Look.").call(4, 5, "complete_task", {})
    os.utime(child.path, (time.time() - 30 * DAY,) * 2)
    Gemini(world.root / "elsewhere", "unused").message("info", 1, "An update is available.")
    world.sync()

    assert sorted(world.sessions()) == [parent.id, "child"]
    assert world.session("child", "parent_session_id", "prompts", "state") == (parent.id, 0, "ended")
    assert world.texts("plan") == ["[>] Look"]


def test_a_newer_parser_keeps_the_end_of_the_last_turn(world, monkeypatch):
    chat = Gemini(world.home).user(1, "Go").reply(2, "Done.")
    os.utime(chat.path, (time.time() - 60,) * 2)
    world.sync()
    monkeypatch.setattr(GeminiCli, "version", GeminiCli.version + 1)
    world.sync()

    assert world.texts("turn_end") == ["Turn finished"]
