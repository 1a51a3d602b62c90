"""A data folder on a small file system of its own, which a test fills and frees."""

import random
import shlex
import subprocess
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
from google.rpc.status_pb2 import Status

from agenttrail.errors import Unavailable
from agenttrail.otlp.encoding import encode_logs
from agenttrail.sending.destination import Remote
from agenttrail_collector.export.wire import LOKI_PUSH, Request
from agenttrail_shippers.delivery.otlp_sink import OtlpSink
from support.exports import drain, exporter
from support.harnesses.logs import START, Claude, event
from support.stack.receivers import Gateway, Loki
from support.terminals.terminal import need, piped
from support.world import COMMAND, Server, eventually

LARGE = random.Random(1).randbytes(400_000).hex()  # It is larger than any space that a refused write leaves free.


def on_a_small_disk(world, script):
    need("unshare")
    world.data.mkdir()
    return ["unshare", "--map-root-user", "--mount", "sh", "-c", f"mount -t tmpfs -o size=16m disk ../data && {script}"]


def test_a_collector_refuses_with_a_reason_and_goes_on_by_itself_once_there_is_room(world):
    def now():
        return time.time() - START

    def prompts():
        return [row["body"].removesuffix(f" {LARGE}") for row in server.items("events", kind="prompt")]

    def post(text):
        body = encode_logs([event("prompt", now(), key=text, body=text)]).SerializeToString()
        return server.client.post("/v1/logs", content=body, headers={"Content-Type": "application/x-protobuf"})

    with Loki() as loki, Gateway() as gateway:
        command = on_a_small_disk(world, f"exec {shlex.join(COMMAND)} up --no-open --port 0 --grpc-port 0")
        urls = {"AGENTTRAIL_LOKI_URL": loki.url, "AGENTTRAIL_FORWARD_URL": gateway.url}
        server = Server(world.spawn(command, urls, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True))
        loki.down = gateway.down = 503
        post("Before").raise_for_status()
        filler = Path(f"/proc/{server.process.pid}/root{world.data}/filler")
        with suppress(OSError):
            filler.write_bytes(bytes(16 * 2**20))
        loki.down = gateway.down = None

        tries = (f"Sent {number}" for number in range(1000))
        refused, reply = next((text, reply) for text in tries if (reply := post(text)).status_code != 200)
        advice = f"Cannot write to {world.data}/store.db: the disk is full. Free some space on it."
        assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
        assert Status.FromString(reply.content).message == advice
        with pytest.raises(Unavailable, match="the disk is full"):
            OtlpSink(Remote(server.url, server.token), 1).send([event("prompt", body=LARGE)])
        Claude(world.home).user(now(), f"Logged {LARGE}")
        warnings = []
        threading.Thread(target=warnings.extend, args=[server.process.stdout], daemon=True).start()
        # One from the receiver, and one from the shipper.
        eventually(lambda: len({line for line in warnings if line.startswith(f"agenttrail: {advice}")}) >= 2)
        assert ("Before" in prompts(), server.client.get("/metrics").status_code) == (True, 200)

        filler.unlink()
        post(refused).raise_for_status()
        eventually(lambda: "Logged" in prompts())
        assert refused in prompts()
        ids = Counter(row["id"] for row in server.items("events", kind="prompt"))

        def exported():
            logs = (each["agenttrail.id"] for each in gateway.logs if each["agenttrail.kind"] == "prompt")
            entries = (each.metadata["event_id"] for each in loki.of("event") if each.metadata["event_id"] in ids)
            return [Counter(logs), Counter(entries)]

        eventually(lambda: all(each >= ids for each in exported()))
        assert (exported(), loki.repeats, loki.problems) == ([ids, ids], 0, [])


def test_a_request_that_was_taken_is_not_sent_again_while_the_ledger_cannot_note_it(world):
    full = "CREATE TRIGGER full BEFORE DELETE ON outbox BEGIN SELECT raise(ABORT, 'no room'); END"
    with world.store() as store:
        store.send([event("prompt", body="Once")])
    with Loki() as loki, exporter(world, "loki", loki.url) as each:
        each.ledger._db.execute(full)
        for _ in range(3):
            with pytest.raises(Unavailable):
                drain(each)
        each.ledger.log(Request(LOKI_PUSH, 1, b"{}"), world.now)  # It goes ahead of the one that was taken.
        loki.replies = [204]
        each.ledger._db.execute("DROP TRIGGER full")
        drain(each)

    assert (len(loki.of("event")), loki.repeats) == (1, 0)


def test_commands_that_start_on_a_full_disk_say_so_and_leave_a_folder_that_works(world):
    Claude(world.home).turn(0, "Go")
    run, fill = shlex.join(COMMAND), "cat /dev/zero > ../data/filler 2>/dev/null"
    script = f"{fill}; {run} sync; {run} env; rm ../data/filler; {run} sync; {fill}; {run} sessions"

    output, complaints, _ = piped(world, on_a_small_disk(world, f"{{ {script}; }}"))

    assert b"The store has 1 session." in output
    endings = [line.rpartition(b": ")[2] for line in complaints.splitlines()]
    assert endings == [b"the disk is full. Free some space on it."] * 3, complaints.decode()
