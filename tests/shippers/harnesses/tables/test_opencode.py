import os
import time

import pytest

from support.harnesses.logs import DAY, START
from support.harnesses.writers.opencode import OpenCode, ms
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
    assert b"private" not in world.stored_text()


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


def test_retention_goes_by_each_family(world):
    old = -30 * DAY
    OpenCode(world.home, "ses_old", old).user(old, "Long ago").reply(old + 1, "Yes.")
    OpenCode(world.home, "ses_resumed", old).user(old, "Back then").reply(old + 1, "Yes.").user(1, "And now")
    OpenCode(world.home, "ses_child", old, "ses_resumed").user(old, "Help").reply(old + 1, "Yes.")
    OpenCode(world.home, "ses_empty")
    world.sync()

    assert {
        name: (row["parent_session_id"], row["prompts"], row["output_tokens"]) for name, row in world.sessions().items()
    } == {
        "ses_resumed": (None, 2, 7),
        "ses_child": ("ses_resumed", 0, 7),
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


def test_calls_that_share_an_id_each_count(world):
    log = OpenCode(world.home).user(1, "Go").response(2, 5).call(3, 4, "bash", {}, "One", call_id="call_0", exit=1)
    world.sync()
    log.response(6, 9).call(7, 8, "bash", {}, "Two", call_id="call_0").call(8, 9, "bash", {}, "Three", call_id="call_0")
    world.sync()

    assert world.texts("tool_result") == ["One", "Two", "Three"]
    assert world.session("ses_a", "tool_calls", "tool_errors") == (3, 1)


def test_a_typed_command_is_no_call_and_an_aborted_one_is_cancelled(world):
    aborted = "(no output)\n\n<shell_metadata>\nUser aborted the command\n</shell_metadata>"
    log = OpenCode(world.home).user(1, "The following tool was executed by the user", synthetic=True)
    log.response(2, 4, tokens={}).call(3, 4, "bash", {"command": "ls"}, "a.py")
    log.user(5, "Wait").response(6, 8).call(7, 8, "bash", {"command": "sleep 9"}, aborted, exit=None)
    world.sync()

    assert (world.texts("command"), world.texts("message")) == (["!ls"], ["a.py"])
    assert [row["status"] for row in world.events(kind="tool_result")] == ["cancelled"]
    assert world.session("ses_a", "prompts", "tool_calls") == (1, 1)


def test_a_prompt_that_a_compaction_sends_again_counts_once(world):
    log = OpenCode(world.home).user(1, "Go").message(1.5, "assistant", 1.8)
    log.message(2, "user").part(2, "compaction", auto=True, overflow=True)
    log.reply(3, "Summary.", summary=True).user(5, "Go").reply(6, "Done.").user(8, "Go").reply(9, "Done.")
    world.sync()

    assert (world.texts("prompt"), world.texts("turn_end")) == (["Go", "Go"], ["Turn finished"] * 2)


def test_each_step_of_a_message_is_a_response(world):
    OpenCode(world.home).user(1, "Go").response(2, 9, cost=0.03).step(3, input=400).step(5, cost=0.02)
    world.sync()

    assert world.session("ses_a", "input_tokens", "output_tokens", "cost_usd") == (410, 14, 0.03)


def busy_session(home):
    log = OpenCode(home).user(1, "Fix it.").response(2, 6).say(3, "Hm.", "reasoning")
    log.call(4, 5, "bash", {"command": "make"}, "boom", exit=2, call_id="call_0")
    return log.response(7, 9).call(8, 9, "bash", {}, "ok", call_id="call_0").reply(10, "Fixed.")


def test_forks_count_only_what_they_added(world):
    fork = OpenCode(world.home, "ses_fork", 20).copy(busy_session(world.home), 20).user(21, "Fix it.").reply(22, "No.")
    OpenCode(world.home, "ses_again", 30).copy(fork, 30).user(31, "More").reply(32, "Yes.")
    world.sync()

    assert {name: world.session(name, "relation", *COUNTS) for name in world.sessions()} == {
        "ses_a": (None, 1, 2, 1, 30, 300, 21),
        "ses_fork": ("fork", 1, 0, 0, 10, 100, 7),
        "ses_again": ("fork", 1, 0, 0, 10, 100, 7),
    }
    assert world.texts("turn_end") == ["Turn finished"] * 3


def test_a_fork_whose_origin_was_deleted_shows_its_copies_at_their_own_times(world, new_world):
    other = new_world()
    busy_session(other.home)
    other.sync()
    fork = OpenCode(world.home, "ses_fork", 20).copy(busy_session(world.home), 20)
    fork.db.execute("DELETE FROM session WHERE id = 'ses_a'")
    world.sync()

    copies = [row for row in world.story() if row[0] != "session_start"]
    assert copies == [row for row in other.story() if row[0] not in ("session_start", "config")]


def test_the_json_store_gives_what_the_database_does(world, new_world):
    other = new_world()
    other.now = world.now
    OpenCode(other.home, "ses_child", 3, "ses_a").user(3, "Help").reply(4, "Yes.")
    busy_session(other.home).as_json(world.home)

    assert (world.skipped(), other.skipped()) == ({}, {})
    assert world.contents() == other.contents()
    assert world.session("ses_child", "parent_session_id", "output_tokens") == ("ses_a", 7)


def test_a_migrated_session_counts_once_under_its_later_title(world):
    log = busy_session(world.home)
    log.as_json(world.home)
    log.db.execute("UPDATE part SET time_created = ?", [ms(50)])  # The time of the migration.
    log.user(60, "And now?").reply(61, "Done.").db.execute("UPDATE session SET title = 'Later'")
    stored = world.home / log.folder / "storage/session/shop/ses_a.json"
    world.sync()
    stored.write_text(stored.read_text().replace("New session - 2026", "Earlier"))
    world.sync()

    assert world.session("ses_a", *COUNTS, "title") == (2, 2, 1, 40, 400, 28, "Later")
    assert [row[0] for row in world.story()][4:6] == ["tool_call", "usage"]


def test_a_file_of_the_json_store_that_is_caught_half_written_is_not_lost(world, new_world):
    storage = busy_session(new_world().home).as_json(world.home)
    [prompt] = storage.glob(f"part/*/prt_{ms(1)}*")
    whole = prompt.read_text()
    prompt.write_text(whole[:20])
    world.sync()
    assert world.texts("prompt") == []

    prompt.write_text(whole)
    assert (world.skipped(), world.texts("prompt")) == ({}, ["Fix it."])
    assert world.texts("turn_end") == ["Turn finished"]


def test_a_damaged_file_of_the_json_store_costs_only_itself(world, new_world):
    storage = busy_session(new_world().home).as_json(world.home)
    next(storage.glob(f"message/*/msg_{ms(7)}*")).write_text("{")
    next(storage.glob(f"part/*/prt_{ms(3)}*")).write_text("")

    assert world.skipped() == {"document that is not whole JSON": 1, "empty document": 1}
    assert world.session("ses_a", "prompts", "tool_calls", "output_tokens") == (1, 1, 14)


def test_a_typed_command_that_was_stored_as_a_call_is_mended(world, monkeypatch):
    log = OpenCode(world.home).user(1, "The following tool was executed by the user", synthetic=True)
    log.response(2, 4, tokens={}).call(3, 4, "bash", {"command": "make"}, "boom", exit=2)
    log.user(5, "Why?").reply(6, "It broke.")
    with monkeypatch.context() as earlier:
        earlier.setattr("agenttrail_shippers.harnesses.opencode.messages._TYPED_COMMAND", "")
        world.sync()
    assert world.session("ses_a", "tool_calls", "tool_errors") == (1, 1)

    (world.data / "checkpoints.db").unlink()
    world.sync()

    assert world.session("ses_a", "tool_calls", "tool_errors") == (0, 0)
    assert (world.texts("command"), world.texts("message")) == (["!make"], ["boom", "It broke."])
