import os
import time

import pytest

from support.harnesses.logs import DAY, START
from support.harnesses.opencode import OpenCode
from support.terminals.terminal import RUN, Terminal, python
from support.world import eventually

COUNTS = ("prompts", "tool_calls", "tool_errors", "input_tokens", "cache_read_tokens", "output_tokens")
REJECTED = "The user rejected permission to use this specific tool call."


def test_a_session_gives_its_whole_story(world):
    log = OpenCode(world.home).user(1, "Fix the build.").response(2, 8).say(3, "Look first.", "reasoning")
    log.call(4, 6, "bash", {"command": "make"}, "boom", exit=2)
    log.call(7, 8, "edit", {"filePath": "a.py"}, "Done", diff="Index: a.py\n--- a\n+++ a\n@@ -1 +1 @@\n-old\n+new\n")
    log.message(9, "user").part(9, "compaction", auto=True).reply(10, "Summary.", summary=True)
    log.user(12, "Continue.", synthetic=True).reply(13, "Fixed.")
    log.user(20, "Tag it.").response(21, 25).call(22, 25, "bash", {"command": "git tag"}, error=REJECTED)
    log.user(30, "Stop.").response(31, 32, tokens={}, error={"name": "MessageAbortedError"})
    failure = {"name": "APIError", "data": {"message": "No credit", "responseHeaders": {"set-cookie": "private"}}}
    log.user(40, "Again.").response(41, 42, tokens={}, error=failure)
    log.db.execute("UPDATE session SET title = 'The build'")

    assert world.skipped() == {}
    assert [row for row in world.story() if row[0] != "usage"] == [
        ("session_start", "ok", None, None, "Session started"),
        ("prompt", "ok", None, None, "Fix the build."),
        ("config", "ok", None, None, "model: claude-sonnet-4-6"),
        ("thought", "ok", None, None, "Look first."),
        ("tool_call", "ok", "bash", None, "command: make"),
        ("tool_result", "error", "bash", 2, "boom"),
        ("tool_call", "ok", "edit", None, "filePath: a.py"),
        ("tool_result", "ok", "edit", 1, "Done"),
        ("diff", "ok", "edit", None, "@@ -1 +1 @@\n-old\n+new"),
        ("compaction", "ok", None, None, "Summary."),
        ("message", "ok", None, None, "Fixed."),
        ("turn_end", "ok", None, 13, "Turn finished"),
        ("prompt", "ok", None, None, "Tag it."),
        ("tool_call", "ok", "bash", None, "command: git tag"),
        ("permission_decision", "denied", "bash", 3, "Denied"),
        ("tool_result", "denied", "bash", None, REJECTED),
        ("turn_end", "cancelled", None, 5, "Stopped at a refusal"),
        ("prompt", "ok", None, None, "Stop."),
        ("turn_end", "cancelled", None, 2, "Interrupted by the user"),
        ("prompt", "ok", None, None, "Again."),
        ("error", "error", None, None, "No credit"),
        ("turn_end", "error", None, 2, "No credit"),
    ]
    assert world.session("ses_a", *COUNTS, "cost_usd", "title") == (4, 3, 2, 40, 400, 28, 0.04, "The build")
    assert b"private" not in world.stored_bytes()


def test_a_database_counts_as_one_log_for_each_session(world):
    OpenCode(world.home).user(1, "Go")

    assert sum(folder.files for folder in world.sync().folders) == 1


def test_rows_that_change_in_place_end_as_if_read_once(world, new_world):
    def write(home, then):
        log = OpenCode(home).message(1, "user")
        then(), log.part(1, "text", text="Go"), then()
        log.response(2).part(3, "text", text="Bui", time={"start": 1}), then()
        log.say(3, "Building.").call(4, None, "bash", {"command": "make"}), then()
        log.user(5, "And be quick."), then()
        log.response(2).call(4, 6, "bash", {"command": "make"}, "ok"), then()
        log.response(2, 7), then()
        log.reply(8, "Built."), then()

    other, replies = new_world(), set()
    write(world.home, lambda: (world.sync(), replies.update(world.texts("message"))))
    write(other.home, lambda: None)
    other.sync()

    assert world.story() == other.story()
    assert (replies, world.texts("turn_end")) == ({"Building.", "Built."}, ["Turn finished"])


def test_retention_goes_by_each_family_and_a_fork_counts_what_it_added(world):
    old = -30 * DAY
    OpenCode(world.home, "ses_old", old).user(old, "Long ago").reply(old + 1, "Yes.")
    OpenCode(world.home, "ses_resumed", old).user(old, "Long ago").reply(old + 1, "Yes.").user(1, "And now")
    OpenCode(world.home, "ses_child", old, "ses_resumed").user(old, "Help").reply(old + 1, "Yes.")
    OpenCode(world.home, "ses_fork", 5).user(1, "Copied").reply(2, "Copied.").user(6, "Mine").reply(7, "Yes.")
    OpenCode(world.home, "ses_empty")
    world.sync()

    assert {
        name: (row["parent_session_id"], row["prompts"], row["output_tokens"]) for name, row in world.sessions().items()
    } == {
        "ses_resumed": (None, 2, 7),
        "ses_child": ("ses_resumed", 0, 7),
        "ses_fork": (None, 1, 7),
    }


@pytest.mark.parametrize(("name", "variables"), [("opencode-dev.db", {}), ("mine.db", {"OPENCODE_DB": "mine.db"})])
def test_another_database_is_found_and_left_as_it_was(world, name, variables):
    log = OpenCode(world.home, name=name).user(1, "Hi")
    log.db.close()
    before, world.environ = log.path.read_bytes(), variables
    world.sync()

    assert (list(world.sessions()), os.listdir(log.path.parent), log.path.read_bytes()) == (["ses_a"], [name], before)


def test_a_bad_row_costs_only_itself_and_another_schema_is_reported(world):
    log = OpenCode(world.home).user(1, "Hi").response(2, 4).part(3, "novelty").user(5, "Broken").reply(6, "Hello.")
    log.db.execute("UPDATE message SET data = '{' WHERE id LIKE ?", (f"msg_{START + 5}%",))
    assert (world.skipped(), world.texts("message")) == ({"no role": 1, "unknown part type 'novelty'": 1}, ["Hello."])

    log.db.execute("DROP TABLE part")
    assert world.sync().problems == [f"Cannot read {log.path}: no such table: part."]


def test_a_terminal_is_linked_to_its_session_and_ships_no_other(world, new_world):
    server = new_world().serve("collect")
    world.environ = {"AGENTTRAIL_URL": server.url, "AGENTTRAIL_TOKEN": server.token}
    terminal = Terminal(world, [*RUN, "--agent", "ada", *python("put('ready\\n')\nwhile input(): pass")])
    terminal.expect(b"ready")
    terminal.type(b"Fix the cart total\n")
    terminal.expect(b"total")
    now = round(time.time() - START, 3)
    OpenCode(world.home, "ses_other", now, project=str(world.home)).user(now, "Somebody else's prompt")
    log = OpenCode(world.home, "ses_mine", now, project=str(world.home)).user(now, "Fix the cart total")
    eventually(lambda: any(row["prompts"] for row in server.items("sessions")))
    log.reply(now + 0.5, "Fixed.")
    eventually(lambda: any(row["output_tokens"] for row in server.items("sessions")))
    terminal.type(b"\n")
    terminal.finish()

    assert [(row["session_id"], row["agent"]) for row in server.items("sessions")] == [("ses_mine", "ada")]


def test_a_blob_is_read_as_text_and_a_number_in_place_of_json_costs_only_its_part(world):
    log = OpenCode(world.home).user(1, "Go").reply(2, "Lost").user(5, "Again").reply(6, "Done")
    log.db.execute("UPDATE part SET data = 0.5 WHERE data LIKE '%Lost%'")
    log.db.execute("UPDATE session SET title = CAST('Titled' AS BLOB), version = x'ff'")
    log.db.execute("UPDATE message SET time_created = x'31' WHERE id = ?", [log.last])

    assert (world.sync().problems, world.texts("prompt"), world.session("ses_a", "title")) == (
        [],
        ["Go", "Again"],
        ("Titled",),
    )
