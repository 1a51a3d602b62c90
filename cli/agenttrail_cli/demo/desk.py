"""What a simulated agent takes from a paired device. The real channel has verified an action before it gets here."""

import threading
from typing import NamedTuple
from uuid import uuid4

from agenttrail.control.messages import Action, ActionKind, Offer, OfferedQuestion, Outcome
from agenttrail.errors import AgenttrailError
from agenttrail_pty.control import replies
from agenttrail_pty.control.records import record_of
from agenttrail_pty.spool.notes import ActionRecord


class Taken(NamedTuple):
    record: ActionRecord
    option: int | None


class SimulatedDesk:
    def __init__(self, run: str, session_key: str) -> None:
        self._run, self._session_key, self._lock = run, session_key, threading.Lock()
        self._taken: Taken | None = None
        self._offer = self._new_offer(None, None)
        self.has_taken = threading.Event()

    def _new_offer(self, action: ActionKind | None, question: OfferedQuestion | None) -> Offer:
        showing, most_bytes = uuid4().hex if action else "", replies.most_bytes(pastes=True)
        return Offer(self._run, self._session_key, showing, action, None, question, True, most_bytes)

    def show(self, action: ActionKind | None, question: OfferedQuestion | None = None) -> Taken | None:
        """Begin another showing, and return what a device did to the one before."""
        with self._lock:
            taken, self._taken, self._offer = self._taken, None, self._new_offer(action, question)
            self.has_taken.clear()
            return taken

    def offer(self) -> Offer:
        return self._offer

    def perform(self, action: Action, device: str, deadline: float) -> Outcome:
        """It waits for nothing, so it is within the deadline that the channel has just checked."""
        with self._lock:
            if (action.showing, action.action) != (self._offer.showing, self._offer.action):
                return Outcome("refused", "The agent has gone on, so nothing was written.")
            try:
                record = record_of(action, device, self._offer.question, pastes=True)
            except AgenttrailError as error:
                return Outcome("refused", str(error))
            self._taken, self._offer = Taken(record, action.option), self._new_offer(None, None)
            self.has_taken.set()
            return Outcome("written", None)
