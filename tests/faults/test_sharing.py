"""Several commands on one data folder."""

import signal
import socket
import sqlite3
from collections import Counter
from contextlib import closing

from support.harnesses.logs import Claude, Records, busy_home
from support.stack.receivers import Gateway, Loki
from support.world import PATIENCE_S, Server, eventually


def test_two_ups_and_a_sync_that_start_together_store_and_export_each_event_once(world, new_world):
    def all_exported():
        stored = Counter((row["session_id"], row["id"]) for row in world.events())
        entries = Counter((each.labels["session_id"], each.metadata["event_id"]) for each in loki.of("event"))
        logs = Counter((each["gen_ai.conversation.id"], each["agenttrail.id"]) for each in gateway.logs)
        return entries >= stored and logs >= stored and (stored, entries, logs)

    def type_in(at, prompt):
        live.turn(at, prompt)
        eventually(lambda: prompt in world.texts("prompt") and all_exported())

    busy_home(world.home)
    Records(world.home).path.unlink()  # Exporters hold a record or a hook back for a while.
    live = Claude(world.home, "live")
    with Loki() as loki, Gateway() as gateway:
        world.environ = {"AGENTTRAIL_LOKI_URL": loki.url, "AGENTTRAIL_FORWARD_URL": gateway.url}
        starts = [world.start("up", "--no-open", "--port", 0, "--grpc-port", 0) for _ in range(2)]
        world.run("sync")
        first, second = map(Server, starts)
        assert first.token == second.token
        type_in(100, "With both")
        with closing(sqlite3.connect(*world.data.glob("exports/forward-*.db"))) as ledger:
            # A request that is under way at an exit is sent again, which only Loki and Tempo recognise.
            eventually(lambda: not ledger.execute("SELECT 1 FROM outbox").fetchall())
        first.process.send_signal(signal.SIGTERM)
        assert first.process.wait(PATIENCE_S) == 0
        type_in(200, "With one")
        stored, entries, logs = eventually(all_exported)

    assert (entries, logs, loki.problems) == (stored, stored, [])
    alone = new_world(host=socket.gethostname())
    alone.home = world.home
    alone.sync()
    assert world.contents()[1] == alone.contents()[1]
