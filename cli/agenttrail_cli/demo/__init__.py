"""`demo`: simulated agents write logs in their harnesses' formats, and the real shippers read them."""

import os
import shlex
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count, cycle, repeat
from pathlib import Path
from typing import NamedTuple

from agenttrail.devices.invitations import LIFE_S, invite
from agenttrail.errors import NotFound
from agenttrail.settings import Settings
from agenttrail_cli.demo.agents import SimulatedAgent
from agenttrail_cli.demo.costly_story import COSTLY
from agenttrail_cli.demo.crowd import Part, crowd
from agenttrail_cli.demo.harnesses import SimulatedClaude, SimulatedCodex, SimulatedGptme
from agenttrail_cli.demo.past_spending import spend_in_the_past
from agenttrail_cli.demo.places import SimulatedMachine
from agenttrail_cli.demo.stage import HOST, SMOOTH, FrameRate, Stage, Stopped
from agenttrail_cli.demo.steps import Story
from agenttrail_cli.demo.stories import DYING, LOOPING, STALLING, STORIES, WAITING
from agenttrail_cli.links import local_url, open_in_browser
from agenttrail_cli.wiring.serving import serve
from agenttrail_cli.wiring.tasks import Task
from agenttrail_collector.store.marking import mark
from agenttrail_collector.store.writer import Store
from agenttrail_shippers.settings import settings_type
from agenttrail_shippers.source import Machine

_SIMULATORS: tuple[type[SimulatedAgent], ...] = (SimulatedClaude, SimulatedCodex, SimulatedGptme)
_IDLE_S = 40
_FRAMES_A_SECOND = 25  # For all the agents of a crowd together, so that a laptop stays cool.
_CROWD_PAST_FRAME_S = 15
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
    parts: Iterable[Part],
    rate: FrameRate,
    tickets: Iterator[int],
    stop: threading.Event,
) -> None:
    stage = None
    for part in parts:
        stage = stage or Stage(store, stop, time.time() - part.ago_s, rate=rate)
        agent, place = part.simulator(machine.home, part.story, stage), part.story.place
        stage.open_terminal(replace(machine, host=place.host if place else HOST), agent.session, next(tickets))
        agent.play()
        agent.rest(part.stays_s)
        stage.close_terminal()
        with suppress(NotFound):  # The simulated person has seen it, or the wall would fill up with old sessions.
            mark(store, agent.session.key, dismiss=True)


def _until_stopped(play: Task, stop: threading.Event) -> None:
    with suppress(Stopped):
        play(stop)
        stop.wait()


def _few() -> list[Iterable[Part]]:
    """Return the parts that each agent of the usual demo plays in turn. The first two need a person at once."""
    in_turn = zip(cycle(_SIMULATORS[:2]), cycle([*STORIES[4:], STORIES[3]]))
    return [
        repeat(Part(SimulatedClaude, WAITING, 190, _IDLE_S)),
        repeat(Part(SimulatedCodex, LOOPING, 70, _IDLE_S)),
        (Part(SimulatedGptme, story, 1, _IDLE_S) for story in cycle(STORIES[:3])),
        (Part(simulator, story, 14, _IDLE_S) for simulator, story in in_turn),
    ]


def _tasks(machine: Machine, many: Sequence[Part], store: Store) -> list[Task]:
    tickets, live = count(101), [repeat(part) for part in many] or _few()
    rate = FrameRate(max(SMOOTH.live_s, len(many) / _FRAMES_A_SECOND), _CROWD_PAST_FRAME_S) if many else SMOOTH
    plays = [partial(_play_live, machine, store, parts, rate, tickets) for parts in live]
    plays += [partial(_play_history, machine, store), partial(spend_in_the_past, store)]
    return [partial(_until_stopped, play) for play in plays]


def _invite(settings: Settings, open_browser: bool, stop: threading.Event) -> None:
    """A pairing link works once, so the one that is opened and the one that is printed differ."""
    opened, printed = (f"{local_url(settings)}/#pair={invite(settings.home, 'demo')}" for _ in range(2))
    print(f"\nTo answer the agents too, open this link within {LIFE_S // 60} minutes:\n  {printed}")
    print(f"This prints another:\n  AGENTTRAIL_HOME={shlex.quote(str(settings.home))} agenttrail pair", flush=True)
    if open_browser:
        open_in_browser(opened)
    stop.wait()


def run_demo(settings: Settings, open_browser: bool, agents: int | None = None) -> None:
    """With a number of `agents`, a crowd of that size takes the place of the usual few."""
    with tempfile.TemporaryDirectory(prefix="agenttrail-demo-") as folder:
        home, many = Path(folder), crowd(agents or 0)
        places = {part.story.folder: part.story.place for part in many if part.story.place}
        machine = SimulatedMachine(HOST, home, home, places=places)
        # Only the address and ports are kept, so that nothing simulated reaches a real exporter or webhook.
        scratch = settings_type().model_construct(
            home=home / "data", listen=settings.listen, port=settings.port, grpc_port=settings.grpc_port
        )
        print("These agents are simulated. None of your own logs are read, and nothing is kept.\n")
        for name in [name for name in os.environ if name.startswith("AGENTTRAIL_")]:
            del os.environ[name]  # The agents' channels would take a collector and its devices from these.
        inviting = partial(_invite, scratch, open_browser)
        serve(scratch, lambda _: machine, False, also=lambda store: [inviting, *_tasks(machine, many, store)])
