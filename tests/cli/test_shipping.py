"""`ship` to a real `collect`."""

import signal
import sqlite3
import threading

from support.harnesses.logs import START, Claude, busy_home
from support.stack.receivers import Gateway
from support.world import PATIENCE_S, eventually


def connection_to(world):
    return dict(line.split("=") for line in world.run("env").stdout.split())


def test_ship_gives_the_same_store_as_reading_locally(world, new_world):
    remote = new_world()
    busy_home(world.home)
    Claude(world.home, "odd").turn(0, "DB_PASSWORD=hunter2 \ud83d \x00 " + "long " * 300_000).raw(b"damaged\n")
    server = remote.serve("collect")
    world.run("ship", "--once", **connection_to(remote))
    world.run("sync")

    assert len(remote.sessions()) == 10
    assert remote.contents() == world.contents()
    assert len(server.client.get("/api/status").json()["shippers"][0]["report"]["skipped"]) == 2


def test_nothing_is_lost_or_doubled_when_the_collector_is_killed_in_the_middle_of_a_batch(world, new_world):
    remote, log = new_world(), Claude(world.home).turn(0, "Prompt 0")
    server = remote.serve("collect")
    shipper = world.start("ship", **connection_to(remote))
    eventually(remote.sessions)

    # The batch's transaction hangs after some of its rows, until the kill.
    db = sqlite3.connect(remote.data / "store.db", isolation_level=None, timeout=30)
    db.execute(
        "CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) FROM n"
    )
    at_prompt_25 = f"new.ts = {START + 50} * 1000000"
    db.execute(f"CREATE TRIGGER hang AFTER INSERT ON events WHEN {at_prompt_25} BEGIN SELECT * FROM endless; END")
    draft = Claude(world.root)
    for number in range(1, 50):
        draft.turn(number * 2, f"Prompt {number}")
    log.raw(draft.path.read_bytes())

    def locked_for_a_while():
        try:
            db.executescript("PRAGMA busy_timeout = 500; BEGIN IMMEDIATE; ROLLBACK")
        except sqlite3.OperationalError:
            return True

    eventually(locked_for_a_while)
    server.process.kill()
    server.process.wait()
    assert "Prompt 25" not in remote.texts("prompt")
    db.execute("DROP TRIGGER hang").connection.close()
    remote.serve("collect", port=server.port)
    eventually(lambda: "Prompt 49" in remote.texts("prompt"))

    shipper.send_signal(signal.SIGTERM)
    assert (shipper.wait(), "Nothing is lost; retrying" in shipper.stdout.read()) == (0, True)
    world.run("sync")
    assert remote.contents() == world.contents()


def test_ship_names_its_sessions_and_says_when_it_cannot_deliver(world, new_world):
    remote = new_world()
    Claude(world.home).turn(0, "Go")
    server = remote.serve("collect")
    variables = connection_to(remote)

    assert (
        "refused the token" in world.run("ship", "--once", status=1, **variables | {"AGENTTRAIL_TOKEN": "wrong"}).stderr
    )
    world.run("ship", "--once", AGENTTRAIL_AGENT="builder", AGENTTRAIL_TICKET="T-7", **variables)
    assert remote.session("main", "agent", "ticket") == ("builder", "T-7")
    server.process.terminate()
    assert server.process.wait() == 0
    assert f"Cannot reach the collector at {server.url}" in world.run("ship", "--once", status=1, **variables).stderr


def test_ctrl_c_ends_ship_once_while_the_collector_stalls(world):
    Claude(world.home).turn(0, "Go")
    asked, go_on = threading.Event(), threading.Event()
    with Gateway() as gateway:
        gateway.status_for = lambda body: (asked.set(), go_on.wait(), None)[-1]
        try:
            process = world.start("ship", "--once", AGENTTRAIL_URL=gateway.url, AGENTTRAIL_TOKEN="any")
            eventually(asked.is_set)
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE_S / 2) == 130
        finally:
            go_on.set()
