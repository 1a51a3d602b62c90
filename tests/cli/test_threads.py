import os
from types import SimpleNamespace

import pytest

from agenttrail.terminal import TerminalRecord
from agenttrail_cli.wiring.threads import keep_tuning
from agenttrail_collector.receivers.pacing import Pace


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="only Linux has it")
def test_a_crowd_gathers_the_threads_and_its_silence_frees_them(monkeypatch):
    turns = []
    monkeypatch.setattr("sys.setswitchinterval", turns.append)
    clock, allowed, counts = SimpleNamespace(now=0), os.sched_getaffinity(0), []
    pace = Pace(lambda: clock.now)

    def looks(stop, is_unfinished):
        for printing in (12, 50, 0):
            clock.now += 3
            pace.note(TerminalRecord(str(n), 0, 0, "terminal_line", "") for n in range(printing))
            yield
            counts.append((len(os.sched_getaffinity(0)), bool(is_unfinished())))

    keep_tuning(pace, SimpleNamespace(looks=looks), None)

    assert counts == [(len(allowed), False), (1, True), (len(allowed), False)]
    assert turns == [0.0005, 0.005, 0.0005]
