"""Many agents on a running collector, whose states a test changes."""

import time

from agenttrail.events import Session
from support.harnesses.logs import START, event
from support.state_events import request
from support.world import eventually

QUESTION = "Shall I open a pull request?"


class Fleet:
    def __init__(self, world, store, server):
        self._world, self.store, self.server, self.sessions = world, store, server, {}

    def _now(self):
        self._world.now = time.time()
        return self._world.now - START

    def start(self, *names, **labels):
        for name in names:
            self.sessions[name] = Session("test", name, **{"agent": name} | labels)
            self.store.send([event("prompt", self._now(), self.sessions[name], detail=f"Work on {name}")])
        return self

    def add(self, name, kind, **fields):
        self.store.send([event(kind, self._now(), self.sessions[name], **fields)])
        return self

    def ask(self, name, command="make deploy"):
        self.store.send([request(self._now(), command, session=self.sessions[name])])
        return self

    def fail(self, name):
        return self.add(name, "error", status="error", detail="No credit")

    def finish(self, name, reply=f"The tests pass. {QUESTION}"):
        return self.add(name, "message", body=reply).add(name, "turn_end")

    def row(self, name):
        return self.server.items("sessions", session=self.sessions[name].key)[0]

    def wait_until_read(self, name):
        eventually(lambda: not self.row(name)["unread"])

    def link(self, **query):
        return "&".join([self.server.link, *(f"{name}={value}" for name, value in query.items())])
