import json

import pytest

from support.harnesses.logs import START, Claude, EventsDb, stamp, uuid7


def test_rows_in_a_live_wal_give_their_whole_story(world):
    db = EventsDb(world.home).add(0, "session_start", backend="gptme", run_type="autonomous", model="openai/gpt-5.5")
    db.add(5, "session_start", backend="codex", run_type="email")
    world.run("sync")
    db.add(10, "error", context={"backend": "gptme"}, content={"text": "Rate limited"}).add(
        11, "loop_detected", severity="high"
    )
    db.add(30, "session_end", backend="gptme", outcome="productive", category="code").add(
        65, "session_end", backend="codex", outcome="timeout"
    )

    assert "1 record skipped" in world.run("sync").stderr
    assert world.story() == [
        ("session_start", "ok", None, None, "Session started"),
        ("session_start", "ok", None, None, "Session started"),
        ("error", "error", None, None, "Rate limited"),
        ("session_end", "ok", None, 30, "Outcome: productive"),
        ("session_end", "error", None, 60, "Outcome: timeout"),
    ]
    names = ("harness", "state", "outcome", "category", "errors", "models", "duration_s", "prompts")
    assert [world.session(name, *names) for name in world.sessions()] == [
        ("codex", "failed", "timeout", None, None, [], 60, None),
        ("gptme", "ended", "productive", "code", 1, ["gpt-5.5"], 30, None),
    ]


def test_the_database_in_a_sessions_project_folder_is_found_and_joined_by_id(world):
    project, session = world.root / "project", uuid7(0)
    Claude(world.home, session).user(0, "Go", cwd=str(project))
    EventsDb(project).add(9, "session_end", session_id=session, backend="claude-code", outcome="productive").db.close()
    world.sync()

    assert {name: (row["prompts"], row["outcome"]) for name, row in world.sessions().items()} == {
        session: (1, "productive")
    }
    assert [path.name for path in (project / "state/coordination").iterdir()] == ["events.db"]


@pytest.mark.parametrize(
    "moment",
    [START, START * 1000, float(START), str(START), stamp(0), stamp(3600)[:-1] + "+01:00"],
    ids=["seconds", "milliseconds", "float", "digits", "UTC", "offset"],
)
def test_the_config_names_other_columns_and_any_usual_time_is_read(world, moment):
    EventsDb(world.root, 'kind, "at", payload, run, who', "my log").insert(
        "session_start", moment, "{}", 17, "bob"
    ).db.close()
    columns = {
        "type_column": "kind",
        "time_column": "at",
        "data_column": "payload",
        "session_column": "run",
        "agent_column": "who",
    }
    world.settings = {"folders": {"agent_events": [world.root]}, "agent_events": {"table": "my log"} | columns}
    world.sync()

    assert world.session("17", "started_at", "agent", "harness") == (stamp(0), "bob", "agent-events")


def test_a_mismatch_lists_the_columns_found_and_other_sources_still_load(world):
    db = EventsDb(world.home, "trigger_type, timestamp, state")
    db.db.close()
    Claude(world.home).turn(0, "Go")

    assert world.sync().problems == [
        f"Cannot read {db.path}: table 'events' has no column event_type, data. "
        "Columns found: trigger_type, timestamp, state. Name the right ones under [agent_events] in config.toml."
    ]
    assert list(world.sessions()) == ["main"]


def test_a_replaced_database_is_read_from_its_first_row_and_a_bad_row_costs_only_itself(world):
    old = EventsDb(world.home).add(0, "session_start", session_id="old")
    old.db.close()
    world.sync()
    old.path.unlink()
    new = (
        EventsDb(world.home)
        .add(1, "session_start", session_id="new")
        .insert(None, "error", "yesterday", json.dumps({}))
    )
    new.add(2, "session_start", session_id="newer").db.close()

    assert world.skipped() == {"row whose time is neither ISO 8601 nor Unix time": 1}
    assert set(world.sessions()) == {"old", "new", "newer"}


def test_a_backend_that_only_the_last_row_names_still_joins_the_whole_run(world):
    session = uuid7(0)
    Claude(world.home, session).user(1, "Go")
    db = EventsDb(world.home).add(0, "session_start", session_id=session).add(5, "error", session_id=session)
    world.run("sync")
    db.add(9, "session_end", session_id=session, backend="claude-code", outcome="productive")
    world.run("sync")

    rows = [(row["harness"], row["prompts"], row["errors"], row["outcome"]) for row in world.json("sessions")]
    assert rows == [("claude-code", 1, 1, "productive")]
