"""What the shippers save, against literals, so that renaming a field cannot change a stored format."""

import json
import sqlite3
from contextlib import closing
from dataclasses import fields
from zlib import crc32

import msgspec
import pytest
import zstandard

from agenttrail_shippers.acp.connection import Connection
from agenttrail_shippers.acp.turns import TurnsState
from agenttrail_shippers.harnesses.agent_events.rows import RowsState
from agenttrail_shippers.harnesses.claude_code.side_calls import SideCallsState
from agenttrail_shippers.harnesses.claude_code.transcript import TranscriptState
from agenttrail_shippers.harnesses.codex.rollout import RolloutState
from agenttrail_shippers.harnesses.gemini_cli.chat import ChatState
from agenttrail_shippers.harnesses.gptme.conversation import ConversationState
from agenttrail_shippers.harnesses.opencode.messages import MessagesState
from agenttrail_shippers.hooks.readers import reader_for
from agenttrail_shippers.installer.files import read_record, record_text
from agenttrail_shippers.installer.plan import Additions
from agenttrail_shippers.logs.checkpoints import Checkpoint, Checkpoints, CheckpointUpdate
from agenttrail_shippers.parser import State
from agenttrail_shippers.source import Machine
from support.harnesses.logs import Claude

COMMON_STATE = "about skipped settings seq ts latest turn turn_started turn_open answered call_ids copied window_said"


def column(home, name):
    with closing(sqlite3.connect(home / "checkpoints.db")) as db:
        (stored,) = db.execute(f"SELECT {name} FROM checkpoints").fetchone()
    return json.loads(zstandard.decompress(stored) if name == "position" else stored)


def test_a_checkpoints_summary(tmp_path):
    update = CheckpointUpdate("/log", Checkpoint("store 1", "sig", 3, 4.5, 5.5, {"why": 1}, ["/caf\udce9"]), {})
    with closing(Checkpoints(tmp_path, "local")) as checkpoints:
        checkpoints.save([update])
        assert checkpoints.load("/log") == update

    assert column(tmp_path, "summary") == {
        "holds_for": "store 1",
        "signature": "sig",
        "size": 3,
        "active_at": 4.5,
        "modified_at": 5.5,
        "skipped": {"why": 1},
        "projects": ["/caf\udce9"],
        "family": None,
    }


def test_the_position_in_a_json_lines_log(world):
    path = Claude(world.home).user(0, "Go").path
    world.sync()

    assert column(world.data, "position") | {"state": None} == {
        "offset": path.stat().st_size,
        "crc": crc32(path.read_bytes()),
        "ends": None,
        "inode": path.stat().st_ino,
        "context": {},
        "state": None,
    }


def test_an_acp_connection(tmp_path):
    machine, header = Machine("laptop", tmp_path, tmp_path), {"id": "c", "command": ["gemini"], "cwd": "/work"}
    connection = Connection(machine, header)
    connection.feed("editor", 5, b'{"method": "session/cancel", "params": {"sessionId": "s"}}\n{"\xff')
    saved = json.loads(json.dumps(connection.save()))

    assert json.loads(json.dumps(Connection(machine, header, saved).save())) == saved
    assert saved["sessions"]["s"].pop()["cancelled"]
    assert saved == {
        "memory": {"agent": {}, "requests": {}, "skipped": {}, "editor_left": False, "now": 5},
        "sessions": {
            "s": [{"connection": "c", "agent": ["gemini-cli", True, False, False, True, True], "version": ""}]
        },
        "lines": {"editor": '{"\xff'},
    }


def test_the_record_of_what_setup_added(tmp_path):
    files = {"/a": Additions({"key": 1}, [["hooks", "Stop"]], is_new_file=True), "/b": Additions({}), "/c": Additions()}
    (tmp_path / "setup.json").write_text(record_text(files))

    assert read_record(tmp_path) == files
    assert json.loads(record_text(files)) == {
        "format": 1,
        "files": {
            "/a": {"values": {"key": 1}, "made": [["hooks", "Stop"]], "created": True},
            "/b": {"values": {}},
            "/c": {},
        },
    }


@pytest.mark.parametrize(
    ("state", "names"),
    [
        (
            ChatState,
            "header responses calls call_fact requested_at responded_at snapshot after_context has_edits reopened "
            "replaying rewound",
        ),
        (ConversationState, "messages version started_at stamps calls"),
        (MessagesState, "replying_until resumes by_user turn_mark prompt"),
        (
            RolloutState,
            "timed records created_at written_at own_from_ordinal may_copy copied_turn_at copied_seq delegated_since "
            "place place_is_an_id contents calls closed last_item_ended calls_in_turn outputs_in_turn model "
            "service_tier asked_at response web_searches response_ids last_record recorded recorded_in totals "
            "earlier_totals totals_were_reset inherits_totals window was_compacted limits explicit_turns "
            "turn_is_copied has_input_events "
            "unreported_input review indexed_name",
        ),
        (RowsState, "runs"),
        (SideCallsState, "waiting"),
        (
            TranscriptState,
            "signs held opened_at first_line calls tasks requested_at request attempt response response_ids command "
            "compaction title "
            "named inline last_record",
        ),
        (TurnsState, "created_at chosen commands prompts cancelled saying calls"),
    ],
)
def test_the_fields_of_a_parsers_state(state, names):
    assert [each.name for each in fields(state)] == f"{COMMON_STATE} {names}".split()


CLAUDE_STATE = {
    "signs": {"opened_at": 1.5, "has_input": True, "has_bookkeeping": False, "latest": {"prompt": [1.5, "u", 0]}},
    "held": [{"type": "user"}],
    "call_ids": {"recent": {"Bash:0": [1, 2, ["~3"]]}, "counted": {"Bash:": 7}},
    "calls": {"c": {"tool": "TodoWrite", "ts": 1.5, "turn": None, "started": 2.5, "input": {"todos": 1}}},
    "tasks": {"1": ["Test", "pending"]},
    "response": {"id": "r", "requested_at": None},
    "command": {"key": "k", "ts": 1.5, "line": "/model"},
    "compaction": {"key": "k", "ts": 1.5, "detail": "d", "duration_s": None, "data": {"tokens_before": "many"}},
}
CODEX_CALL = {
    "id": "c",
    "tool": "exec",
    "ts": 1.5,
    "turn": "t",
    "waited": 0,
    "commands": ["ls"],
    "plan": [["Test", "pending"]],
    "patch": [["a.py", "+1", None, None, False]],
    "itemised": True,
    "changes": [["a.py", "+1", None, None, False]],
    "status": "denied",
    "failure": "Failed: ls",
    "child": "s",
}
GEMINI_CALL = {"id": "c", "fact": "f", "asked": 1.5, "turn": "t", "ended": 2.5}
GPTME_CALL = {"id": "c", "tool": "save", "edit": ["a.py", "+1", None, None, True], "stage": 0, "duration_s": None}
UNPLACED = {
    "kind": "error",
    "key": "1 1.5",
    "ts": 1.5,
    "route": "record",
    "status": "error",
    "detail": "Error",
    "body": "",
    "duration_s": None,
    "model": "",
    "data": {"exit_code": [1]},
}
RUN = {"harness": "", "agent": "a", "run_type": "", "started": 1.5, "ended": True, "unplaced": [UNPLACED]}
ACP_CALL = {
    "id": "c",
    "key": "k",
    "tool": "bash",
    "turn": None,
    "over": False,
    "at": 1.5,
    "started": 2.5,
    "asked": 0,
    "refused": False,
    "reported": "digest",
    "title": 7,
    "rawInput": ["any"],
    "rawOutput": "thing",
    "content": [{}],
    "_meta": {"a": None},
}
ABOUT = {
    "harness": "h",
    "id": "s",
    "scope": "laptop",
    "agent": None,
    "ticket": None,
    "project": "/caf\udce9",
    "host": "laptop",
    "relation": "subagent",
    "parent_id": "p",
    "root_id": "p",
    "spawn_call_id": "c",
}


@pytest.mark.parametrize(
    ("state", "stored"),
    [
        (State, {"about": ABOUT}),
        (ChatState, {"header": {"id": "s", "ts": None}, "calls": {"c": GEMINI_CALL}}),
        (ConversationState, {"stamps": {"user": ["2026-12-31T09:00:00", 2]}, "calls": [GPTME_CALL]}),
        (RolloutState, {"calls": {"c": CODEX_CALL}, "totals": [1, 2, 3, 4, 0], "response": [1.5, 2.5]}),
        (RowsState, {"runs": {"s": RUN}}),
        (SideCallsState, {"waiting": [{"model": "m", "agent": "", "ts": 1.5}]}),
        (TranscriptState, CLAUDE_STATE),
        (TurnsState, {"saying": {"kind": "thought", "id": "", "texts": ["a"], "ts": 1.5}, "calls": {"c": ACP_CALL}}),
    ],
)
def test_what_is_inside_a_parsers_state_is_loaded_whole(state, stored):
    saved = json.loads(json.dumps(msgspec.to_builtins(msgspec.convert(stored, state))))

    assert {name: saved[name] for name in stored} == stored


def test_a_state_that_was_loaded_is_saved_with_every_field(world):
    log = Claude(world.home).user(0, "Go")
    world.sync()
    log.user(1, "Again")
    world.sync()

    assert list(column(world.data, "position")["state"]) == [each.name for each in fields(TranscriptState)]


@pytest.mark.parametrize("damage", ["'$.offset', 'far'", "'$.state.seq', 'many'", "'$.state.tasks.a', 5"])
def test_a_log_whose_position_is_damaged_is_read_again(world, damage):
    log = Claude(world.home).user(0, "Go")
    world.sync()
    with closing(sqlite3.connect(world.data / "checkpoints.db")) as db, db:
        position = json.dumps(column(world.data, "position"))  # As text, the form that release 0.1.0 wrote.
        db.execute(f"UPDATE checkpoints SET position = json_set(?, {damage})", [position])
    log.user(1, "Again")

    assert (world.sync().problems, world.texts("prompt")) == ([], ["Go", "Again"])


def test_an_acp_request_that_awaits_its_answer(tmp_path):
    machine, header = Machine("laptop", tmp_path, tmp_path), {"id": "c", "command": ["agent"], "cwd": "/work"}
    question = {"call": "c", "key": "k", "at": 1.5, "detail": "ls", "kinds": {"yes": 7}, "settings": {"mode": "plan"}}
    requests = {"agent 1": {"method": "m", "session": "s", "cwd": "", **question}}

    assert Connection(machine, header, {"memory": {"requests": requests}}).save()["memory"]["requests"] == requests


@pytest.mark.parametrize(
    ("harness", "call_hook", "question", "stored"),
    [
        ("claude-code", "PreToolUse", "permission_prompt", lambda call_id: [[call_id, "", "Bash", "ls", 1e9]]),
        ("gemini-cli", "BeforeTool", "ToolPermission", lambda call_id: [call_id, "Bash", "ls"]),
    ],
)
def test_the_call_that_a_hook_keeps_for_a_later_question(tmp_path, harness, call_hook, question, stored):
    def read(state, **payload):
        payload |= {"session_id": "s", "tool_use_id": "c", "tool_name": "Bash", "tool_input": {"command": "ls"}}
        [event] = reader_for(harness, payload)(payload, 1e9, Machine("laptop", tmp_path, tmp_path), state)
        return event.call_id

    call_id = read(state := {}, hook_event_name=call_hook)
    saved = json.loads(json.dumps(state))

    assert stored(call_id) in saved.values()
    assert read(saved, hook_event_name="Notification", notification_type=question) == call_id
    assert read({key: [[5]] for key in saved}, hook_event_name="Notification", notification_type=question) is None
