"""The cast of a large demo: mostly agents at work, and a few in each other state."""

import random
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import PurePosixPath
from typing import NamedTuple

from agenttrail_cli.demo.agents import THINKING_S, SimulatedAgent
from agenttrail_cli.demo.harnesses import SimulatedClaude, SimulatedCodex, SimulatedGptme
from agenttrail_cli.demo.steps import Ask, Edit, FollowUp, Place, Question, Retry, Run, Step, Story
from agenttrail_cli.demo.tasks import TASKS, Task

_HOSTS = ("laptop", "devbox", "laptop", "build-1", "devbox")
_SIMULATORS = (SimulatedClaude, SimulatedCodex, SimulatedClaude, SimulatedGptme, SimulatedClaude, SimulatedCodex)
_LONG_S = 1500  # How long a state that is there to be seen lasts.
_FINISHES_AFTER_S = 6  # A turn is unread only if it ends after the collector has started.
_TURNS = 8
_FOLLOW_UPS = ("Check the other callers too.", "Run the slow tests as well.", "Rebase on main, and test again.")
_QUESTIONS = ("Shall I open a pull request?", "Shall I add a line to the changelog?", "Should this be behind a flag?")


class Tools(NamedTuple):
    test: str
    passed: str
    lint: str
    clean: str


_TYPESCRIPT = Tools("npm test", "Tests: {} passed", "npx tsc --noEmit", "Found 0 errors.")
_TOOLS = {
    ".py": Tools("pytest -q", "{} passed in 21.40s", "ruff check", "All checks passed!"),
    ".go": Tools("go test ./...", "ok  \tinternal/...\t{}.112s", "golangci-lint run", "0 issues."),
    ".rs": Tools("cargo test", "test result: ok. {} passed; 0 failed", "cargo clippy", "Finished `dev` profile"),
    ".ts": _TYPESCRIPT,
    ".tsx": _TYPESCRIPT,
}


class Part(NamedTuple):
    """What one agent plays, again and again."""

    simulator: type[SimulatedAgent]
    story: Story
    ago_s: float  # How long before the demo its first session began.
    stays_s: float = _LONG_S  # How long it is left as it is when its story has ended.


def _length_s(steps: tuple[Step, ...]) -> float:
    return sum(THINKING_S + (step.seconds if isinstance(step, Run) else 0) for step in steps) + THINKING_S


class _Writer:
    """Makes up the stories of one task."""

    def __init__(self, task: Task, index: int) -> None:
        self._task, self._chance, self._tools = task, random.Random(index), _TOOLS[PurePosixPath(task.path).suffix]
        self._simulator = _SIMULATORS[index % len(_SIMULATORS)]
        self._place = Place(_HOSTS[index % len(_HOSTS)], task.repository, task.branch)
        self._tests = self._chance.randint(40, 400)
        self._look = Run("I'll read the code first.", f"sed -n 31p {task.path}", task.old, 2)
        self._fix = (self._look, Edit("This line is the place.", task.path, task.old, task.new), self._test(12))

    def _test(self, seconds: float) -> Run:
        return Run("Running the tests.", self._tools.test, self._tools.passed.format(self._tests), seconds)

    def _checks(self) -> tuple[Step, ...]:
        """Return some minutes of work."""
        path, seconds = PurePosixPath(self._task.path), self._chance.uniform
        steps = [
            Run("Looking for its callers.", f"rg -l {path.stem}", f"{path}\n{path.with_stem('index')}", seconds(2, 6)),
            Run("", self._tools.lint, self._tools.clean, seconds(15, 40)),
            self._test(seconds(40, 120)),
            Run("Building it.", "make build", "Build finished", seconds(40, 120)),
            Run("The integration tests take longer.", "make integration", "All 18 scenarios pass", seconds(90, 300)),
            Run("", "git diff --stat", f" {path} | 2 +-\n 1 file changed", seconds(1, 3)),
        ]
        return tuple(self._chance.sample(steps, len(steps)))

    def _reply(self) -> str:
        return f"I changed `{self._task.path}`, and all {self._tests} tests pass.\n\n{self._chance.choice(_QUESTIONS)}"

    def _story(self, *steps: Step) -> Story:
        context = self._chance.randint(12_000, 130_000)
        return Story(self._task.name, self._task.prompt, steps, self._reply(), place=self._place, context=context)

    def _after_the_fix(self, simulator: type[SimulatedAgent], *steps: Step, ago_s: float) -> Part:
        return Part(simulator, self._story(*self._fix, *steps), _length_s(self._fix) + ago_s)

    def works(self) -> Part:
        steps = [*self._fix, *self._checks()]
        for _ in range(_TURNS):
            steps += FollowUp(self._reply(), self._chance.uniform(40, 90), self._chance.choice(_FOLLOW_UPS)), self._look
            steps += self._checks()
        return Part(self._simulator, self._story(*steps), self._chance.uniform(5, 200), stays_s=60)

    def asks_permission(self) -> Part:
        push = Run("", f"git push origin {self._task.branch}", "1 commit pushed", 3, ask=Ask(_LONG_S))
        return self._after_the_fix(SimulatedClaude, push, ago_s=200)

    def asks_a_question(self) -> Part:
        text = "Which currency should we use when the visitor's is not supported?"
        question = Question(text, ("Euros", "US dollars", "That of the nearest warehouse"), _LONG_S)
        return self._after_the_fix(SimulatedClaude, question, self._test(240), ago_s=50)

    def loops(self) -> Part:
        again = Run("Trying again.", "make migrate", "error: connection to db:5432 refused", 8, 2)
        return self._after_the_fix(SimulatedCodex, *[again] * 120, ago_s=90)

    def retries(self) -> Part:
        return self._after_the_fix(SimulatedClaude, Retry("429 Rate limited", 40, 32), self._test(20), ago_s=150)

    def fails(self) -> Part:
        story = self._story(self._look)._replace(ending="API Error: 529 Overloaded", outcome="fails")
        return Part(SimulatedClaude, story, 320)

    def dies(self) -> Part:
        return Part(SimulatedCodex, self._story(*self._fix)._replace(outcome="dies"), 420)

    def finishes(self) -> Part:
        simulator = SimulatedCodex if self._simulator is SimulatedGptme else self._simulator  # It marks no turn ends.
        return self._after_the_fix(simulator, ago_s=-_FINISHES_AFTER_S)

    def finishes_and_exits(self) -> Part:
        part = self.finishes()
        return part._replace(story=part.story._replace(outcome="exits"))

    def rests(self) -> Part:
        return self._after_the_fix(self._simulator, ago_s=self._chance.uniform(120, 900))


# By a task's place in the list. All the others work.
_ROLES: dict[int, Callable[[_Writer], Part]] = {
    0: _Writer.asks_permission,
    1: _Writer.asks_a_question,
    3: _Writer.finishes,
    4: _Writer.loops,
    6: _Writer.retries,
    8: _Writer.finishes_and_exits,
    11: _Writer.fails,
    13: _Writer.rests,
    16: _Writer.dies,
    18: _Writer.finishes,
    24: _Writer.rests,
    27: _Writer.finishes,
    31: _Writer.rests,
    38: _Writer.rests,
    45: _Writer.rests,
}


def _tasks() -> Iterator[Task]:
    yield from TASKS
    for number in count(2):
        yield from (each._replace(name=f"{each.name}-{number}", branch=f"{each.branch}-{number}") for each in TASKS)


def crowd(size: int) -> list[Part]:
    tasks = enumerate(islice(_tasks(), size))
    return [_ROLES.get(index, _Writer.works)(_Writer(task, index)) for index, task in tasks]
