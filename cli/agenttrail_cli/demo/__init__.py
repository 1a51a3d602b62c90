"""`demo`: simulated agents write logs in their harnesses' formats, and the real shippers read them."""

import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count, cycle, repeat
from pathlib import Path
from typing import NamedTuple

from agenttrail.settings import Settings
from agenttrail_cli.demo.agents import SimulatedAgent
from agenttrail_cli.demo.costly_story import COSTLY
from agenttrail_cli.demo.harnesses import SimulatedClaude, SimulatedCodex, SimulatedGptme
from agenttrail_cli.demo.past_spending import spend_in_the_past
from agenttrail_cli.demo.places import SimulatedMachine
from agenttrail_cli.demo.stage import HOST, Stage, Stopped
from agenttrail_cli.demo.steps import Story
from agenttrail_cli.demo.stories import DYING, LOOPING, STALLING, STORIES, WAITING
from agenttrail_cli.wiring.serving import serve
from agenttrail_cli.wiring.tasks import Task
from agenttrail_collector.store.writer import Store
from agenttrail_shippers.settings import settings_type
from agenttrail_shippers.source import Machine

_SIMULATORS = (SimulatedClaude, SimulatedCodex, SimulatedGptme)
_IDLE_S = 12
_HISTORY_ENDS_AGO_S = 3600
_HISTORY_STEP_S = 700


class _Script(NamedTuple):
    """One session to simulate."""

    simulator: type[SimulatedAgent]
    story: Story
    pace: float = 1  # Everything takes this many times as long as the story says.


def _history() -> list[_Script]:
    """Return the past sessions, latest first: a costly one, each ordinary story in each harness, and three failures."""
    scripts = [
        _Script(_SIMULATORS[(index + index // len(STORIES)) % len(_SIMULATORS)], STORIES[index % len(STORIES)], 20)
        for index in range(len(_SIMULATORS) * len(STORIES))
    ]
    scripts.insert(4, _Script(SimulatedClaude, LOOPING._replace(steps=LOOPING.steps[:9]), 12))
    scripts.insert(5, _Script(SimulatedCodex, DYING, 3))
    scripts.insert(11, _Script(SimulatedClaude, STALLING))
    scripts.insert(0, _Script(SimulatedClaude, COSTLY, 4))
    return scripts


def _play_history(machine: Machine, store: Store, stop: threading.Event) -> None:
    for index, script in enumerate(_history()):
        began_at = time.time() - _HISTORY_ENDS_AGO_S - index * _HISTORY_STEP_S
        script.simulator(machine.home, script.story, Stage(store, stop, began_at, script.pace)).play()


def _play_live(
    machine: Machine,
    store: Store,
    scripts: Iterable[_Script],
    ago_s: float,
    tickets: Iterator[int],
    stop: threading.Event,
) -> None:
    stage = Stage(store, stop, time.time() - ago_s)
    for script in scripts:
        agent = script.simulator(machine.home, script.story, stage)
        stage.open_terminal(machine, agent.session, f"DEMO-{next(tickets)}")
        agent.play()
        stage.wait(_IDLE_S)
        stage.close_terminal()


def _until_stopped(play: Task, stop: threading.Event) -> None:
    with suppress(Stopped):
        play(stop)
        stop.wait()


def _tasks(machine: Machine, store: Store) -> list[Task]:
    # The scripts that each live agent plays in turn, and how long ago it began. The first two need a person at once.
    live: list[tuple[Iterable[_Script], float]] = [
        (repeat(_Script(SimulatedClaude, WAITING)), 190),
        (repeat(_Script(SimulatedCodex, LOOPING)), 70),
        (map(_Script, repeat(SimulatedGptme), cycle(STORIES[:3])), 1),
        (map(_Script, cycle(_SIMULATORS[:2]), cycle([*STORIES[4:], STORIES[3]])), 14),
    ]
    tickets = count(101)
    plays = [partial(_play_live, machine, store, scripts, ago_s, tickets) for scripts, ago_s in live]
    plays += [partial(_play_history, machine, store), partial(spend_in_the_past, store)]
    return [partial(_until_stopped, play) for play in plays]


def run_demo(settings: Settings, open_browser: bool) -> None:
    with tempfile.TemporaryDirectory(prefix="agenttrail-demo-") as folder:
        home = Path(folder)
        machine = SimulatedMachine(HOST, home, home)
        # Only the address and ports are kept, so that nothing simulated reaches a real exporter or webhook.
        scratch = settings_type().model_construct(
            home=home / "data", listen=settings.listen, port=settings.port, grpc_port=settings.grpc_port
        )
        print("These agents are simulated. None of your own logs are read, and nothing is kept.\n")
        serve(scratch, lambda _: machine, open_browser, also=partial(_tasks, machine))
