"""Workers read a long history beside the shipper. Whatever becomes of them, the store ends as it would without."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress

import psutil
import pytest

from agenttrail.errors import Unavailable
from agenttrail_shippers.logs import shipper as shipping
from agenttrail_shippers.workers.cores import usable_cores
from support.harnesses.logs import START, Claude, Codex
from support.world import COMMAND, PATIENCE_S, eventually

STEP = 2000
TURNS = 12


@pytest.fixture
def read_here(monkeypatch):
    """Make any history worth a worker, and give the paths of the portions that the shipper reads itself."""
    paths, read = [], shipping.read_portion
    monkeypatch.setattr(shipping, "_BYTES_WORTH_WORKERS", (1, 1))
    monkeypatch.setattr(shipping, "_WORKERS_DELAY_S", 0)
    monkeypatch.setattr(shipping, "read_portion", lambda path, *rest: paths.append(path) or read(path, *rest))
    return paths


def history(world, names="abcd"):
    """Write logs of several steps each, the newest first."""
    logs = [Claude(world.home, name) for name in names]
    for age, log in enumerate(logs):
        for turn in range(TURNS):
            log.turn(2 * turn, f"Prompt {turn} größe password=hunter2x9")
        log.raw(b"{broken\n")
        os.utime(log.path, (START - age, START - age))
    return logs


def workers(parent=None):
    found = []
    for child in psutil.Process(parent).children():
        with suppress(psutil.Error):
            found += [child] if "agenttrail_shippers.workers" in child.cmdline() else []
    return found


def step(shipper):
    """Wait for a worker's parcel first, so that the shipper leaves to its workers all that it can."""
    eventually(lambda: not shipper._pool or shipper._pool.has_parcels)
    shipper.step(STEP)


def finish(shipper):
    while shipper.busy:
        step(shipper)


@contextmanager
def begun(world, cores=2):
    """Give a shipper whose workers have just been lent their first logs."""
    with world.store() as store, world.shipper(store, cores) as shipper:
        shipper.sweep()
        step(shipper)
        step(shipper)
        yield shipper


def prompts(world):
    return {name: row["prompts"] for name, row in world.sessions().items()}


def test_workers_give_the_same_store_report_and_checkpoints_as_one_process_and_then_end(world, new_world, read_here):
    history(world)
    thread = Codex(world.home).turn(1, "Go")
    (world.home / ".codex/session_index.jsonl").write_text(f'{{"id": "{thread.id}", "thread_name": "Pump"}}\n')
    os.utime(thread.path, (START - 9, START - 9))
    broken = thread.path.with_name("rollout-broken.jsonl.zst")
    broken.write_bytes(b"This is not zstd, and nobody can read it.")
    os.utime(broken, (START - 8, START - 8))
    alone = new_world()
    alone.home, alone.now, world.environ = world.home, world.now, os.environ

    def outcome(each, cores):
        with begun(each, cores) as shipper:
            assert len(workers()) == cores - 1
            finish(shipper)
            assert workers() == []
            positions = {path: shipper.checkpoints.load(path).position for path in shipper.checkpoints.by_path}
            return each.contents(), shipper.report(), positions, shipper.progress()

    shared, by_the_shipper = outcome(world, cores=2), len(read_here)

    assert shared == outcome(alone, cores=1)
    assert (world.session(thread.id, "title"), str(thread.path) in read_here[:by_the_shipper]) == (("Pump",), False)
    assert by_the_shipper < len(read_here) / 3


@pytest.mark.parametrize(
    ("cores", "worth", "delay_s", "started"),
    [(8, (10**6, 10**7), 0, 0), (1, (1, 1), 0, 0), (8, (1, 1), 3600, 0), (8, (1, 10**6), 0, 1), (8, (1, 1), 0, 2)],
)
def test_workers_follow_the_history_and_the_cores_and_wait_for_the_first_page(
    world, monkeypatch, cores, worth, delay_s, started
):
    monkeypatch.setattr(shipping, "_BYTES_WORTH_WORKERS", worth)
    monkeypatch.setattr(shipping, "_WORKERS_DELAY_S", delay_s)
    history(world)
    with world.store() as store, world.shipper(store, cores) as shipper:
        shipper.sweep()
        shipper.step(STEP)

        assert len(workers()) == started


def test_history_still_loads_newest_first(world, read_here):
    history(world, "dacebf")
    order = []
    with begun(world) as shipper:
        while shipper.busy:
            order += sorted(world.sessions().keys() - order, key="dacebf".index)
            step(shipper)

    # The shipper begins one log while the worker is busy with the newer one before it.
    assert (order[0], max(abs(order.index(name) - rank) for rank, name in enumerate("dacebf"))) == ("d", 1)


def test_a_worker_that_dies_loses_nothing(world, read_here):
    history(world)
    with begun(world) as shipper:
        step(shipper)
        (worker,) = workers()
        worker.kill()
        finish(shipper)

        assert [each.count for each in shipper.report().skipped] == [4]
    assert prompts(world) == dict.fromkeys("abcd", TURNS)


def test_history_is_read_where_no_process_can_be_started(world, read_here, monkeypatch):
    monkeypatch.setattr("sys.executable", str(world.root / "no-python"))
    history(world)
    with begun(world) as shipper:
        finish(shipper)

    assert prompts(world) == dict.fromkeys("abcd", TURNS)


def test_a_new_line_in_a_lent_log_does_not_wait_for_the_worker(world, read_here):
    lent, *_ = history(world)
    with begun(world) as shipper:
        (worker,) = workers()
        worker.suspend()
        shipper.look(str(lent.user(99, "Just typed").path))
        shipper.step()
        assert world.texts("prompt", "a")[-1] == "Just typed"
        worker.resume()
        finish(shipper)

    assert prompts(world) == dict.fromkeys("bcd", TURNS) | {"a": TURNS + 1}


def test_what_a_worker_has_read_is_not_taken_for_delivered_when_the_store_fails(world, read_here, monkeypatch):
    def refuse(self, events):
        raise Unavailable("The disk is full.")

    history(world)
    with begun(world) as shipper, monkeypatch.context() as patch:
        saved = dict(shipper.checkpoints.by_path)
        patch.setattr("agenttrail_collector.store.writer.Store.send", refuse)
        with pytest.raises(Unavailable):
            step(shipper)
        assert (shipper.checkpoints.by_path, workers()) == (saved, [])
    world.sync()

    assert prompts(world) == dict.fromkeys("abcd", TURNS)


def test_a_worker_imports_nothing_from_the_users_folder_and_no_heavy_library(world, read_here, monkeypatch):
    traps = {world.home: ["msgspec"], world.root / "libraries": ["pydantic", "typer", "rich", "numpy"]}
    for folder, names in traps.items():
        folder.mkdir(exist_ok=True)
        monkeypatch.syspath_prepend(folder)
        for name in names:
            (folder / f"{name}.py").write_text("raise SystemExit")
    monkeypatch.chdir(world.home)
    monkeypatch.setenv("PYTHONPATH", ".")
    *_, oldest = history(world)
    with begun(world) as shipper:
        finish(shipper)

    assert (str(oldest.path) in read_here, prompts(world)["d"]) == (False, TURNS)


def test_a_containers_quota_limits_the_cores(tmp_path):
    unlimited = usable_cores(tmp_path)
    counts = []
    for quota in ("50000 100000", "max 100000", "99900000 100000"):
        (tmp_path / "cpu.max").write_text(quota)
        counts.append(usable_cores(tmp_path))

    assert counts == [1, unlimited, unlimited]


@pytest.mark.soak
@pytest.mark.skipif(usable_cores() < 2, reason="One core gets no worker.")
@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGKILL)])
def test_a_sync_that_is_stopped_prints_nothing_and_leaves_no_worker(world, send, number):
    log = Claude(world.home)
    for turn in range(10_000):
        log.user(turn, "word " * 500)
    sync = world.spawn([*COMMAND, "sync"], stderr=subprocess.PIPE, start_new_session=True)
    (worker,) = eventually(lambda: workers(sync.pid))
    eventually(lambda: worker.num_threads() > 1)

    send(sync.pid, number)

    assert sync.communicate(timeout=PATIENCE_S)[1].strip() == b""
    with suppress(psutil.NoSuchProcess):
        eventually(lambda: worker.status() == psutil.STATUS_ZOMBIE)
    world.run("sync")
    assert prompts(world) == {"main": 10_000}
