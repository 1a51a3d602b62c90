"""Gemini CLI's older chats, which are single documents, and the ways in which it writes a thing twice."""

import json
from hashlib import sha256

import pytest

from support.harnesses.logs import START, Log, stamp
from support.harnesses.writers.gemini_cli import MODEL, TOKENS, Gemini

HASH = sha256(b"/work/shop").hexdigest()
NAME = "session-2026-01-01T00-00-old"
HEADER = {"sessionId": "old", "projectHash": HASH, "startTime": stamp(0)}
COUNTS = ("prompts", "tool_calls", "tool_errors", "output_tokens", "compactions")


def said(kind, at, content, **fields):
    return {"id": f"{kind}-{at}", "timestamp": stamp(at), "type": kind, "content": content, **fields}


def reply(at, content, *calls):
    return said("gemini", at, content, model=MODEL, tokens=TOKENS, toolCalls=list(calls))


def call(at, command, status="success", **arguments):
    result = [{"functionResponse": {"response": {"output": f"Ran {command}"}}}]
    named = {"id": "call_0", "name": "run_shell_command", "args": {"command": command, **arguments}}
    return named | {"status": status, "timestamp": stamp(at), "result": result}


def old_chat(home, messages, folder=HASH, name=NAME, **fields):
    path = Log(home / ".gemini/tmp" / folder / "chats" / f"{name}.json").path
    path.write_text(json.dumps(HEADER | {"messages": messages} | fields, indent=2))
    return path


def journal(path, *records):
    log = Log(path)
    for record in records:
        log.write(**record)
    return log


def calls_and_results(world, session=None):
    calls = {row["call_id"]: row["detail"] for row in world.events(session, "tool_call")}
    return [(calls[row["call_id"]], row["body"], row["duration_s"]) for row in world.events(session, "tool_result")]


OLD = [
    said("user", 1, "Build it."),
    reply(2, "Building.", call(3, "make")),
    said("user", 3, "[Function Response: run_shell_command]"),
    reply(4, "", call(6, "make test")),
    reply(7, "Next I will tidy up."),
    said("user", 8, "Please continue."),
    reply(9, "Built."),
    said("info", 20, ""),
    said("user", 30, "Thanks."),
    reply(31, "Welcome."),
]


def test_an_old_chat_gives_its_whole_story_however_often_it_was_rewritten(world, new_world):
    for length in range(1, len(OLD) + 1):
        old_chat(world.home, OLD[:length])
        assert world.skipped() == {}
    at_once = new_world()
    at_once.home, at_once.now = world.home, world.now
    at_once.sync()

    assert world.contents() == at_once.contents()
    assert world.session("old", *COUNTS) == (2, 2, 0, 35, 1)
    assert calls_and_results(world) == [("make", "Ran make", 1), ("make test", "Ran make test", 2)]
    assert [row["duration_s"] for row in world.events(kind="turn_end")] == [8]


def test_an_old_chats_last_reply_is_only_guessed_to_end_its_turn(world):
    old_chat(world.home, OLD, summary="The build")
    world.sync()

    states = []
    for world.now in (START + 35, START + 120):
        states.append(world.session("old", "state", "title"))
    assert states == [("working", "The build"), ("idle", "The build")]


@pytest.mark.parametrize(
    ("known", "messages", "project"),
    [
        ({"projects.json": {"projects": {"/work/other": "other", "/work/shop": "shop"}}}, [], "/work/shop"),
        ({"trustedFolders.json": {"/work/shop": "TRUST_FOLDER"}}, [], "/work/shop"),
        ({}, [reply(2, "", call(3, "ls", directory="/work/shop/src/cart"))], "/work/shop"),
        ({}, [reply(2, "", call(3, "ls", directory="/work/other"))], None),
    ],
)
def test_an_old_chats_folder_is_found_by_its_hash(world, known, messages, project):
    old_chat(world.home, [OLD[0], *messages])
    for name, content in known.items():
        (world.home / ".gemini" / name).write_text(json.dumps(content))
    world.sync()

    assert world.session("old", "project") == (project,)


@pytest.mark.parametrize("journal_first", [False, True])
def test_a_chat_that_was_moved_and_converted_counts_once(world, journal_first):
    def convert():
        placeholder = said("gemini", 41, [{"text": "[The previous response was interrupted before it completed.]"}])
        resumed = {"$set": {"sessionId": "old"}}, placeholder, said("user", 41, "More."), reply(42, "Done.")
        journal(world.home / f".gemini/tmp/shop/chats/{NAME}.jsonl", HEADER, *OLD, *resumed)

    def leave_behind():
        old_chat(world.home, OLD), old_chat(world.home, OLD, folder="shop")

    for write in (convert, leave_behind) if journal_first else (leave_behind, convert):
        write()
        assert world.skipped() == {}

    assert (list(world.sessions()), world.session("old", *COUNTS)) == (["old"], (3, 2, 0, 42, 1))
    assert world.texts("message")[-2:] == ["Welcome.", "Done."]


def test_an_old_subagent_that_has_its_parents_id_is_a_session_of_its_own(world):
    old_chat(world.home, OLD, name="session-2026-01-01T00-00-5b8bc4e2")
    helper = [said("user", 2.1, "Look."), reply(2.5, "Found.")]
    old_chat(world.home, helper, name="session-2026-01-01T00-01-5b8bc4e2", kind="subagent")
    world.sync()

    rows = world.sessions().values()
    assert {row["relation"]: (row["prompts"], row["output_tokens"]) for row in rows} == {
        None: (2, 35),
        "subagent": (0, 7),
    }


REUSING = [
    said("user", 1, "Go."),
    reply(2, "First.", call(2, "a", "scheduled")),
    reply(2, "First.", call(3, "a")),
    reply(4, ""),
    reply(2, "First.", call(4, "b", "scheduled")),
    reply(2, "First.", call(7, "b", "error")),
    reply(2, "First.", call(7, "b", "error")),
    reply(8, "Done."),
]


def test_a_call_that_is_written_over_an_earlier_one_with_its_id_counts_too(world):
    log = journal(world.home / f".gemini/tmp/shop/chats/{NAME}.jsonl", HEADER)
    for record in REUSING:
        log.write(**record)
        world.sync()

    assert world.session("old", *COUNTS) == (1, 2, 1, 21, 0)
    assert calls_and_results(world) == [("a", "Ran a", 1), ("b", "Ran b", 3)]


@pytest.mark.parametrize("origin", ["first", "last", "missing"])
def test_a_session_that_was_started_from_anothers_file_counts_only_its_own_work(world, origin):
    chats = world.home / ".gemini/tmp/shop/chats"
    if origin == "first":
        journal(chats / f"{NAME}.jsonl", HEADER, *REUSING)
        world.sync()
    notice, copied = said("info", 20, "Imported session from a file"), [REUSING[at] for at in (0, 6, 3, 7)]
    own = said("user", 21, "More."), reply(22, ""), reply(2, "First.", call(23, "c")), reply(24, "Done too.")
    header = {"sessionId": "new", "startTime": stamp(20)}
    journal(chats / "session-1-new.jsonl", header, notice, *copied, {"$set": {"sessionId": "new"}}, *own)
    world.sync()
    if origin == "last":
        journal(chats / f"{NAME}.jsonl", HEADER, *REUSING)
        world.sync()

    expected = {"new": (2, 2, 1, 35, 0)} if origin == "missing" else {"old": (1, 2, 1, 21, 0), "new": (1, 1, 0, 14, 0)}
    assert {name: world.session(name, *COUNTS) for name in world.sessions()} == expected


def test_a_saved_chat_that_is_loaded_into_a_new_session_gives_no_prompts(world):
    chat = Gemini(world.home)
    for kind, words in (("user", "<session_context>"), ("gemini", "Got it."), ("user", "Earlier"), ("gemini", "Yes")):
        chat.write(**said(kind, 5, [{"text": words}]) | {"id": words}).change("set", {"lastUpdated": stamp(5)})
    chat.change("patch", {"removeIds": ["user-0"]}).user(5.5, "Later").reply(10, "Fine.")
    world.sync()

    assert (world.texts("prompt"), world.texts("message")) == (["Later"], ["Fine."])


def test_a_list_that_is_written_whole_gives_its_compaction_once_and_nothing_twice(world):
    def written_again(at):
        snapshot = said("user", at, [{"text": "<state_snapshot>Short.</state_snapshot>"}]) | {"id": "snapshot"}
        return {"messages": [snapshot, said("user", at, [{"text": "Go."}]), said("gemini", at, [{"text": "Done."}])]}

    chat = Gemini(world.home).user(1, "Go.").reply(2, "Done.").change("set", written_again(5)).message("info", 5, "")
    chat.change("set", written_again(9)).user(10, "System: Potential loop detected. Details: none").reply(11, "Sorry.")
    world.sync()

    assert world.session(chat.id, *COUNTS) == (1, 0, 0, 14, 1)
