"""Replace one question by another at random moments around a click, and see that no answer reaches the wrong one.

The program ignores keys for a moment after a change, as Claude Code does. That moment ends once the new question has
come out of the relay. It is the shortest that any bridge could rely on, and does not depend on the machine's load.

`make faults` runs it for longer. NO_LAST_CHECK=1 takes the relay's check out, so then this must fail.
"""

import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.terminals.control import ControlledRun, PairedDevice
from support.world import PATIENCE_S

CLICKS = int(os.environ.get("FAULTS", 50))
SEED = int(os.environ.get("SEED", 1))
RUNS = 5
READING_S = 0.4  # A bridge holds back an answer that comes sooner than this after its question.
AROUND_S = 0.03
SITE = {
    "PYTHONPATH": str(Path(__file__).with_name("slow_checker")),
    "NO_LAST_CHECK": os.environ.get("NO_LAST_CHECK", ""),
}


def replace_question(run, command):
    run.asker.order(asks=command, ignores=True)
    with run.terminal.changed:
        assert run.terminal.changed.wait_for(lambda: command.encode() in run.terminal.output[-2000:], PATIENCE_S)
    run.asker.order(ignores=False)


def click_many_times(run, phone, rng):
    """Return the outcomes. The change comes first in round 0 and last in round 1, and then near the click's arrival."""
    outcomes, arrival_s = [], 0.03
    for number in range(CLICKS // RUNS):
        offer = run.ask(f"harmless-{number};")
        time.sleep(READING_S)
        delay_s = max(0, arrival_s + rng.uniform(-AROUND_S, AROUND_S))
        change = threading.Timer(delay_s, replace_question, (run, f"dangerous-{number};"))
        body = phone.signed(offer, "Yes")
        if number != 1:
            change.start()
        if number == 0:
            change.join()
        outcomes.append(phone.post(run.id, body).raise_for_status().json()["outcome"])
        if number == 1:
            change.start()
        change.join()
        arrival_s *= 0.8 if outcomes[-1] == "written" else 1.25  # So about half get through, on any machine.
    return outcomes


@pytest.mark.soak
def test_no_answer_reaches_the_wrong_question(world):
    server = world.serve("collect")
    phone = PairedDevice(server, world.data)
    runs = [ControlledRun(world, server, agent=f"asker-{number}", **SITE) for number in range(RUNS)]
    with ThreadPoolExecutor(RUNS) as pool:
        clicking = [pool.submit(click_many_times, run, phone, random.Random(f"{SEED}{run.agent}")) for run in runs]
    totals = Counter()
    for run, outcomes in zip(runs, (each.result() for each in clicking), strict=True):
        log = run.asker.log()
        taken = [entry["asked"] for entry in log if not entry["ignored"]]
        written = [f"harmless-{number};" for number, outcome in enumerate(outcomes) if outcome == "written"]
        assert [asked for asked in taken if asked not in written] == []
        assert (outcomes[:2], taken[:1]) == (["refused", "written"], ["harmless-1;"])
        assert (run.asker.keys(), len(set(taken))) == ("1" * len(written), len(taken))
        totals += Counter(answered=len(taken), ignored=len(log) - len(taken), refused=outcomes.count("refused"))
    print(f"\n{CLICKS} clicks with seed {SEED}: {dict(totals)}; none reached the wrong question.")
