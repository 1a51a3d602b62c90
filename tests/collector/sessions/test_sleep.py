"""Time asleep does not count as silence. The machine is simulated by two clocks, and one stops while it sleeps."""

import sys
import time
from contextlib import closing, contextmanager

import pytest

from agenttrail.settings import Settings
from agenttrail_cli.wiring.notifying import notifying_tasks
from agenttrail_collector.alerts.attention import needs
from support.harnesses.logs import DAY, START, event, stamp
from support.state_events import attempts, call, seen
from support.terminals.programs import Recording

HOUR = 3600


class Laptop:
    def __init__(self, world, monkeypatch):
        self.world, self.awake_s, world.now = world, 1000, START
        monkeypatch.setattr(time, "time", lambda: world.now)
        monkeypatch.setattr(time, "monotonic", lambda: self.awake_s)
        monkeypatch.setattr(time, "clock_gettime", lambda clock: self.awake_s)

    @contextmanager
    def collecting(self):
        """Yield the store. The collector's tasks take their turns in `work`."""
        with self.world.store() as self.store:
            self._tasks = [task.__self__ for task in notifying_tasks(Settings(home=self.world.data), self.store)]
            self.work(0)
            yield self.store
            for task in self._tasks:
                getattr(task, "close", list)()

    def sleep(self, seconds):
        self.world.now += seconds

    def work(self, seconds):
        for step in (0, seconds - 2, 1, 1) if seconds else (0,):
            self.world.now, self.awake_s = self.world.now + step, self.awake_s + step
            for task in reversed(self._tasks):  # So the notices are looked for before the sleep is saved.
                task.poll()

    def state(self, session="s"):
        return self.world.session(session, "state", "state_since")

    def notices(self):
        with self.world.queries() as queries:
            return [state for (state,) in queries.db.execute("SELECT state FROM notices")]


@pytest.fixture
def laptop(world, monkeypatch):
    return Laptop(world, monkeypatch)


@pytest.mark.parametrize("asleep", [600, 1500, 9 * HOUR])
def test_a_turn_stalls_only_after_ten_minutes_awake(laptop, asleep):
    with laptop.collecting() as store:
        store.send([event("prompt", 0)])
        laptop.work(100)
        laptop.sleep(asleep)
        assert laptop.state() == ("working", stamp(0))  # The collector has not had a turn yet.
        laptop.work(499)
        assert (laptop.state(), laptop.notices()) == (("working", stamp(0)), [])
        laptop.work(5)
        assert (laptop.state(), laptop.notices()) == (("stalled", stamp(asleep + 600)), ["stalled"])
        laptop.work(1200)
    assert laptop.state() == ("ended", stamp(asleep + 1800))


def test_on_macos_the_clock_that_stops_is_asked_for_by_name(laptop, monkeypatch):
    with laptop.collecting() as store:
        monkeypatch.setattr(sys, "platform", "darwin")
        monkeypatch.setattr(time, "CLOCK_UPTIME_RAW", 8, raising=False)
        monkeypatch.setattr(time, "clock_gettime", lambda clock: {time.CLOCK_UPTIME_RAW: laptop.awake_s}[clock])
        monkeypatch.setattr(time, "monotonic", lambda: laptop.world.now - START + 1000)
        store.send([event("prompt", 0)])
        laptop.sleep(HOUR)
        assert laptop.state() == ("working", stamp(0))


def test_a_turn_that_goes_on_after_two_sleeps_has_one_phase_in_its_history(laptop):
    with laptop.collecting() as store:
        store.send([event("prompt", 0)])
        for _ in range(2):
            laptop.work(200)
            laptop.sleep(HOUR)
        store.send([event("message", 2 * HOUR + 400)])
        laptop.work(10)
    with laptop.world.queries() as queries:
        assert [phase[::2] for phase in queries.history(queries.find("s")[0])] == [("working", START)]


@pytest.mark.parametrize(
    ("events", "state"), [([seen(32, waiting=True)], "waiting"), (attempts(["No"] * 4), "looping")]
)
def test_a_need_outlasts_a_night_and_is_not_told_again(laptop, events, state):
    with laptop.collecting() as store:
        store.send([call(0), *events])
        laptop.work(40)
        laptop.sleep(9 * HOUR)
        with laptop.world.queries() as queries:
            assert [need["state"] for need in needs(queries, laptop.world.now)] == [state]
        store.send([seen(9 * HOUR + 40, process="alive")])
        laptop.work(10)
        assert (laptop.state(), laptop.notices()) == ((state, stamp(32)), [state])


@pytest.mark.parametrize("asleep", [90, 9 * HOUR])
def test_a_run_is_live_on_waking_until_it_has_missed_its_heartbeats(laptop, asleep):
    with laptop.collecting() as store:
        Recording(store).screen(0, "Compiling")
        laptop.work(10)
        laptop.sleep(asleep)
        assert laptop.world.session("rec", "state", "terminal_live") == ("working", True)
        laptop.work(49)
        assert laptop.world.session("rec", "state", "terminal_live") == ("working", True)
        laptop.work(2)
        assert laptop.world.session("rec", "terminal_live") == (False,)


def test_a_session_that_ended_before_a_sleep_stays_as_it_was(laptop):
    with laptop.collecting() as store:
        store.send([event("prompt", 0), event("turn_end", 5)])
        laptop.work(2000)
        before = laptop.world.sessions()
        laptop.sleep(HOUR)
        laptop.work(10)
        assert (laptop.world.sessions(), laptop.state()) == (before, ("ended", stamp(1805)))


def test_an_idle_session_was_open_until_its_last_turn_however_long_the_sleep(laptop):
    with laptop.collecting() as store:
        store.send([event("prompt", 0), event("turn_end", 5)])
        laptop.work(100)
        laptop.sleep(HOUR)
        laptop.work(1800)
        assert laptop.world.session("s", "state_since", "open_until") == (stamp(HOUR + 1805), stamp(5))


@pytest.mark.parametrize("restarted", [False, True])
def test_a_clock_that_was_briefly_days_fast_does_not_put_off_later_stalls(laptop, restarted):
    with laptop.collecting() as store:
        laptop.sleep(3 * DAY)
        laptop.work(10)
        if not restarted:
            laptop.sleep(-3 * DAY)
            laptop.work(10)
    laptop.world.now = START + 20
    with laptop.collecting() as store:
        store.send([event("prompt", 20)])
        laptop.work(700)
        assert laptop.state() == ("stalled", stamp(620))


def test_the_time_for_which_the_machine_was_off_is_silence_and_earlier_sleeps_are_kept(laptop):
    with laptop.collecting() as store:
        store.send([event("prompt", 0)])
        laptop.sleep(HOUR)
        laptop.work(10)
    laptop.world.now, laptop.awake_s = START + DAY, 30
    assert laptop.state() == ("ended", stamp(HOUR + 1800))
    with laptop.collecting():
        assert laptop.state() == ("ended", stamp(HOUR + 1800))


def test_two_collectors_count_a_sleep_once_and_the_one_that_is_left_goes_on(laptop):
    from agenttrail_collector.sessions.sleeps import SleepRecorder

    with laptop.collecting() as store:
        store.send([event("prompt", 0)])
        with closing(SleepRecorder(laptop.world.data)) as other:
            other.poll()
            laptop.sleep(HOUR)
            laptop.work(10)
            other.poll()
        laptop.work(10)
        laptop.sleep(HOUR)
        laptop.work(600)
        assert laptop.state() == ("stalled", stamp(2 * HOUR + 600))


@pytest.mark.parametrize("content", [b"", b"\xff", b'{"format": 1, "lead_s": 0, "sleeps": [[1]]}'])
def test_a_damaged_record_of_sleeps_is_begun_again(laptop, content):
    laptop.world.sync()
    (laptop.world.data / "sleeps.json").write_bytes(content)
    with laptop.collecting() as store:
        store.send([event("prompt", 0)])
        laptop.sleep(HOUR)
        assert laptop.state() == ("working", stamp(0))
