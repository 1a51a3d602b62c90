"""What each release stored opens whole. `write_home.py` made the archives, with that release's own code."""

import json
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from agenttrail.ids import digest
from support.harnesses.logs import DAY
from support.spending import spent
from support.stack.receivers import Loki
from support.terminals.terminal import spools
from support.world import eventually
from upgrade.reading import ROOT, everything, in_loki


@pytest.fixture(params=["0.1.0"])
def noted(request, world):
    """Unpack the home folder as if it had been written here, and return what its release read from it."""
    with tarfile.open(Path(__file__).with_name(f"home-{request.param}.tar.xz")) as archive:
        archive.extractall(world.root, filter="tar")
    then, now = bytes(ROOT), bytes(world.root)
    for path in (world.data / "setup.json", *world.home.glob(".*/settings.json")):
        path.write_bytes(path.read_bytes().replace(then, now))
    with closing(sqlite3.connect(world.data / "checkpoints.db")) as db, db:
        db.execute("UPDATE checkpoints SET path = CAST(replace(path, ?, ?) AS BLOB)", (then, now))
    return json.loads((world.root / "noted.json").read_text())


def assert_holds(server, expected, but=(), read=everything):
    """A later release may add fields to a row."""
    for name, found in read(server).items():
        assert expected[name], name
        fields = [key for key in expected[name][0] if key not in but]
        rows = [[{key: row[key] for key in fields} for row in each] for each in (found, expected[name])]
        assert rows[0] == rows[1], name


def test_the_store_opens_whole_and_its_exporter_goes_on_where_it_stopped(world, noted):
    for name in ("spool", "hooks"):
        (world.data / name).rename(world.root / name)
    [ledger] = world.data.glob("exports/*.db")
    written_at = ledger.stat().st_mtime - DAY
    with Loki(clock=lambda: written_at) as loki:
        for path in [*ledger.parent.iterdir()]:  # A ledger is named after its endpoint.
            path.rename(path.with_stem(f"loki-{digest(loki.url, None, None)}"))
        server = world.serve("collect", AGENTTRAIL_LOKI_URL=loki.url)
        assert_holds(server, noted["stored"])
        wanted = [f"{row['session_key']} {row['id']}" for row in noted["stored"]["events"]]
        wanted += [row["text"] for row in noted["stored"]["lines"]]
        eventually(lambda: len(noted["in_loki"]) + len(in_loki(loki)) >= len(wanted))
        sessions = {row["session_id"] for row in noted["stored"]["sessions"]}
        eventually(lambda: {each.labels["session_menu"].partition("`")[2] for each in loki.of("state")} == sessions)

    assert in_loki(loki)
    assert sorted(noted["in_loki"] + in_loki(loki)) == sorted(wanted)


def test_what_its_sessions_spent_is_in_the_totals(world, noted):
    with world.store():
        rows = noted["stored"]["sessions"]

    for name, in_totals, scale in (("output_tokens", "output", 1), ("cost_usd", "price", 10**9)):
        expected = {row["key"]: round(row[name] * scale) for row in rows if row[name]}
        found = {key: amount for key, amount in spent(world, in_totals, "key").items() if amount}
        assert (found, len(expected) > 3) == (expected, True)


def as_if_the_fork_had_no_copies(server):
    """Release 0.1.0 passed over a fork's copies. They take up values of `seq`, and its start tells of them."""
    found = everything(server)
    start, *_ = events = [row for row in found["events"] if row["session_id"] == "fork"]
    assert (start["data"].pop("repeats"), start["data"].pop("logged_at") > 0) == ("main", True)
    for seq, row in enumerate(events, 1):
        row["seq"] = seq
    for row in found["events"]:
        if row["kind"] == "session_start":
            row["data"].pop("output_in_context", None)  # A later parser says more about a session.
    return found


def test_what_was_waiting_is_delivered_and_no_log_is_counted_again(world, noted):
    world.run("sync")

    assert (spools(world), [*world.data.glob("hooks/*.hook")]) == ([], [])
    assert_holds(world.serve("collect"), noted["delivered"], but=["number"], read=as_if_the_fork_had_no_copies)


def test_what_setup_added_can_be_taken_out(world, noted):
    assert all((world.home / name).read_text() != text for name, text in noted["settings"].items())
    world.run("setup", "--undo", "--yes")

    assert {name: (world.home / name).read_text() for name in noted["settings"]} == noted["settings"]
