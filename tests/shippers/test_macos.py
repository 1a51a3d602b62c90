"""What macOS does differently, injected. The processes are real, and polls are made by hand."""

import os
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import psutil
import pytest

from agenttrail_pty.delivery.linking import Linker
from agenttrail_pty.spool.notes import Header
from agenttrail_shippers.delivery.follower import Follower
from agenttrail_shippers.harnesses import agent_sources
from agenttrail_shippers.logs.watcher import Watcher
from agenttrail_shippers.processes.monitor import BEAT_S, ProcessWatcher
from agenttrail_shippers.source import Machine
from support.harnesses.logs import DAY, SONNET, START, Codex, Gptme, Log, stamp
from support.harnesses.signals import Telemetry

# It holds the files that it is given, below as many forks as it is told, until its input ends.
HOLDER = """import os, sys
for _ in range(int(sys.argv[1])):
    if os.fork():
        sys.exit(os.wait()[1])
held = [open(path, "a") for path in sys.argv[2:]]
print(flush=True)
sys.stdin.read()
"""


def now():
    return time.time() - START


@pytest.fixture
def no_proc(monkeypatch):
    """The kernel's lists of a process's files and children are Linux's own."""
    for name in ("exists", "isdir"):
        real = getattr(os.path, name)
        monkeypatch.setattr(os.path, name, lambda path, real=real: not str(path).startswith("/proc/") and real(path))


@pytest.fixture
def hints(monkeypatch):
    """No write gives a file event. The only ones are those that the test adds here."""
    pending = set()
    monkeypatch.setattr(Watcher, "wait", lambda self, timeout: {pending.pop() for _ in range(len(pending))})
    monkeypatch.setattr("agenttrail_shippers.delivery.follower._SWEEP_SHARE", 1e-12)  # As with thousands of logs.
    return pending


@pytest.fixture
def program(world):
    started = []

    def start(name, *held, forks=0):
        (world.root / name).write_text(HOLDER)
        command = [sys.executable, "-S", world.root / name, forks, *held]
        started.append(world.spawn(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        started[-1].stdout.readline()
        return started[-1]

    yield start
    for process in started:
        process.stdin.close()


@contextmanager
def following(world, platform=sys.platform):
    """Yield a function that lets a number of seconds pass, with a poll in each."""
    clock = [0.0]
    with world.store() as store, world.shipper(store) as shipper:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "platform", platform)
            follower = Follower(shipper, store, clock=lambda: clock[0])

        def wait(seconds):
            for _ in range(seconds):
                clock[0] += 1
                follower.poll()

        with closing(follower):
            wait(3)
            yield wait


def idle_for(log, seconds):
    os.utime(log.path, (time.time() - seconds,) * 2)
    return log


def fail_for(monkeypatch, method, process, error):
    real = getattr(psutil.Process, method)

    def failing(self, *arguments):
        if process is None or self.pid == process.pid:
            raise error("returned a result with an exception set")
        return real(self, *arguments)

    monkeypatch.setattr(psutil.Process, method, failing)


def test_a_log_whose_only_file_event_was_its_creation_is_polled(world, hints):
    idle_for(Codex(world.home).turn(1, "Old"), 7200)
    with following(world) as wait:
        log = Codex(world.home, 10).turn(11, "First")
        hints.add(str(log.path))
        wait(1)
        log.turn(20, "Second")
        wait(1)

    assert world.texts("prompt", log.id) == ["First", "Second"]


def test_a_log_that_was_idle_for_hours_is_polled_while_its_process_lives(world, hints, no_proc, program):
    log = idle_for(Codex(world.home).turn(1, "Before lunch"), 7200)
    program("codex", log.path)
    with following(world) as wait:
        log.turn(20, "After lunch")
        wait(1)

    assert world.texts("prompt") == ["Before lunch", "After lunch"]


@pytest.mark.parametrize("age", [7200, 30 * DAY])
def test_a_resumed_log_is_found_by_its_process(world, hints, no_proc, program, monkeypatch, age):
    monkeypatch.setattr("agenttrail_shippers.delivery.follower._OPEN_LOGS_SHARE", 1e6, raising=False)
    log = idle_for(Codex(world.home).turn(1, "Long ago"), age)
    with following(world, "darwin") as wait:
        program("codex", log.path)
        log.turn(20, "Resumed")
        wait(2)

    assert world.texts("prompt") == ["Long ago", "Resumed"]


def test_while_idle_no_process_is_read_again(world, hints, no_proc, program, monkeypatch):
    monkeypatch.setattr("agenttrail_shippers.delivery.follower._OPEN_LOGS_SHARE", 1e6, raising=False)
    bystander, read, real = program("editor"), [], psutil.Process.cmdline
    with following(world, "darwin") as wait:
        wait(4)
        monkeypatch.setattr(psutil.Process, "cmdline", lambda self: read.append(self.pid) or real(self))
        wait(20)

    assert bystander.pid not in read


@contextmanager
def watching(world):
    with world.store() as store, world.shipper(store) as shipper:
        watcher = ProcessWatcher(shipper, store, lambda: world.now)

        def poll(later=0):
            world.now = time.time() + later
            shipper.sync()
            for _ in range(2):
                watcher.poll(logs_changed=True)
            return [row["data"]["process"] for row in world.events(kind="state")]

        yield poll


@pytest.mark.parametrize("error", [SystemError, RuntimeError])
@pytest.mark.parametrize("method", ["cmdline", "uids", "open_files"])
def test_a_process_that_cannot_be_read_hides_no_other(world, no_proc, program, monkeypatch, method, error):
    log = Codex(world.home, now() - 2).begin(now() - 1, "Go")
    fail_for(monkeypatch, method, program("codex"), error)
    program("codex", log.path)
    with watching(world) as poll:
        assert poll() == ["alive"]


@pytest.mark.parametrize("method", ["status", "open_files", "children"])
def test_an_agent_that_cannot_be_read_for_a_while_has_not_gone(world, no_proc, program, monkeypatch, method):
    process = program("codex", Codex(world.home, now() - 2).begin(now() - 1, "Go").path)
    with watching(world) as poll:
        assert poll() == ["alive"]
        fail_for(monkeypatch, method, process, SystemError)
        assert poll(BEAT_S + 1) == ["alive"]


def test_an_agent_that_is_known_by_its_name_stays_known_when_that_cannot_be_read(world, no_proc, program, monkeypatch):
    process, log = program("gemini"), Log(world.home / ".gemini/tmp/here/chats/session-here.jsonl")
    (log.path.parents[1] / ".project_root").write_text(str(world.home))
    log.write(sessionId="here", projectHash="0", startTime=stamp(now()), kind="main")
    log.write(id="1", timestamp=stamp(now()), type="user", content=[{"text": "Go"}])
    idle_for(log, -2)  # A process's start is known only roughly.
    with watching(world) as poll:
        assert poll(2) == ["alive"]
        fail_for(monkeypatch, "cmdline", process, SystemError)
        assert poll(BEAT_S + 3) == ["alive"]


def linked_session(world, relay):
    header = Header(id="recording", command=["codex"], started_at=time.time(), cwd=str(world.home))
    linker = Linker(header, Machine("laptop", world.home, world.home), agent_sources, [])
    linker.ask_processes(relay.pid)
    return [link.session.id for link in linker.links]


def test_a_run_is_linked_though_its_environment_cannot_be_read(world, no_proc, program, monkeypatch):
    log = Codex(world.home).begin(1, "Go")
    fail_for(monkeypatch, "environ", None, SystemError)

    assert linked_session(world, program("relay", log.path, forks=3)) == [log.id]


def test_linking_reads_the_table_of_processes_once_a_pass(world, no_proc, program, monkeypatch):
    log, scans, real = Codex(world.home).begin(1, "Go"), [], psutil.Process.children
    monkeypatch.setattr(psutil.Process, "children", lambda self, **how: scans.append(1) or real(self, **how))

    assert (linked_session(world, program("relay", log.path, forks=5)), len(scans)) == ([log.id], 1)


def test_gptmes_telemetry_stays_with_its_log_when_the_hostname_changes(world, monkeypatch):
    def spend(at, host):
        used = {"conversation.id": "red-fox", "llm.model": SONNET, "llm.tokens.input": at}
        telemetry = Telemetry("gptme-cli", **{"host.name": host}).span(at, at, "llm_request", used)
        telemetry.spans[0]["spanId"] = f"{at:04}"
        telemetry.send(world)

    Gptme(world.home, "red-fox").write(role="user", content="Look", timestamp=stamp(0))
    world.sync()
    # The first is the saved name. gptme keeps the hostname with which it started, also after that has changed.
    for at, (hostname, given) in enumerate([("laptop", "laptop"), ("office", "office"), ("train", "office")], 1):
        monkeypatch.setattr(socket, "gethostname", lambda hostname=hostname: hostname)
        spend(at, given)
    spend(10, "server")

    with world.queries() as queries:
        assert {row["host"]: row["input_tokens"] for row in queries.sessions()} == {"laptop": 6, "server": 10}
