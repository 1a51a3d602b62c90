"""What a spool stores as JSON, held against literals so that a new name in the code cannot change it."""

import json
from pathlib import Path

import pytest

from agenttrail.events import Session
from agenttrail_pty.delivery.acp_sender import AcpCheckpoint
from agenttrail_pty.delivery.sender import Checkpoint, SavedLink, SavedLinks
from agenttrail_pty.screen.emulator import SavedRow, SavedScreen
from agenttrail_pty.screen.lines import ErasedLine, Line, SavedLines, ScreenLine
from agenttrail_pty.screen.masking import RowWithSecrets, SavedMasker
from agenttrail_pty.screen.playback import SavedPlayback
from agenttrail_pty.screen.questions.prompts import Prompt
from agenttrail_pty.screen.questions.retries import Retry, RetryChange, SavedRetry
from agenttrail_pty.screen.questions.tracker import QuestionChange, SavedQuestion, Sighting
from agenttrail_pty.screen.repeats import RepeatedLine
from agenttrail_pty.spool.notes import Header, Problem, UnreadableSpool, read_header, read_note, write_note
from agenttrail_pty.spool.writer import SpoolWriter

NOT_UTF8 = "/work/caf\udce9"
LINE = Line(row=1, text="a", seq=2, appeared_at=3.5, ticks=4, ticks_emitted=5, at_cursor=True, emitted=False)
SIGHTING = Sighting(
    seen_at=1.5,
    subject="",
    asks="Go?",
    identity="Go?",
    row=2,
    prompt=Prompt(words="Go?", likeness="likely", row=2, before_answer="Go?", is_password=False),
    pose=4,
    first_pose=0,
    listening=b"lb",
    redrawn_at=2.5,
)
STORED_SIGHTING = {
    "seen_at": 1.5,
    "subject": "",
    "asks": "Go?",
    "identity": "Go?",
    "row": 2,
    "pose": 4,
    "first_pose": 0,
}
STORED_SIGHTING |= {"prompt": ["Go?", "likely", 2, "Go?", False], "listening": "bGI=", "redrawn_at": 2.5}
STORED_SIGHTING |= {"is_cut": False, "has_keys": False, "has_unused_key": False, "stopped_at": None}
PLAYBACK = SavedPlayback(
    screen=SavedScreen(
        size=(80, 24),
        dump="a",
        unfinished="\x1b[",
        stand_ins={"e\u0301": "\U00100000"},
        concealing=True,
        pinned=1,
        scrollback=[SavedRow(text="b", wraps=True)],
    ),
    lines=SavedLines(shown=[LINE], hidden=[], history=["b"], erased=[ErasedLine(text="c", erased_at=2.5)]),
    masker=SavedMasker(
        context=[SavedRow(text="b", wraps=False)], endings=["a1b2c3d4"], private_key_seen=True, phrases={"pw=x": 3}
    ),
    questions=SavedQuestion(
        open=QuestionChange(ts=1.5, subject="git push", asks="Go?"),
        hidden_at=2.5,
        shown=SIGHTING,
        typed_at=3.5,
        typed_row=4,
        resized_at=5.5,
        box_looked_for_at=6.5,
        is_agent=True,
        changed_at=1.5,
        typed_text="$",
    ),
    retries=SavedRetry(
        open=RetryChange(ts=1.5, retry=Retry(cause="Busy", http_status=529, attempt=2, max_attempts=9, wait_s=4.5)),
        hidden_at=2.5,
    ),
    shown=[ScreenLine(row=7, text="a", at_cursor=True)],
    input_state="lb",
    undecoded=["f09f", "", ""],
    line_start=[RowWithSecrets(text="pw=x", secrets=[(3, 4)])],
    now=4.5,
    exit_status=-9,
    offset=600,
    rows_scrolled=7,
    repainting=True,
    alternate=False,
    main_size=(40, 6),
    repeated=RepeatedLine(text="y", emitted=100, held=8, first_held_seq=9, first_held_at=1.5, last_held_at=2.5),
)
STORED_PLAYBACK = {
    "screen": {
        "size": [80, 24],
        "dump": "a",
        "unfinished": "\x1b[",
        "clusters": {"e\u0301": "\U00100000"},
        "concealing": True,
        "pinned": 1,
        "scrollback": [["b", True]],
    },
    "lines": {"shown": [[1, "a", 2, 3.5, 4, 5, True, False]], "hidden": [], "history": ["b"], "erased": [["c", 2.5]]},
    "masker": {"context": [["b", False]], "pieces": ["a1b2c3d4"], "key_seen": True, "phrases": {"pw=x": 3}},
    "questions": [[1.5, "git push", "Go?"], 2.5, STORED_SIGHTING, None, 3.5, 4, 5.5, 6.5, True, 1.5, "$"],
    "retries": [[1.5, ["Busy", 529, 2, 9, 4.5]], 2.5, None],
    "shown": [{"row": 7, "text": "a", "at_cursor": True}],
    "input_state": "lb",
    "undecoded": ["f09f", "", ""],
    "carried": [["pw=x", [[3, 4]]]],
    "now": 4.5,
    "status": -9,
    "offset": 600,
    "top": 7,
    "repainting": True,
    "alternate": False,
    "main_size": [40, 6],
    "run": {"text": "y", "exact": 100, "held": 8, "seq": 9, "born": 1.5, "grew_at": 2.5},
}
LINK = SavedLink(session=Session("codex", "s", project=NOT_UTF8), since=1.5, began_at=2.5, path="/log")
STORED_SESSION = {"harness": "codex", "id": "s", "scope": "", "project": NOT_UTF8} | dict.fromkeys(
    ["agent", "ticket", "host", "relation", "parent_id", "root_id", "spawn_call_id", "family_scope"]
)
STORED_SESSION |= dict.fromkeys(["repository", "branch", "checkout"])
FORMS = {
    "checkpoint": (
        Checkpoint(segment=3, playback=PLAYBACK, rules=2),
        {"segment": 3, "playback": STORED_PLAYBACK, "rules": 2},
    ),
    "checkpoint under the rules of 0.1.0": (
        Checkpoint(segment=1, playback=PLAYBACK, rules=None),
        {"segment": 1, "playback": STORED_PLAYBACK},
    ),
    "ACP checkpoint": (
        AcpCheckpoint(segment=2, offset=9, connection={"lines": {}}),
        {"segment": 2, "offset": 9, "connection": {"lines": {}}},
    ),
    "links": (
        SavedLinks(links=[LINK], by_process=True),
        {"links": [{"session": STORED_SESSION, "since": 1.5, "began_at": 2.5, "path": "/log"}], "by_process": True},
    ),
    "problem": (Problem(message="No collector"), {"message": "No collector"}),
    "problem with every request": (Problem("400", True), {"message": "400", "refuses_everything": True}),
}


@pytest.mark.parametrize(("note", "stored"), FORMS.values(), ids=FORMS)
def test_a_note_is_written_and_read_in_its_stored_form(tmp_path, note, stored):
    write_note(path := tmp_path / "note.json", note)

    assert (json.loads(path.read_text()), read_note(path, type(note))) == (stored, note)


def test_the_header_that_the_relay_writes_is_read_whole(tmp_path):
    given = {"command": ["cat", NOT_UTF8], "cwd": NOT_UTF8, "agent": "a", "ticket": "T-1", "protocol": "acp"}
    writer = SpoolWriter(str(tmp_path), given, (80, 24))
    writer.finish(0)
    stored = json.loads(Path(writer.path, "header.json").read_text())
    fields = given | {"rules": 2, "id": writer.id, "started_at": stored["started_at"], "uptime": stored["uptime"]}

    assert (stored, read_header(Path(writer.path))) == (fields | {"format": 1}, Header(**fields))


@pytest.mark.parametrize("text", ["", '{"segment": 2, "playb', "[]"])
def test_a_note_that_a_crash_left_unfinished_counts_as_missing(tmp_path, text):
    (path := tmp_path / "checkpoint.json").write_text(text)

    assert read_note(path, Checkpoint) is None


def test_a_note_with_a_wrong_field_is_refused_by_name(tmp_path):
    (path := tmp_path / "checkpoint.json").write_text('{"segment": "two"}')

    with pytest.raises(UnreadableSpool, match=r"checkpoint\.json is damaged.*segment"):
        read_note(path, Checkpoint)
