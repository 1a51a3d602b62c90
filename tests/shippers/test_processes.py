"""Real processes behind small logs. Polls are made by hand, on a clock of our own."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil
import pytest

from agenttrail_shippers.processes import holders
from agenttrail_shippers.processes.monitor import BEAT_S, ProcessWatcher
from support.harnesses.logs import START, Claude, Codex, Log, stamp
from support.harnesses.writers.pi import Pi
from support.harnesses.writers.qwen_code import Qwen
from support.world import eventually

# It runs each line that it is given, and answers with an empty one.
PUPPET = "import subprocess, sys\nfor line in sys.stdin: exec(line); print(flush=True)"


def now():
    return time.time() - START


def agent(world, *lines, name="puppet"):
    (world.root / name).write_text(PUPPET)
    process = world.spawn(
        [sys.executable, "-S", world.root / name], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    )
    for line in ("pass", *lines):
        tell(process, line)
    return process


def tell(process, line):
    print(line, file=process.stdin, flush=True)
    process.stdout.readline()


def kill(process):
    """It is left a zombie, as by a parent that is not looking."""
    process.kill()
    eventually(lambda: psutil.Process(process.pid).status() == psutil.STATUS_ZOMBIE)


def note(world, process, **fields):
    moment = time.time() * 1000
    said = {"sessionId": "main", "startedAt": moment, "status": "busy", "statusUpdatedAt": moment} | fields
    (world.home / ".claude/sessions").mkdir(exist_ok=True)
    (draft := world.home / "draft").write_text(json.dumps(said))
    draft.rename(world.home / f".claude/sessions/{process.pid}.json")


def building(world):
    return Claude(world.home).user(now() - 0.01, "Build it").call(now(), "a", "Bash", {"command": "make"})


@contextmanager
def watching(world):
    """Yield a function that polls a number of seconds from now, and returns each session's state and reason."""
    with world.store() as store, world.shipper(store) as shipper:
        watcher = ProcessWatcher(shipper, store, lambda: world.now)

        def poll(later=0):
            for _ in range(2):
                world.now = time.time() + later
                shipper.sync()
                watcher.poll(logs_changed=True)
            return [(row["state"], row["state_reason"]) for row in world.sessions().values()]

        yield poll


def test_claudes_note_tells_of_a_permission_prompt_but_not_of_a_menu(world):
    building(world)
    process = agent(world)
    note(world, process)
    with watching(world) as poll:
        assert poll() == [("working", "Bash: make")]
        note(world, process, status="waiting", waitingFor="permission prompt")
        assert poll() == [("waiting", "Approve Bash: make")]
        note(world, process)
        assert poll() == [("working", "Bash: make")]
        note(world, process, status="waiting", waitingFor="dialog open")
        assert poll() == [("working", "Bash: make")]
        kill(process)
        assert poll(1) == [("lost", "Its process ended in the middle of a turn, at Bash: make")]


def test_claudes_note_tells_its_pane_and_a_second_question_between_two_polls(world):
    building(world)
    process, starts, first_ms = agent(world), [], time.time() * 1000
    with watching(world) as poll:
        for asked_at in (first_ms, first_ms, first_ms + 20):
            note(world, process, status="waiting", statusUpdatedAt=asked_at, tmux="work:@5.%5")
            assert poll(1) == [("waiting", "Approve Bash: make")]
            starts += world.session("main", "state_since")
        assert starts[0] == starts[1] < starts[2]
        assert world.session("main", "reach") == ("tmux attach -t %5",)
        kill(process)
        poll(2)
        assert world.session("main", "reach") == (None,)


@pytest.mark.parametrize(
    ("status", "was_prompted", "has_called", "expected"),
    [
        ("idle", True, False, ("idle", "Interrupted by the user")),
        ("busy", True, False, ("working", "In a turn")),
        ("idle", False, False, ("working", "In a turn")),
        ("idle", True, True, ("working", "Bash: make")),
    ],
)
def test_claudes_note_tells_of_an_interrupt_that_its_log_lacks(world, status, was_prompted, has_called, expected):
    building(world) if has_called else Claude(world.home).user(now(), "Build it")
    process = agent(world)
    note(world, process, status=status, promptedAt=(time.time() - 1) * 1000 if was_prompted else None)
    with watching(world) as poll:
        assert poll(1) == [expected]


@pytest.mark.parametrize("fault", ["another process's", "a dead process's", "half written"])
def test_a_note_that_cannot_be_believed_says_nothing(world, fault):
    building(world)
    process = agent(world)
    note(world, process, status="waiting", **({"startedAt": START * 1000} if fault == "another process's" else {}))
    if fault == "a dead process's":
        kill(process)
    elif fault == "half written":
        (world.home / f".claude/sessions/{process.pid}.json").write_text('{"sessionId": "main", "status": "wai')
    with watching(world) as poll:
        assert poll() == [("working", "Bash: make")]
    assert world.events(kind="state") == []


def test_a_build_works_for_as_long_as_its_child_lives_and_takes_few_events(world):
    process = agent(world)
    building(world)
    note(world, process)
    tell(process, "child = subprocess.Popen(['cat'], stdin=subprocess.PIPE)")
    with watching(world) as poll:
        assert {poll(later)[0] for later in range(0, 3000, BEAT_S + 1)} == {("working", "Bash: make")}
        assert len(world.events(kind="state")) == 1
        tell(process, "child.communicate()")
        assert poll(3300) == [("working", "Bash: make")]
        assert poll(3900) == [("stalled", "No result for 15 minutes, and no child process at work: Bash: make")]


def test_a_process_that_moves_on_ends_its_old_session(world):
    Claude(world.home).turn(now() - 2, "Hello")
    process = agent(world)
    note(world, process)
    with watching(world) as poll:
        poll()
        note(world, process, sessionId="after-clear")
        assert poll(1) == [("ended", "Its process has closed this session")]


# Only Linux says whether a file is open for writing.
@pytest.mark.parametrize(("mode", "state"), [("a", "lost"), pytest.param("r", "working", marks=pytest.mark.linux)])
def test_the_process_that_writes_an_open_log_is_its_own_even_after_a_restart(world, mode, state):
    log = Codex(world.home, now() - 2).begin(now() - 1, "Go")
    process = agent(world, f"log = open({str(log.path)!r}, {mode!r})", name="codex")
    with watching(world) as poll:
        assert poll() == [("working", "In a turn")]
    kill(process)
    with watching(world) as poll:
        assert poll(1)[0][0] == state


def test_a_turn_that_ends_just_before_its_process_is_not_lost(world):
    log, process = building(world), agent(world)
    note(world, process)
    with world.store() as store, world.shipper(store) as shipper:
        watcher = ProcessWatcher(shipper, store)
        shipper.sync()
        for _ in range(2):
            watcher.poll(logs_changed=True)
        log.result(now(), "a", "Built").reply(now(), "Done.")
        kill(process)
        watcher.poll(logs_changed=False)
        assert world.session("main", "state") == ("working",)
        shipper.sync()
        watcher.poll(logs_changed=True)
    assert world.session("main", "state", "state_reason") == ("ended", "Its process has exited")


def test_a_harness_that_holds_no_file_is_known_by_its_name_and_folder(world):
    process = agent(world, name="gemini")
    for name, project in (("here", world.home), ("elsewhere", world.root)):
        log = Log(world.home / f".gemini/tmp/{name}/chats/session-{name}.jsonl")
        (log.path.parents[1] / ".project_root").write_text(str(project))
        log.write(sessionId=name, projectHash="0", startTime=stamp(now()), kind="main")
        log.write(id=name, timestamp=stamp(now()), type="user", content=[{"text": "Go"}])
    with watching(world) as poll:
        poll()
        kill(process)
        poll(1)

    assert {name: row["state"] for name, row in world.sessions().items()} == {"here": "lost", "elsewhere": "working"}


def test_a_program_whose_name_only_contains_a_harnesss_does_not_keep_its_session_alive(world):
    _, process = agent(world, name="pip"), agent(world, name="pi")
    Pi(world.home, now(), cwd=str(world.home)).user(now(), "Go")
    with watching(world) as poll:
        poll()
        kill(process)

        assert poll(1) == [("lost", "Its process ended in the middle of a turn")]


def test_processes_are_not_searched_while_no_log_changes(world, monkeypatch):
    searches, search = [], holders.search
    monkeypatch.setattr(holders, "search", lambda *arguments: searches.append(1) or search(*arguments))
    log = building(world)
    with watching(world) as poll:
        for later in (0, 11, 12):
            poll(later)
        assert len(searches) == 1
        log.result(now(), "a", "Built")
        poll(23)
        assert len(searches) == 2


def test_up_sees_an_agent_wait_and_die_without_the_bridge(world):
    server, process = world.serve(), agent(world)
    building(world)
    note(world, process, status="waiting")

    eventually(lambda: server.items("sessions", state="waiting"))
    kill(process)
    eventually(lambda: server.items("sessions", state="lost"))

    states = server.items("states", session=server.items("sessions")[0]["key"])
    assert [row["state"] for row in states] == ["working", "waiting", "lost"]


def test_a_note_tells_a_killed_session_from_its_neighbour_in_one_folder(world):
    processes = {name: agent(world, name="qwen") for name in ("other", "killed")}
    logs = {name: Qwen(world.home, name).user(now(), "Build it", cwd=str(world.home)) for name in processes}
    with watching(world) as poll:
        poll()  # Both are found by their folder.
        for name, process in processes.items():
            Log(world.home / f".qwen/sessions/{process.pid}.json").raw(b"")
            Log(logs[name].path.with_suffix(".runtime.json")).write(pid=process.pid, started_at=time.time())
            logs[name].usage(now())
        poll()
        kill(processes["killed"])
        poll()

    assert {name: world.session(name, "state") for name in logs} == {"other": ("working",), "killed": ("lost",)}


@pytest.mark.parametrize(
    ("command", "is_pi"),
    [
        ("pi --continue", True),
        ("node /usr/local/bin/pi", True),
        ("node --no-warnings /opt/lib/node_modules/agent/pi.js", True),
        ("python3 pi.py", False),
        ("python3 -u /home/dev/sums/pi.py 1000", False),
        ("node pi.js", False),
        ("vim pi", False),
    ],
)
def test_a_persons_own_script_is_not_the_harness_of_that_name(monkeypatch, command, is_pi):
    monkeypatch.setattr(psutil.Process, "cmdline", lambda process: command.split())

    assert ("pi" in holders._programs(psutil.Process())) == is_pi
