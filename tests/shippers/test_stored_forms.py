"""What the shippers save, against literals, so that renaming a field cannot change a stored format."""

import json
import sqlite3
from contextlib import closing
from dataclasses import fields
from zlib import crc32

import pytest

from agenttrail_shippers.acp.connection import Connection
from agenttrail_shippers.acp.turns import TurnsState
from agenttrail_shippers.harnesses.agent_events.rows import RowsState
from agenttrail_shippers.harnesses.claude_code.side_calls import SideCallsState
from agenttrail_shippers.harnesses.claude_code.transcript import TranscriptState
from agenttrail_shippers.harnesses.codex.rollout import RolloutState
from agenttrail_shippers.harnesses.gemini_cli.chat import ChatState
from agenttrail_shippers.harnesses.gptme.conversation import ConversationState
from agenttrail_shippers.harnesses.opencode.messages import MessagesState
from agenttrail_shippers.installer.files import read_record, record_text
from agenttrail_shippers.installer.plan import Additions
from agenttrail_shippers.logs.checkpoints import Checkpoint, Checkpoints, CheckpointUpdate
from agenttrail_shippers.source import Machine
from support.harnesses.logs import Claude

COMMON_STATE = "about skipped settings seq ts latest turn turn_started turn_open answered"


def column(home, name):
    with closing(sqlite3.connect(home / "checkpoints.db")) as db:
        return json.loads(db.execute(f"SELECT {name} FROM checkpoints").fetchone()[0])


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
        (ChatState, "header responses calls requested_at reopened replaying rewound"),
        (ConversationState, "messages version started_at stamps calls"),
        (MessagesState, "replying_until resumes"),
        (
            RolloutState,
            "calls closed last_item_ended timed created_at own_from_ordinal copying copy_has_turns explicit_turns "
            "model has_usage_records totals inherits_totals asked_at response records",
        ),
        (RowsState, "runs"),
        (SideCallsState, "waiting"),
        (TranscriptState, "opening first_line calls tasks requested_at response command compaction title named"),
        (TurnsState, "created_at chosen commands prompts cancelled saying calls"),
    ],
)
def test_the_fields_of_a_parsers_state(state, names):
    assert [each.name for each in fields(state)] == f"{COMMON_STATE} {names}".split()
