"""Some weeks of simulated spending. It is kept as totals alone, as that of expired sessions is."""

import random
import threading
import time
from collections.abc import Iterator
from datetime import datetime, timedelta
from uuid import uuid4

from agenttrail.events import Session, TimelineEvent, Tokens
from agenttrail_cli.demo.harnesses import SimulatedClaude, SimulatedCodex, SimulatedGptme
from agenttrail_cli.demo.places import in_its_place
from agenttrail_cli.demo.stage import HOST
from agenttrail_cli.demo.stories import STORIES
from agenttrail_collector.store.totals_sink import TotalsSink
from agenttrail_collector.store.writer import Store

_DAYS = 63
_FIRST_WAIT_S = 0.5  # The live agents go first.
_SIMULATORS = (SimulatedClaude, SimulatedClaude, SimulatedClaude, SimulatedCodex, SimulatedCodex, SimulatedGptme)
_SATURDAY = 5


def _session(chance: random.Random, began_at: float, ticket: str) -> Iterator[TimelineEvent]:
    simulator, story = chance.choice(_SIMULATORS), chance.choice(STORIES)
    session = in_its_place(Session(simulator.harness, str(uuid4()), ticket=ticket, project=story.folder, host=HOST))
    context, model = 12_000, simulator.model.rpartition("/")[2]
    for index in range(chance.randint(2, 5)):
        new = chance.randint(500, 5000)
        tokens = Tokens(input=new, output=chance.randint(100, 900), cache_read=context)
        yield TimelineEvent(session, str(index), began_at + 90 * index, "usage", model=model, tokens=tokens)
        context += new


def spend_in_the_past(store: Store, stop: threading.Event) -> None:
    """Go back from yesterday, a day at a time."""
    chance, sink, delay_s = random.Random(1), TotalsSink(store), _FIRST_WAIT_S
    morning = datetime.now().replace(hour=8, minute=0)
    for days_ago in range(1, _DAYS + 1):
        if stop.wait(delay_s):
            return
        day, began = morning - timedelta(days=days_ago), time.monotonic()
        sessions = chance.randint(14, 30) if day.weekday() < _SATURDAY else chance.randint(0, 5)
        starts = [day.timestamp() + chance.random() * 10 * 3600 for _ in range(sessions)]
        ticket = f"DEMO-{100 - days_ago // 3}"
        sink.send([event for began_at in starts for event in _session(chance, began_at, ticket)])
        delay_s = time.monotonic() - began
