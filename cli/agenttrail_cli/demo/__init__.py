"""`demo`: simulated agents write logs in their harnesses' formats, and the real shippers read them."""

import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count, cycle, islice, repeat
from pathlib import Path

from agenttrail.settings import Settings
from agenttrail_cli.demo.agents import SimulatedAgent
from agenttrail_cli.demo.harnesses import SimulatedClaude, SimulatedCodex, SimulatedGptme
from agenttrail_cli.demo.stage import HOST, Stage, Stopped
from agenttrail_cli.demo.steps import Story
from agenttrail_cli.demo.stories import DYING, LOOPING, STALLING, STORIES, WAITING
from agenttrail_cli.wiring.serving import serve
from agenttrail_cli.wiring.tasks import Task
from agenttrail_collector.store.writer import Store
from agenttrail_shippers.source import Machine

Part = tuple[type[SimulatedAgent], Story]
_KINDS = (SimulatedClaude, SimulatedCodex, SimulatedGptme)
_IDLE_S = 12
_HISTORY_ENDS_AGO_S = 3600
_HISTORY_STEP_S = 700


def _variety(first: int) -> Iterator[Part]:
    """Go through the ordinary stories, with another harness for each one each time round."""
    return ((_KINDS[(at + at // len(STORIES)) % len(_KINDS)], STORIES[at % len(STORIES)]) for at in count(first))


def _play_history(machine: Machine, store: Store, stop: threading.Event) -> None:
    parts = [(part, 20) for part in islice(_variety(0), 3 * len(STORIES))]
    parts[4:4] = [((SimulatedClaude, LOOPING._replace(steps=LOOPING.steps[:9])), 12), ((SimulatedCodex, DYING), 3)]
    parts[11:11] = [((SimulatedClaude, STALLING), 1)]
    for index, ((kind, story), pace) in enumerate(parts):
        began_at = time.time() - _HISTORY_ENDS_AGO_S - index * _HISTORY_STEP_S
        kind(machine.home, story, Stage(store, stop, began_at, pace)).play()


def _play_live(
    machine: Machine, store: Store, parts: Iterable[Part], ago_s: float, tickets: Iterator[int], stop: threading.Event
) -> None:
    stage = Stage(store, stop, time.time() - ago_s)
    for kind, story in parts:
        agent = kind(machine.home, story, stage)
        stage.open_terminal(machine, agent.session, f"DEMO-{next(tickets)}")
        agent.play()
        stage.wait(_IDLE_S)
        stage.close_terminal()


def _until_stopped(play: Task, stop: threading.Event) -> None:
    with suppress(Stopped):
        play(stop)
        stop.wait()


def _tasks(machine: Machine, store: Store) -> list[Task]:
    # Each lane's parts, and how long ago it began: the first two have just come to need a person.
    lanes: list[tuple[Iterable[Part], float]] = [
        (repeat((SimulatedClaude, WAITING)), 190),
        (repeat((SimulatedCodex, LOOPING)), 70),
        (zip(repeat(SimulatedGptme), cycle(STORIES[:3])), 1),
        (zip(cycle(_KINDS[:2]), cycle([*STORIES[4:], STORIES[3]])), 14),
    ]
    tickets = count(101)
    plays = [partial(_play_live, machine, store, parts, ago_s, tickets) for parts, ago_s in lanes]
    return [partial(_until_stopped, play) for play in (*plays, partial(_play_history, machine, store))]


def run_demo(settings: Settings, open_browser: bool) -> None:
    with tempfile.TemporaryDirectory(prefix="agenttrail-demo-") as folder:
        home = Path(folder)
        machine = Machine(HOST, home, home)
        # Only where it listens is taken over, so that nothing simulated reaches a real exporter or webhook.
        scratch = Settings.model_construct(
            home=home / "data", listen=settings.listen, port=settings.port, grpc_port=settings.grpc_port
        )
        print("These agents are simulated. None of your own logs are read, and nothing is kept.\n")
        serve(scratch, lambda _: machine, open_browser, also=partial(_tasks, machine))
