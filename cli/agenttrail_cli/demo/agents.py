"""What every simulated agent does: go through its story as the clock advances, and show it on its terminal."""

import json
import random
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from agenttrail.bookmarks import Bookmark
from agenttrail.event_data import EventData
from agenttrail.events import Kind, Session, TimelineEvent
from agenttrail.ids import digest
from agenttrail.times import iso
from agenttrail_cli.demo.stage import Interrupted, Stage
from agenttrail_cli.demo.steps import (
    Compact,
    Delegate,
    Edit,
    FollowUp,
    Mark,
    Plan,
    Question,
    Retry,
    Run,
    Step,
    Story,
    Think,
)

THINKING_S = 3
_FINISHING_S = 0.2
_CHARACTERS_A_TOKEN = 3
_FULLEST_CONTEXT = 180_000
_KILLED = -9
_STAYS_FOR_A_PERSON_S = 300  # After a device has acted, so that there is time for a reply.
_LOOK_AROUND = Run("Let me see where things stand.", "git status --short --branch", "## nothing to commit", 5)
_TO_A_REPLY = "I am simulated, so that is all that I can do. A real agent would have acted on your message."
COMPACTED_TOKENS = 16_000
_EMPHASIS = re.compile(r"(`|\*\*)(.+?)\1")
_PLAN_MARKS = {"completed": "\x1b[32m✔", "in_progress": "\x1b[1m▸", "pending": "\x1b[2m·"}


class _Diverted(Exception):
    """A person's answer leads away from the story, so the turn ends with this reply."""


class SimulatedAgent(ABC):
    harness: str
    model: str

    def __init__(self, home: Path, story: Story, stage: Stage) -> None:
        self.home, self.story, self.stage = home, story, stage
        self.id, self.folder, self.requested_at = str(uuid4()), story.folder, stage.now
        self._context, self._thought, self._acted_at = story.context, "", stage.now
        self.open_call: str | None = None
        self._was_answered, self._diversion = False, ""
        self._unread = 0  # The tokens of output that the model has yet to be sent.

    @property
    @abstractmethod
    def log(self) -> Path: ...

    @property
    def session(self) -> Session:
        return Session(self.harness, self.id, project=self.folder)

    @abstractmethod
    def prompt(self, text: str) -> None: ...

    @abstractmethod
    def run(self, step: Run) -> None: ...

    @abstractmethod
    def edit(self, step: Edit) -> None: ...

    @abstractmethod
    def reply(self, text: str) -> None: ...

    @abstractmethod
    def fail(self, text: str) -> None: ...

    @abstractmethod
    def abort(self) -> None:
        """Write that a person has interrupted the turn."""

    def begin(self) -> None:  # noqa: B027
        """Write what comes before the first prompt."""

    def plan(self, step: Plan) -> None:
        raise TypeError(f"A story for {self.harness} cannot have a plan.")

    def delegate(self, step: Delegate) -> None:
        raise TypeError(f"A story for {self.harness} cannot have a subagent.")

    def compact(self, step: Compact) -> None:
        raise TypeError(f"A story for {self.harness} cannot have a compaction.")

    def ask(self, step: Question) -> None:
        raise TypeError(f"A story for {self.harness} cannot have a question.")

    def play(self) -> None:
        self.log.parent.mkdir(parents=True, exist_ok=True)
        self.begin()
        self.show(f"\x1b[2mA simulated agent in {self.folder}\x1b[0m\n")
        self._take_turn(self._play_story)

    def rest(self, seconds: float) -> None:
        """Stay idle for that long, and answer each reply that comes meanwhile."""
        while text := self.stage.wait_for_reply(max(seconds, _STAYS_FOR_A_PERSON_S if self._was_answered else 0)):
            self._was_answered = True
            self._take_turn(partial(self._play_aside, text))
        self._was_answered = False

    def _take_turn(self, play: Callable[[], None]) -> None:
        try:
            play()
        except _Diverted as diverted:
            self._was_answered = True
            self._answer(str(diverted))
        except Interrupted:
            self._was_answered = True
            self.abort()
            self.show("\r\x1b[K\n\x1b[31m● Interrupted\x1b[0m\n")

    def _play_aside(self, text: str) -> None:
        self._take_prompt(text)
        self._play_step(_LOOK_AROUND)
        self._think()
        self._answer(_TO_A_REPLY)

    def _play_story(self) -> None:
        story = self.story
        self._take_prompt(story.prompt)
        for step in story.steps:
            self._play_step(step)
        self._think()
        if story.outcome == "dies":
            self._send_as_hook("state", "gone", detail="Its process is gone", data=EventData(process="gone"))
            self.stage.close_terminal(_KILLED)
        elif story.outcome == "fails":
            self.end_turn()
            self.fail(story.ending)
            self.show(f"\n\x1b[31m● {story.ending}\x1b[0m\n")
        else:
            self._answer(story.ending)
            if story.outcome == "exits":
                self.stage.wait(_FINISHING_S)
                self.stage.close_terminal()

    def _play_step(self, step: Step) -> None:
        if not isinstance(step, Think | Mark):
            self._think()
            self._acted_at = self.stage.now
        match step:
            case Think(text):
                self._thought = text
            case Mark(label):
                at = self._acted_at - 0.001  # Logs round their times down.
                self.stage.store.receive([], {}, bookmarks=[Bookmark(self.session, uuid4().hex, at, label, at)])
            case Run(say, command):
                self.show(f"{_as_reply(say)}\x1b[1m$ {command}\x1b[0m\n")
                self.run(step)
                self._unread += len(step.output) // _CHARACTERS_A_TOKEN
                if diversion := self._diversion:
                    self._diversion = ""
                    self._think()
                    raise _Diverted(f"{diversion} What should I do next?")
            case Edit(say, path):
                self.show(f"{_as_reply(say)}\x1b[1m{path}\x1b[0m\n")
                self.edit(step)
            case Plan():
                items = (f"  {_PLAN_MARKS[status]} {text}\x1b[0m\n" for text, status in step.statuses())
                self.show("\n" + "".join(items))
                self.plan(step)
            case Delegate(description):
                self.show(f"\n● Subagent: {description}\n")
                self.delegate(step)
            case Compact():
                self.show("\n● Context compacted\n")
                self.compact(step)
            case Question():
                self.ask(step)
            case Retry():
                self._retry(step)
            case FollowUp(reply, seconds, prompt):
                self._answer(reply)
                self.rest(seconds)
                self._take_prompt(prompt)

    def _retry(self, step: Retry) -> None:
        for attempt in range(1, step.attempts + 1):
            data = EventData(retried=True, attempt=attempt, max_attempts=step.attempts)
            data["retry_at"] = self.stage.now + step.seconds
            self._send_as_hook("error", uuid4().hex, status="error", detail=step.cause, data=data)
            self.show(f"\r\x1b[31m● {step.cause}\x1b[0m, attempt {attempt} of {step.attempts}\x1b[K")
            self.stage.wait(step.seconds)
        self.show("\r\x1b[K")

    def _take_prompt(self, text: str) -> None:
        self.prompt(text)
        self.begin_turn()
        self.show(f"\n\x1b[1;36m>\x1b[0m {text}\n")

    def _answer(self, text: str) -> None:
        self.end_turn()
        self.reply(text)
        self.show(_as_reply(text))

    def begin_turn(self) -> None:
        self.stage.begin_turn()

    def end_turn(self) -> None:
        self.stage.end_turn()

    def _think(self) -> None:
        self.requested_at = self.stage.now
        self._spin("Thinking", THINKING_S * random.uniform(0.6, 1.4))

    def _spin(self, label: str, seconds: float) -> None:
        for frame, _ in enumerate(self.stage.frames(seconds)):
            self.show(f"\r\x1b[33m{'◐◓◑◒'[frame % 4]}\x1b[0m {label}…\x1b[K")
        self.show("\r\x1b[K")

    def _send_as_hook(self, kind: Kind, key: str, **fields: Any) -> None:
        """Send what no log holds, as a hook would."""
        self.stage.store.send(
            [TimelineEvent(self.session, digest(kind, key), self.stage.now, kind, route="hook", **fields)]
        )

    def show(self, text: str) -> None:
        self.stage.show(text)

    def is_permitted(self, step: Run, tool: str, call_id: str) -> bool:
        if not step.ask:
            return True
        fields: dict[str, Any] = {"tool": tool, "call_id": call_id, "detail": step.command}
        self.stage.wait(0.1)
        asked_at = self.stage.now
        self._send_as_hook("permission_request", call_id, status="pending", **fields)
        self.show("\x1b[1;33mAllow this command?\x1b[0m [y/n] ")
        choice = self.stage.wait_for_answer(f"$ {step.command}\nAllow this command?", ("Yes", "No"), step.ask.seconds)
        approved = step.ask.approved if choice is None else choice == 0
        if approved != step.ask.approved:
            self._diversion = f"I ran `{step.command}`." if approved else f"I did not run `{step.command}`."
        self.show("y\n" if approved else "\x1b[31mn\x1b[0m\n")
        waited = self.stage.now - asked_at
        self._send_as_hook(
            "permission_decision", call_id, status="ok" if approved else "denied", duration_s=waited, **fields
        )
        return approved

    def choose(self, step: Question) -> str:
        options = "".join(f"  {number}. {label}\n" for number, label in enumerate(step.options, 1))
        self.show(f"\n\x1b[1;33m{step.text}\x1b[0m\n{options}")
        chosen = step.options[self.stage.wait_for_answer(step.text, step.options, step.seconds) or 0]
        self.show(f"\x1b[1;36m>\x1b[0m {chosen}\n")
        return chosen

    def execute(self, step: Run | Edit) -> None:
        if isinstance(step, Run):
            self._spin("Running", step.seconds)
            self.show(f"\x1b[{31 if step.exit_code else 2}m{step.output}\x1b[0m\n")
        else:
            added = "".join(f"+ {line}\n" for line in step.new.splitlines())
            self.show(f"\x1b[31m- {step.old}\n\x1b[32m{added}\x1b[0m")
        self.stage.wait(_FINISHING_S)

    def take_thought(self) -> str:
        thought, self._thought = self._thought, ""
        return thought

    def tokens(self) -> tuple[int, int, int]:
        """Return a response's new, cached and output tokens."""
        new, cached = random.randint(400, 3000) + self._unread, self._context
        self._context, self._unread = cached + new, 0
        if self.story.place and self._context > _FULLEST_CONTEXT:  # Such a story goes on for hours.
            self._context = COMPACTED_TOKENS
        return new, cached, random.randint(60, 700)

    def write(self, **record: Any) -> None:
        with self.log.open("a", encoding="utf-8") as file:
            print(json.dumps({"timestamp": iso(self.stage.now), **record}), file=file)


def _as_reply(text: str) -> str:
    styled = _EMPHASIS.sub("\x1b[36m\\2\x1b[0m", text)
    return f"\n● {styled}\n" if text else "\n"
