"""The pieces that a simulated agent's story is made of."""

from typing import Literal, NamedTuple


class Ask(NamedTuple):
    """A request for permission, and how a person answers it."""

    seconds: float
    approved: bool = True


class Run(NamedTuple):
    say: str
    command: str
    output: str
    seconds: float = 1
    exit_code: int = 0
    ask: Ask | None = None


class Edit(NamedTuple):
    say: str
    path: str
    old: str
    new: str


class Think(NamedTuple):
    text: str


class Plan(NamedTuple):
    steps: tuple[str, ...]
    done: int

    def statuses(self) -> list[tuple[str, str]]:
        return [
            (step, "completed" if index < self.done else "in_progress" if index == self.done else "pending")
            for index, step in enumerate(self.steps)
        ]


class Delegate(NamedTuple):
    description: str
    story: "Story"


class Compact(NamedTuple):
    """The harness replaces the conversation with a summary of it."""

    summary: str


class Mark(NamedTuple):
    """A person bookmarks the step before."""

    label: str


class FollowUp(NamedTuple):
    """The turn ends with a reply, and some time later the person starts another."""

    reply: str
    seconds: float
    prompt: str


class Question(NamedTuple):
    """If nobody answers within that time, the first option is taken."""

    text: str
    options: tuple[str, ...]
    seconds: float


class Retry(NamedTuple):
    """The request to the model fails so many times, with a pause after each."""

    cause: str
    attempts: int
    seconds: float


Step = Run | Edit | Think | Plan | Delegate | Compact | Mark | FollowUp | Question | Retry


class Place(NamedTuple):
    host: str
    repository: str
    branch: str


class Story(NamedTuple):
    project: str
    prompt: str
    steps: tuple[Step, ...]
    ending: str
    outcome: Literal["replies", "fails", "dies", "exits"] = "replies"  # If it fails, the ending is an API error.
    place: Place | None = None
    context: int = 12_000  # The tokens that it starts with.

    @property
    def folder(self) -> str:
        return f"/simulated/{self.place.repository}/{self.project}" if self.place else f"/work/simulated-{self.project}"
