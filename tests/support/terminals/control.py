"""A run under `--control`, and a paired device that acts on it as the page does."""

import json
import os
import select
import shlex
import sys
import threading
from contextlib import suppress
from pathlib import Path

from agenttrail.control.messages import SignedAction, question_digest
from support.browser.devices import Phone
from support.terminals.terminal import RUN, Terminal
from support.world import eventually


class Asker:
    """The files of one `asker.py`, which `command` starts under the name of the agent that it imitates."""

    def __init__(self, folder):
        folder.mkdir()
        os.mkfifo(folder / "orders")
        self._orders, self._log = os.open(folder / "orders", os.O_RDWR), folder / "keys"
        self.command = folder / "claude"
        program = shlex.join([sys.executable, "-S", str(Path(__file__).with_name("asker.py")), str(folder)])
        self.command.write_text(f"#!/bin/sh\nexec {program}\n")
        self.command.chmod(0o700)
        self._log.touch()

    def order(self, **state):
        """Return once the program has read it."""
        os.write(self._orders, json.dumps(state).encode() + b"\n")
        eventually(lambda: not select.select([self._orders], [], [], 0)[0])

    def log(self):
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]

    def keys(self):
        return "".join(entry["keys"] for entry in self.log())


class ReadTerminal(Terminal):
    """A thread reads it, as a real terminal is read, so that the relay never waits to write."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.changed = threading.Condition()
        threading.Thread(target=self._keep_reading, daemon=True).start()

    def _keep_reading(self):
        with suppress(OSError):
            while self.process.poll() is None:
                select.select([self.master], [], [], 0.5)
                self.drain()

    def drain(self):
        with self.changed:
            output = super().drain()
            self.changed.notify_all()
        return output


class ControlledRun:
    def __init__(self, world, server, command=None, agent="asker", flags=("--control",), **variables):
        self.server, self.agent = server, agent
        self.asker = None if command else Asker(world.root / agent)
        arguments = [*RUN, *flags, "--agent", agent, "--", *(command or [self.asker.command])]
        self.terminal = ReadTerminal(world, arguments, **variables)
        self._id = None

    @property
    def id(self):
        self._id = self._id or eventually(lambda: self.server.items("sessions", agent=self.agent))[0]["recording_id"]
        return self._id

    def offered(self):
        runs = self.server.client.get("/api/control").raise_for_status().json()["runs"]
        return next((offer for offer in runs if offer["run"] == self.id), None)

    def offer(self, action, about=""):
        """Wait for an offer of this action, with these words in its question or its reason."""

        def found():
            offer = self.offered()
            words = offer and f"{offer['question'] and offer['question']['text']} {offer['why_not']}"
            return offer if offer and offer["action"] == action and about in words else None

        return eventually(found)

    def ask(self, command, **state):
        self.asker.order(asks=command, **state)
        return self.offer("answer", command)


class PairedDevice:
    def __init__(self, server, data_folder, name="phone"):
        self.client, self.phone = server.client, Phone(name).pair(data_folder)

    def signed(self, offer, label=None, **fields):
        """Return the body of a request. `fields` are put into the message last."""
        ticket = self.client.get(f"/api/control/{offer['run']}/ticket").raise_for_status().json()["ticket"]
        action = {name: offer[name] for name in ("run", "showing", "action")} | {"ticket": ticket, "within_ms": 5000}
        if label:
            text, options = offer["question"]["text"], offer["question"]["options"]
            action |= {"question": question_digest(text), "option": options.index(label), "label": label}
        message = json.dumps(action | fields)
        signature = self.phone.sign(SignedAction("", message, "").signed_bytes())
        return {"device": self.phone.id, "message": message, "signature": signature}

    def post(self, run, body):
        return self.client.post(f"/api/control/{run}", json=body)

    def act(self, offer, label=None, **fields):
        """Return the outcome and its reason."""
        reply = self.post(offer["run"], self.signed(offer, label, **fields)).raise_for_status().json()
        return reply["outcome"], reply["reason"]
