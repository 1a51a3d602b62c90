"""What can happen to a log file, whichever harness wrote it."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import zstandard
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agenttrail_shippers.long_lines import Shortener
from support.harnesses.logs import Claude, Codex, Gptme, Log, Records, busy_home
from support.world import COMMAND

NOT_JSON = "line that is not one JSON object in UTF-8"
many_worlds = settings(max_examples=15, deadline=None, database=None, suppress_health_check=list(HealthCheck))


def files_in(home):
    return {path.relative_to(home): path.read_bytes() for path in sorted(home.rglob("*")) if path.is_file()}


@pytest.fixture
def whole(world):
    busy_home(world.home)
    assert world.skipped() == {}
    assert len(world.sessions()) == 9
    return world


@pytest.mark.soak
@many_worlds
@given(rng=st.randoms(use_true_random=True))
def test_files_arriving_in_pieces_in_any_order_with_restarts_give_the_same_store(whole, new_world, rng):
    world, left = new_world(), files_in(whole.home)
    while left:
        name, size = rng.choice(sorted(left)), rng.choice([1, 7, 150, 900])
        Log(world.home / name).raw(left[name][:size])
        left[name] = left[name][size:]
        if not left[name]:
            del left[name]
        world.sync()

    assert (world.contents(), world.skipped()) == (whole.contents(), {})


def test_a_second_sync_reads_nothing_and_a_second_reading_changes_nothing(whole):
    class Refusing:
        def __init__(self, store):
            self.store_info, self.report = store.store_info, store.report

    before = whole.events()
    with whole.store() as store, whole.shipper(Refusing(store)) as shipper:
        shipper.sync()
    (whole.data / "checkpoints.db").unlink()
    whole.sync()

    assert whole.events() == before


def test_half_a_line_cut_inside_a_character_waits_for_the_rest(world):
    log = Claude(world.home).user(0, "One").user(1, "Two 🚚")
    data = log.path.read_bytes()
    cut = data.index("🚚".encode()) + 2
    log.path.write_bytes(data[:cut])
    assert (world.skipped(), world.texts("prompt")) == ({}, ["One"])

    log.raw(data[cut:])
    assert (world.skipped(), world.texts("prompt")) == ({}, ["One", "Two 🚚"])


@pytest.mark.parametrize("kind", [Claude, Codex, Gptme])
@pytest.mark.parametrize(
    "damage",
    [b'{"type": "user", "mess', b"\x00\xff\xfe", b"[1]", b"[" * 100_000],
    ids=["cut", "binary", "array", "deep"],
)
def test_a_damaged_line_costs_only_itself(world, kind, damage):
    kind(world.home).turn(1, "Before").raw(damage + b"\n").turn(5, "After")

    assert (world.skipped(), world.texts("prompt")) == ({NOT_JSON: 1}, ["Before", "After"])
    assert world.skipped() == {NOT_JSON: 1}


@pytest.mark.parametrize(("kind", "reason"), [(Claude, "record type"), (Codex, "record type"), (Gptme, "role")])
def test_an_unknown_record_is_counted_by_name(world, kind, reason):
    kind(world.home).turn(1, "Before").write(type="hologram", role="hologram").turn(5, "After")

    assert (world.skipped(), world.texts("prompt")) == ({f"unknown {reason} 'hologram'": 1}, ["Before", "After"])


def _places(value, trail=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [place for key, child in children for place in [(*trail, key), *_places(child, (*trail, key))]]


@settings(many_worlds, max_examples=40)
@given(rng=st.randoms(use_true_random=True))
def test_a_value_of_any_wrong_type_stops_nothing(whole, new_world, rng):
    world, odd = new_world(), [None, True, -1, 2**70, float("nan"), "", "\ud83d", [], [None], {}, {"a": {}}]
    for name, data in files_in(whole.home).items():
        for line in data.splitlines():
            if name.suffix == ".jsonl" and rng.random() < 0.5:
                parent = record = json.loads(line)
                *trail, last = rng.choice(_places(record))
                for key in trail:
                    parent = parent[key]
                parent[last], line = rng.choice(odd), None
            Log(world.home / name).raw((line or json.dumps(record).encode()) + b"\n")
    Claude(world.home, "sound").turn(0, "Go")

    assert world.sync().problems == []
    assert json.loads(json.dumps(world.contents(), allow_nan=False))[0]["sound"]["prompts"] == 1


def test_a_lone_surrogate_or_invalid_byte_becomes_a_replacement_character(world):
    log = Claude(world.home).user(0, "cut \ud83d here\u2028and\x85on", cwd="/work/\udc80").user(1, "bad BYTE")
    log.path.write_bytes(log.path.read_bytes().replace(b"BYTE", b"\xff"))
    Records(world.home).add("\ud83d", 5, harness="\ud83d", outcome="\ud83d")

    assert (world.skipped(), world.texts("prompt")) == ({}, ["cut \ufffd here\u2028and\x85on", "bad \ufffd"])
    assert (world.session("main", "agent"), world.session("\ufffd", "outcome")) == (("\ufffd",), ("\ufffd",))


def test_a_file_that_is_archived_and_then_compressed_counts_once(world):
    log = Codex(world.home).turn(1, "One")
    world.sync()
    log.turn(5, "Two")
    log.path = log.path.rename(Log(world.home / ".codex/archived_sessions" / log.path.name).path)
    world.sync()
    packed, archive = (
        zstandard.compress(log.turn(9, "Three").path.read_bytes()),
        Log(log.path.with_suffix(".jsonl.zst")),
    )
    log.path.unlink()
    for part in (packed[:40], packed[40:]):
        archive.raw(part)
        assert world.sync().problems == []

    assert (world.texts("prompt"), world.session(log.id, "output_tokens")) == (["One", "Two", "Three"], (15,))


def test_a_file_that_is_not_zstd_is_named(world):
    log = Log(world.home / ".codex/sessions/rollout-x.jsonl.zst").raw(b"plain text")

    assert world.sync().problems[0].startswith(f"Cannot read {log.path}: it is not whole zstd data")


@many_worlds
@given(st.lists(st.sampled_from(["append", "truncate", "keep the first line", "replace", "rename"]), max_size=8))
def test_every_line_that_was_there_at_a_sync_is_stored_once(new_world, operations):
    world, written = new_world(), []
    log = Claude(world.home)
    for number, operation in enumerate(["append", *operations]):
        if operation in ("truncate", "keep the first line"):
            log.path.write_bytes(b"" if operation == "truncate" else log.path.read_bytes().splitlines(True)[0])
        elif operation == "replace":
            log.path.unlink()
        elif operation == "rename":
            log.path = log.path.rename(log.path.with_name(f"moved-{number}.jsonl"))
        for at in (10 + 2 * number, 11 + 2 * number):  # Lines of one length, so that a rewrite can keep the size.
            written.append(f"Prompt {at}")
            log.user(at, written[-1])
        world.sync()

    assert world.texts("prompt") == written


def test_a_large_file_rewritten_in_place_to_be_longer_is_read_again(world):
    padding = json.dumps({"type": "api-request-blob", "text": "x" * 2**20}).encode() + b"\n"
    log = Claude(world.home).user(0, "Old").raw(padding * 9)
    world.sync()
    log.path.write_bytes(b"")
    log.user(1, "New").raw(padding * 9).user(2, "Newer")
    world.sync()

    assert world.texts("prompt") == ["Old", "New", "Newer"]


def test_a_folder_reached_through_symlinks_and_loops_is_read_once(world):
    log = Claude(world.home).turn(0, "Go").raw(b"damaged\n")
    (world.home / "alias").symlink_to(world.home / ".claude")
    (log.path.parent.parent / "twin").symlink_to(log.path.parent)
    (log.path.parent / "loop").symlink_to(log.path.parent.parent)
    chat = Gptme(world.home).turn(0, "Go")
    chat.path.parent.with_name("latest").symlink_to(chat.path.parent)
    world.settings = {"folders": {"claude_code": ["~/alias"]}}
    report = world.sync()

    assert (sum(folder.files for folder in report.folders), report.skipped[0].count) == (2, 1)
    assert {name: row["prompts"] for name, row in world.sessions().items()} == {"main": 1, "red-fox": 1}


def test_each_harnesss_own_variables_and_extra_folders_are_honoured(world):
    world.environ = {
        "CLAUDE_CONFIG_DIR": "~/cc",
        "CODEX_HOME": str(world.home / "cx"),
        "XDG_DATA_HOME": str(world.home / "xdg"),
    }
    world.settings = {"folders": {"claude_code": "~/work", "gptme": ["~/chats"]}}
    Claude(world.home, "moved", folder="cc/projects/p").turn(0, "Go")
    Claude(world.home, "extra", folder="work/projects/p").turn(0, "Go")
    Claude(world.home, "usual").turn(0, "Not read")
    codex = Codex(world.home, folder="cx/sessions").turn(1, "Go")
    Gptme(world.home, "in-xdg", folder="xdg/gptme/logs").turn(0, "Go")
    Gptme(world.home, "in-extra", folder="chats").turn(2, "Go")
    Records(world.home, "xdg/gptme-sessions").add("xdg-record", 0)
    world.sync()
    assert set(world.sessions()) == {"moved", "extra", codex.id, "in-xdg", "in-extra", "xdg-record"}

    world.environ |= {"GPTME_LOGS_HOME": "~/logs", "GPTME_SESSIONS_DIR": "~/records"}
    Gptme(world.home, "own", folder="logs").turn(4, "Go")
    Records(world.home, "records").add("own-record", 0)
    world.sync()
    assert {"own", "own-record"} < set(world.sessions())


@given(text=st.text('a "\\\n,é🚚', max_size=40), step=st.integers(1, 9))
def test_the_shortener_keeps_short_strings_however_they_are_split(text, step):
    line, shortener = json.dumps({text: [text, 1]}).encode(), Shortener()
    for start in range(0, len(line), step):
        shortener.feed(line[start : start + step])

    assert (shortener.line(), shortener.cut) == (line, False)


def _peak_megabytes(world):
    measure = "import os, subprocess, sys; print(os.wait4(subprocess.Popen(sys.argv[1:]).pid, 0)[2].ru_maxrss)"
    environment = {"HOME": str(world.home), "AGENTTRAIL_HOME": str(world.data)}
    done = subprocess.run(
        [sys.executable, "-c", measure, *COMMAND, "sync"],
        env=environment,
        cwd=world.home,
        capture_output=True,
        check=True,
    )
    return int(done.stdout.split()[-1]) / (2**20 if sys.platform == "darwin" else 2**10)


@pytest.mark.soak
def test_an_80_mb_line_and_a_600_mb_file_are_read_in_flat_memory(world, new_world):
    small = new_world()
    Claude(small.home).turn(0, "Go")
    log = Claude(world.home).user(0, "Go").call(1, "big", "Bash", {"command": "dump"})
    log.result(2, "big", "opening words\n" + 'a "line" of 出力\n' * 3_700_000 + "closing words", is_error=True)
    log.raw(b'{"type": "user", "numbers": [' + b"1," * 40_000_000 + b"1]}\n")
    padding = json.dumps({"type": "api-request-blob", "text": "x" * 60_000}).encode() + b"\n"
    for at in range(3, 753):
        log.call(at, f"t{at}", "Read", {}).result(at + 0.5, f"t{at}", f"word{at} " * 8000).raw(padding * 9)
    assert log.path.stat().st_size > 600e6

    growth = _peak_megabytes(world) - _peak_megabytes(small)

    assert growth < 75
    assert world.session("main", "tool_calls", "tool_errors") == (751, 1)
    (body,) = world.search('"closing words"')
    assert (body[:13], body[-13:], body.count("[cut: ")) == ("opening words", "closing words", 1)
    assert world.skipped() == {
        "middle cut out of a string in a line over 4 MiB": 1,
        "line over 16 MiB even with its long strings cut": 1,
    }
    shutil.rmtree(world.home)


def test_a_compressed_file_that_was_cut_short_is_counted(world):
    log = Codex(world.home).turn(1, "Go")
    archive = Log(log.path.with_suffix(".jsonl.zst")).raw(zstandard.compress(log.path.read_bytes())[:200])
    log.path.unlink()
    os.utime(archive.path, (world.now - 600,) * 2)

    assert world.skipped() == {
        "the file ends in the middle of a record": 1,
        "log that gives no session, because of the records that were skipped": 1,
    }


@pytest.mark.parametrize("filler", ["あ", "x", "\\", '\\"'])
@pytest.mark.parametrize("escaped", [True, False])
def test_a_long_string_with_no_spaces_keeps_both_ends(filler, escaped):
    shortener = Shortener()
    shortener.feed(json.dumps({"text": f"START{filler * 600_001}_THE_END"}, ensure_ascii=escaped).encode())
    text = json.loads(shortener.line().decode(errors="replace"))["text"]

    assert (text[:5], text[-2:], text.count("[cut: ")) == ("START", "ND", 1)


def test_a_record_with_no_id_does_not_stop_the_checkpoint(world):
    Claude(world.home).user(0, "Go").write(type="call-started", toolUseId=None)

    assert (world.sync().problems, world.texts("prompt")) == ([], ["Go"])
