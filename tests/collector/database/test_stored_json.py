"""Each stored form against a literal, so that a rename in Python cannot change a format."""

import json

import msgspec

from agenttrail.bookmarks import Bookmark
from agenttrail.events import Session, Tokens
from agenttrail.sending.sink import FolderReport, ShipperReport, Skipped
from agenttrail_collector.database.session_codec import pack_session, unpack_session
from agenttrail_collector.sessions.sleeps import Sleep, _File
from agenttrail_collector.sessions.snapshots import unpack_machine
from agenttrail_collector.sessions.state import OpenCall
from agenttrail_collector.sessions.summary import Labels, Recorded, pack_summary, unpack_summary
from agenttrail_collector.terminals.recording_budget import _Gap
from support.harnesses.logs import START, event

SESSION = {
    "harness": "h",
    "id": "s",
    "scope": "laptop",
    "agent": "shop",
    "ticket": "T-1",
    "project": "/shop",
    "host": "box",
    "relation": "subagent",
    "parent_id": "p",
    "root_id": "r",
    "spawn_call_id": "c",
    "family_scope": "r",
    "repository": "example.com/shop",
    "branch": "main",
    "checkout": "/shop",
}
MACHINE = {
    "at": 1.5,
    "active_at": 2.5,
    "seen_at": 3.5,
    "turn": "working",
    "why": "In a turn",
    "cause": "tool_call",
    "state": "waiting",
    "since": 4.5,
    "turn_id": "t",
    "may_stall": True,
    "replied_at": 5.5,
    "calls": {"c": ["Bash: make", 6.5, True]},
    "requests": {"c": "Bash: make"},
    "questions": {"screen": "make"},
    "failures": {"Bash: make": ["digest", 2, 1]},
    "alive": True,
    "busy_at": 7.5,
    "answered_at": 8.5,
    "asks": {"d": "Asks: Which?"},
    "witnesses": ["", "screen"],
    "waiting_since": 4.5,
    "retries": {
        "since": 1.5,
        "latest_at": 2.5,
        "cause": "429",
        "attempt": 3,
        "max_attempts": 10,
        "next_at": 4.5,
        "pause_s": 2.0,
        "stalls_at": 61.5,
        "is_shown": True,
        "is_reported": True,
    },
}
SUMMARY = {
    "counts": {"logged": 1},
    "started_at": 1.5,
    "active_at": 2.5,
    "memory": MACHINE,
    "opening": "Go",
    "labels": {"title": "A", "outcome": "B", "category": "C", "agent": "D", "ticket": ""},
    "recorded": {"ts": 3.5, "duration_s": 4.5, "tokens": [1, 2, 3, 4, 5], "price": 6},
    "reports": None,
    "placed_by": [2.5, 7],
}


def column(store, table, name):
    with store.readers.view() as db:
        return [json.loads(text) for (text,) in db.execute(f"SELECT {name} FROM {table}")]


def test_a_sessions_description():
    assert json.loads(pack_session(Session(*SESSION.values()))) == SESSION
    assert unpack_session(json.dumps(SESSION)) == Session(*SESSION.values())


def test_a_summary_with_its_state_machine():
    summary = unpack_summary(json.dumps(SUMMARY))

    assert json.loads(pack_summary(summary)) == SUMMARY
    assert summary.labels == Labels(title="A", outcome="B", category="C", agent="D", ticket="")
    assert summary.recorded == Recorded(ts=3.5, duration_s=4.5, tokens=Tokens(1, 2, 3, 4, 5), price=6)
    assert summary.machine.calls == {"c": OpenCall(description="Bash: make", started_at=6.5, is_running=True)}


def test_what_a_snapshot_leaves_out_has_a_fixed_default():
    of_waits = ({}, {}, {}, [], 0, 0)
    defaults = (0, 0, 0, "idle", "No turn has been seen", "", "idle", 0, "", False, 0, {}, {}, False, 0, None)

    assert msgspec.structs.astuple(unpack_machine("{}")) == of_waits + defaults


def test_the_gap_in_a_recording():
    stored = b'{"first":1,"last_line":2,"last_frame":3,"lines":4,"seq":5,"ts":6}'
    gap = _Gap(first_seq=1, last_line_seq=2, last_frame_seq=3, lines=4, mark_seq=5, mark_us=6)

    assert (msgspec.json.encode(gap), msgspec.json.decode(stored, type=_Gap)) == (stored, gap)


def test_the_file_of_sleeps():
    stored = b'{"format":1,"lead_s":2.5,"sleeps":[[3.5,4.5]]}'
    file = _File(format=1, lead_s=2.5, sleeps=(Sleep(began_at=3.5, woke_at=4.5),))

    assert (msgspec.json.encode(file), msgspec.json.decode(stored, type=_File)) == (stored, file)


def test_a_shippers_report(world):
    folder = {"source": "h", "path": "/logs", "exists": True, "files": 1, "too_old": 2, "newest_too_old": 3.5}
    folder["oldest_too_old"] = 2.5
    skipped = {"source": "h", "reason": "cut", "count": 4, "example": "/logs/a", "whole_files": True}
    report = ShipperReport("box", [FolderReport(*folder.values())], [Skipped(*skipped.values())], ["full"], 6, 5)
    stored = {"host": "box", "folders": [folder], "skipped": [skipped], "problems": ["full"]}
    with world.store() as store:
        store.report(report)

        [found] = column(store, "shippers", "report")
    assert found.items() >= (stored | {"bytes_total": 6, "bytes_done": 5}).items()


def test_what_a_write_leaves_in_each_column(world):
    session, used = Session(*SESSION.values()), Tokens(1, 2, 3, 4, 5)
    events = [
        event("tool_call", 0, model="m", data={"match": {"follows_call": True}, "of my own": ["é"]}),
        event("usage", 1, tokens=used, cost_usd=1),
        event("usage", 2, tokens=used),
        event("session_end", 3, route="record", model="n"),
    ]
    with world.store() as store:
        store.receive(events, {}, bookmarks=[Bookmark(session, "b", START, "Look", START)])

        [summary] = column(store, "sessions", "summary")
        assert summary["counts"] == {
            "logged": 3,
            "model m": 1,
            "recorded model n": 1,
            "tool_calls": 1,
            "replies": 1,
            "unmatched": 1,
            "input": 2,
            "output": 4,
            "cache_read": 6,
            "cache_write": 8,
            "cache_write_1h": 10,
            "responses": 2,
            "unpriced": 1,
            "price": 10**9,
        }
        times = dict.fromkeys(("at", "active_at", "since"), START + 3)  # A snapshot leaves them to its row.
        assert column(store, "moments", "memory")[-1] | times == summary["memory"]
        assert column(store, "events WHERE data IS NOT NULL", "data") == [events[0].data]
        assert column(store, "bookmarks", "about") == [SESSION]
