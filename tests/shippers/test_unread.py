"""A file among a harness's logs that gives no session is counted, with its reason."""

import os

import pytest

from support.harnesses.logs import DAY, START, Claude, Codex, Log
from support.harnesses.writers.opencode import OpenCode

ROLLOUTS = ".codex/sessions/2026/01/02"


def put(world, path, content, modified=START):
    os.utime(Log(world.home / path).raw(content).path, (modified, modified))
    return str(world.home / path)


def unread(world):
    return [(each.source, each.reason, each.count, each.example) for each in world.sync().skipped if each.whole_files]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "log that is empty"),
        (b'{"type": "file-history-snapshot"}\n', "log that holds no conversation"),
        (b"\xff\xfe{\x00}\x00\n\x00", "log that gives no session, because of the records that were skipped"),
    ],
)
def test_a_log_with_no_session_is_counted_until_it_has_one(world, content, reason):
    path = put(world, ".claude/projects/-work-shop/main.jsonl", content)
    assert unread(world) == unread(world) == [("claude-code", reason, 1, path)]

    os.utime(Claude(world.home).raw(b"\n").turn(0, "Go").path, (START, START))
    assert unread(world) == []


def test_a_log_that_was_only_just_created_is_given_a_minute(world):
    path = put(world, f"{ROLLOUTS}/rollout-new.jsonl", b"", modified=world.now)
    assert unread(world) == []

    world.now += 61
    assert unread(world) == [("codex", "log that is empty", 1, path)]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("rollout-2025-04-17-abc.json", "log in a format that is not read (.json)"),
        ("rollout-2026-01-02-abc.jsonl.gz", "log in a format that is not read (.jsonl.gz)"),
        ("thread-abc.jsonl", "JSON Lines file that is not named or placed as a log is"),
    ],
)
def test_a_file_that_looks_like_a_log_is_counted(world, name, reason):
    path = put(world, f"{ROLLOUTS}/{name}", b"{}\n", modified=world.now)

    assert unread(world) == [("codex", reason, 1, path)]


def test_side_files_other_files_and_old_files_are_not_counted(world):
    Codex(world.home).turn(1, "Go")
    put(world, f"{ROLLOUTS}/rollout-old.json", b"{}", modified=START - 30 * DAY)
    for path in (
        f"{ROLLOUTS}/notes.txt",
        f"{ROLLOUTS}/settings.json",
        f"{ROLLOUTS}/._rollout-resource-fork.jsonl",
        f"{ROLLOUTS}/rollout-being-compressed.jsonl.zst.tmp",
        ".gemini/tmp/shop/logs.json",
        ".local/share/gptme/logs/new/events.jsonl",
    ):
        put(world, path, b"{}\n")

    assert world.sync().skipped == []


def test_a_database_is_counted_until_it_has_a_session(world):
    emptied = OpenCode(world.home)
    emptied.db.execute("DELETE FROM session")
    world.now += 600
    with world.store() as store, world.shipper(store) as shipper:
        assert [each.reason for each in shipper.sync().skipped] == ["log that holds no conversation"]

        OpenCode(world.home, "ses_b")
        shipper.look(str(emptied.path))
        shipper.step()
        assert shipper.report().skipped == []
