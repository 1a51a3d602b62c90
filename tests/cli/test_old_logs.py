"""The advice on logs that are past the retention."""

import os
import re

import pytest

from agenttrail.sending.sink import FolderReport, reach_s
from agenttrail_shippers.logs.dating import last_written_at
from support.harnesses.logs import DAY, START, Claude
from support.spending import spent


def test_a_log_is_too_old_by_its_records_unless_its_family_is_still_active(world):
    Claude(world.home, "copied").turn(-400 * DAY, "Old, in a file with a new date")
    os.utime(Claude(world.home, "dated").turn(-20 * DAY, "Old").path, (START - 20 * DAY,) * 2)
    Claude(world.home).turn(-500 * DAY, "Long ago").turn(0, "Today")
    Claude(world.home, agent="early").turn(-500 * DAY + 5, "Look")

    for _ in ("read", "unchanged"):
        [folder] = [each for each in world.sync().folders if each.files]
        assert (folder.too_old, folder.oldest_too_old) == (2, START - 400 * DAY + 1)
    with world.queries() as queries:
        assert queries.status()["retention_for_old_logs"] == "420d"


def test_an_old_log_with_a_new_date_leaves_its_totals_and_no_text(world):
    copied = Claude(world.home, "copied").turn(-40 * DAY, "Visit zanzibar")
    copied.call(2 - 40 * DAY, "c", "Bash", {"command": "ls zanzibar"})
    Claude(world.home).turn(-40 * DAY, "Visit timbuktu").turn(0, "Today")

    for _ in ("read", "unchanged"):
        world.sync()
        assert (spent(world), b"zanzibar" in world.stored_text()) == ({"copied": 10, "main": 10}, False)
    assert world.texts("prompt") == ["Visit timbuktu", "Today"]


def test_the_advice_reaches_the_records_of_a_file_that_is_itself_too_old(world):
    copied = Claude(world.home, "copied").turn(-500 * DAY, "Begun").turn(-400 * DAY, "Copied long afterwards")
    os.utime(copied.path, (START - 20 * DAY,) * 2)
    world.sync()

    with world.queries() as queries:
        assert queries.status()["retention_for_old_logs"] == "420d"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"timestamp":"2020-01-01T00:00:00Z"}\n{"timestamp":"2020-01-01T00:00:09Z"}', 1577836809),
        ('{"startTime": "2020-01-01T00:00:00Z", "text": "' + "long " * 9000 + '"}', 1577836800),
        ('{"created_at":1577836800000}', 1577836800),
        ('{"time": 1577836800.5}', 1577836800),
        ('{"text": "{\\"time\\": 1577836800}", "format": 1577836800, "time": "2020-99-99T00:00:00"}', START),
        ('{"timestamp":"2099-01-01T00:00:00Z"}', START),
        ("", START),
    ],
    ids=["the last", "only at the start", "milliseconds", "seconds", "no time", "after the file's date", "empty"],
)
def test_an_old_file_is_dated_by_a_time_at_one_of_its_ends(tmp_path, content, expected):
    (tmp_path / "log").write_text(content)

    assert last_written_at(str(tmp_path / "log"), START) == expected
    assert last_written_at(str(tmp_path / "gone"), START) == START


@pytest.mark.parametrize(
    ("oldest", "days"), [(92 * DAY, 30), (71 * DAY, 30), (70.5 * DAY, 60), (float("nan"), 120), (float("inf"), 30)]
)
def test_the_reach_has_a_day_to_spare_whatever_a_shipper_reports(oldest, days):
    assert reach_s([FolderReport("h", "/logs", True, 1, 1, oldest)], 100 * DAY) == days * DAY


@pytest.mark.soak
def test_each_command_names_what_reaches_the_old_logs(world):
    Claude(world.home, "copied").turn(-400 * DAY, "Old, in a file with a new date")
    advice = "run `agenttrail sync --retention 420d`"

    assert advice in world.run("doctor").stdout
    for command in ("report", "sync", "sessions"):
        assert advice in world.run(command).stderr
    assert "Of 1 older than the 7d kept, only what was spent in the last 400d is counted" in world.run("sync").stdout
    [hours] = re.findall(r"Left out 1 older log, which `--hours (\d+)`", world.run("report").stderr)
    assert "1 session in" in world.run("report", "--hours", hours).stdout
    assert world.run("sync", "--retention", "420d").stderr == ""
    assert set(world.sessions()) == {"copied"}
    assert "--retention" not in world.run("report").stderr


@pytest.mark.soak
def test_a_shipper_says_how_to_start_the_collector_so_that_it_takes_the_old_logs(world, new_world):
    Claude(world.home, "copied").turn(-400 * DAY, "Old, in a file with a new date")
    remote = new_world()

    def ship_to(*options):
        server = remote.serve("collect", *options)
        said = world.run("ship", "--once", AGENTTRAIL_URL=server.url, AGENTTRAIL_TOKEN=server.token).stderr
        server.process.terminate()
        server.process.wait()
        return said

    assert "start the collector with `--retention 420d`" in ship_to()
    assert ship_to("--retention", "420d") == ""
    assert set(remote.sessions()) == {"copied"}
