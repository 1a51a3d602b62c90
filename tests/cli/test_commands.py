import json
import os
import re
import signal
import socket
import subprocess

import pytest

from agenttrail.events import Tokens
from support.harnesses.logs import DAY, START, Claude, EventsDb, Gptme, Log, Records, busy_home, event
from support.world import COMMAND, PATIENCE_S, Server, eventually


@pytest.mark.parametrize("flag", ["--port", "--grpc-port"])
def test_a_port_in_use_is_named_with_the_flag_that_changes_it(world, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        error = world.run("up", "--port", 0, "--grpc-port", 0, flag, port, status=1).stderr

    assert error == f"agenttrail: 127.0.0.1:{port} is in use by another program. Choose another port with {flag}.\n"


def test_a_reader_that_leaves_early_causes_no_complaint(world):
    gone, pipe = os.pipe()
    os.close(gone)
    process = world.spawn([*COMMAND, "sessions", "--json"], stdout=pipe, stderr=subprocess.PIPE)
    os.close(pipe)

    assert (process.communicate(timeout=PATIENCE_S)[1], process.returncode) == (b"", 1)


def test_a_cost_under_a_cent_is_not_listed_as_zero(world):
    with world.store() as store:
        store.send([event("usage", model="m", tokens=Tokens(1, 1), cost_usd=0.001)])

    assert " <$0.01 " in world.run("sessions").stdout


def test_other_commands_find_the_running_collector_and_sync_is_safe_beside_it(world):
    busy_home(world.home)
    server = world.serve()
    world.run("sync")

    assert world.run("open").stdout == f"{server.link}\n"
    assert world.run("env").stdout.startswith(f"AGENTTRAIL_URL={server.url}\nAGENTTRAIL_TOKEN=agt_send_")
    assert f"already running at {server.url}" in world.run("up", "--port", server.port, status=1).stderr
    assert len(server.items("sessions")) == 9
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait() == 0
    assert "No collector is running" in world.run("open").stderr


def test_listings_are_readable_and_cannot_drive_the_terminal(world):
    assert (world.json("sessions"), "agenttrail sync" in world.run("sessions").stderr) == ([], True)
    Claude(world.home).turn(0, "Fix [bold]it[/oops] \x1b]52;c;evil\x07\x1b[2J --force now")
    assert world.run("sync").stdout == "Checked 1 log. The store has 1 session.\n"

    for command in (["sessions"], ["events", "--session", "mai"], ["search", "--force"]):
        output = world.run(*command).stdout
        assert ("Fix [bold]it[/oops] --force now" in output, "\x1b" in output) == (True, False)
    assert world.json("sessions", "--harness", "codex") == []
    assert "There is no state 'busy'" in world.run("sessions", "--state", "busy", status=1).stderr
    assert "ends before it starts" in world.run("sessions", "--since", "1h", "--until", "2h", status=1).stderr


def test_tail_prints_the_latest_events_and_then_new_ones(world):
    log = Claude(world.home).turn(0, "Earlier")
    world.sync()
    tail = world.start("tail", "-n", 1, "--json")
    assert json.loads(tail.stdout.readline())["kind"] == "turn_end"

    log.user(world.now - START, "Later")
    world.sync()
    assert json.loads(tail.stdout.readline())["body"] == "Later"


def test_doctor_shows_each_folder_what_was_skipped_and_each_problem(world):
    log = Claude(world.home).turn(0, "Go").raw(b"damaged\n")
    os.utime(Claude(world.home, "old").turn(0, "Go").path, (START - 9 * DAY,) * 2)
    unread = Log(log.path.with_name("packed.jsonl.gz")).raw(b"\x1f\x8b")
    world.environ["GEMINI_CLI_HOME"] = str(world.home / "mistyped")
    output = world.run("doctor").stdout

    assert f"{world.home}/.claude/projects: 2 logs, 1 too old" in output
    assert re.findall(r"(?m)^  (.*): not there$", output) == [f"{world.home}/mistyped/.gemini/tmp"]
    assert len(re.findall(r"(?m)^Not there: \d+ places", output)) == 1
    assert f"skipped 1 file: log in a format that is not read (.jsonl.gz)\n    for one, {unread.path}" in output
    assert f"skipped 1: line that is not one JSON object in UTF-8\n    for one, in {log.path}" in output
    EventsDb(world.home, "a, b").db.close()
    output = world.run("doctor", "--all", status=1).stdout
    assert "Columns found: a, b." in output
    assert f"{world.home}/.codex/sessions: not there" in output


def test_the_report_reaches_past_retention_and_leaves_the_store_alone(world):
    os.utime(Claude(world.home, "ancient").turn(-20 * DAY, "Old").path, (START - 20 * DAY,) * 2)
    gone = Claude(world.home, "deleted-log").turn(0, "Go")
    world.sync()
    gone.path.unlink()

    assert world.run("report").stdout == "Wrote timeline.html: 1 session in the last 24 hours.\n"
    world.run("report", "--hours", 24 * 30)
    assert all(name in (world.home / "timeline.html").read_text() for name in ("ancient", "deleted-log"))
    assert set(world.sessions()) == {"deleted-log"}
    assert "a folder that exists" in world.run("report", "--output", "no/such.html", status=1).stderr


def test_the_demo_shows_simulated_agents_at_work_and_keeps_nothing(world):
    Claude(world.home).turn(0, "A real session")
    scratch = world.root / "tmp"
    scratch.mkdir()
    server = Server(world.start("demo", TMPDIR=str(scratch), AGENTTRAIL_GRAFANA_URL="http://127.0.0.1:1"))

    def sessions(name):
        return {row[name] for row in server.items("sessions")}

    def happenings():
        return {(row["kind"], row["status"]) for row in server.items("events", limit=10_000, body_limit=0)}

    eventually(lambda: sessions("state") >= {"waiting", "looping", "failed", "lost", "working", "ended"})
    eventually(lambda: sessions("harness") == {"claude-code", "codex", "gptme"} and "subagent" in sessions("relation"))
    permissions = {("permission_request", "pending"), ("permission_decision", "ok"), ("permission_decision", "denied")}
    eventually(lambda: happenings() >= permissions | {("plan", "ok"), ("diff", "ok"), ("thought", "ok")})
    eventually(lambda: ("compaction", "ok") in happenings())
    eventually(lambda: len({row["session_key"] for row in server.items("bookmarks")}) > 1)
    eventually(lambda: any(row["terminal_live"] for row in server.items("sessions", q="Allow this command")))

    assert server.client.get("/api/grafana").json() == {"url": None}  # No outside service is taken from the settings.
    assert all(row["agent"].startswith("simulated-") for row in server.items("sessions"))
    assert server.client.get("/api/status").json()["shippers"][0]["report"]["skipped"] == []
    server.process.send_signal(signal.SIGINT)
    assert (server.process.wait(), list(scratch.iterdir()), world.data.exists()) == (0, [], False)


def test_a_send_only_token_left_in_the_shell_never_becomes_the_owners(world):
    sender = world.run("env").stdout.partition("TOKEN=")[2].strip()
    server = world.serve("collect", AGENTTRAIL_TOKEN=sender)

    assert server.client.get("/api/sessions", headers={"Authorization": f"Bearer {sender}"}).status_code == 403


def test_a_second_collector_that_stops_does_not_hide_the_first(world):
    first, second = world.serve("collect"), world.serve("collect")
    second.process.kill()
    second.process.wait()

    assert world.run("open").stdout == f"{first.link}\n"


def test_a_mistyped_url_is_named(world):
    assert "AGENTTRAIL_URL: write a URL" in world.run("ship", status=1, AGENTTRAIL_URL="http://127.0.0.1:43l8").stderr


def test_the_report_keeps_stored_events_whose_log_is_gone_but_whose_record_is_not(world):
    log = Gptme(world.home).message(0, "user", "Go").message(1, "system", "No credit", metadata={"error": True})
    Records(world.home).add("aa", 5, trajectory_path=str(log.path))
    world.run("sync")
    log.path.unlink()
    world.run("report")

    assert 'data-kind="error"' in (world.home / "timeline.html").read_text()


@pytest.mark.parametrize("command", ["sync", "env", "sessions"])
def test_a_command_that_serves_nothing_does_not_load_the_web_framework(world, command):
    imported = world.run(command, PYTHONPROFILEIMPORTTIME="1").stderr.split()

    assert ("typer" in imported, "fastapi" in imported) == (True, False)
