"""Files in the data folder that are damaged, or come from a newer release."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

from agenttrail.errors import AgenttrailError, Unavailable
from agenttrail.settings import Settings
from agenttrail_cli.wiring.shipping import deliver_spools
from agenttrail_pty.spool import layout
from agenttrail_pty.spool.notes import read_problem
from agenttrail_pty.spool.writer import SpoolWriter
from support.exports import export
from support.harnesses.logs import Claude, event
from support.stack.receivers import Loki
from support.terminals.terminal import stored_lines


def overwrite(path, table):
    with closing(sqlite3.connect(path)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_schema WHERE name = ?", [table]).fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)


def make_newer(path, table):
    sqlite3.connect(path).execute("PRAGMA user_version = 99").connection.close()


DAMAGE = {
    "newer": make_newer,
    "garbage": lambda path, table: path.write_bytes(b"not a database" * 100),
    "cut short": lambda path, table: os.truncate(path, path.stat().st_size // 2),
    "one page": overwrite,
}
FILES = {  # Each has a table that is not read at start-up, and the advice on what moving the file aside costs.
    "store.db": ("bookmarks", "recordings and bookmarks stay in the old file"),
    "checkpoints.db": ("watched", "nothing is lost"),
    "exports/*.db": ("held", "also what it already has"),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_database_is_left_untouched_and_the_advice_works(world, name, damage):
    def work():
        world.sync()
        export(world, "loki", loki.url)

    Claude(world.home).turn(0, "Go")
    with Loki() as loki:
        work()
        [path], (table, cost) = world.data.glob(name), FILES[name]
        os.utime(path, (0, 0))  # As when it comes back from a backup. The clock of files is too coarse for a test.
        DAMAGE[damage](path, table)
        os.utime(path, (1, 1))
        before, cause = path.read_bytes(), "uses format 99.* Upgrade" if damage == "newer" else "is damaged"
        for _ in range(2):
            with pytest.raises(AgenttrailError, match=f"^{path} {cause}.* move it aside.*{cost}"):
                work()
        assert path.read_bytes() == before

        path.rename(world.root / "aside")
        work()
    assert (world.texts("prompt"), len(loki.of("event"))) == (["Go"], len(world.events()))
    posted = sum(body.count(b'"event_id"') for *_, body in loki.requests)
    assert posted == len(world.events()) * (2 if name.startswith("exports") else 1)


@pytest.mark.parametrize("command", [["up", "--port", 0, "--grpc-port", 0], ["sessions"], ["doctor"]])
def test_commands_name_a_damaged_store(world, command):
    world.sync()
    overwrite(path := world.data / "store.db", "lines")
    os.utime(path, (1, 1))
    before, result = path.read_bytes(), world.run(*command, status=1)

    assert (f"{path} is damaged" in result.stdout + result.stderr, path.read_bytes()) == (True, before)


def test_damage_that_is_met_later_ends_all_writing(world):
    with world.store() as store:
        store.send([event("prompt", body="Long enough to be compressed. " * 20)])
        with store.writing() as db:
            db.execute("UPDATE event_blocks SET content = substr(content, 1, 20)")
        with pytest.raises(Unavailable, match=r"store\.db is damaged.* move it aside"):
            world.events()
        for each in (event("prompt", body="An update"), event("prompt", session="another")):
            with pytest.raises(Unavailable, match=r"store\.db is damaged.* move it aside"):
                store.send([each])


def write_spool(world, line):
    writer = SpoolWriter(str(world.data), {"command": ["echo"], "cwd": "/work"}, (80, 24))
    writer.output(layout.PIPED_OUT, line)
    writer.finish(0)
    return world.data / "spool" / writer.id


@pytest.mark.parametrize(
    ("name", "change", "advice"),
    [
        ("header.json", lambda data: b"", "header.json is damaged"),
        ("header.json", lambda data: data[:20], "header.json is damaged"),
        ("header.json", lambda data: json.dumps(json.loads(data) | {"format": 2}).encode(), "Upgrade agenttrail"),
        ("header.json", lambda data: json.dumps(json.loads(data) | {"cwd": 1}).encode(), "It cannot be read"),
        ("0000000001.seg", lambda data: data.replace(b"offset", b"\xff" * 6), "It cannot be read"),
    ],
    ids=["empty", "cut short", "newer", "wrong type", "segment"],
)
def test_a_spool_is_kept_with_a_reason_and_holds_up_no_other(world, name, change, advice):
    bad, _ = write_spool(world, b"bad\n"), write_spool(world, b"good\n")
    (bad / name).write_bytes(change((bad / name).read_bytes()))
    before = {path: path.read_bytes() for path in bad.iterdir()}
    with world.store() as store:
        deliver_spools(Settings(home=world.data), store)

    assert (stored_lines(world), {path: path.read_bytes() for path in before}) == (["good"], before)
    assert advice in read_problem(bad).message
