"""Put together the control channel of a run under `--control`. The companion runs it in a thread."""

import os
import socket
from collections.abc import Callable
from pathlib import Path

from agenttrail_pty.control.channel import Channel
from agenttrail_pty.control.desk import Identity, ScreenDesk
from agenttrail_pty.control.gate_client import GateClient
from agenttrail_pty.control.live_screen import LiveScreen, Start
from agenttrail_pty.delivery.sender import Checkpoint, Sender
from agenttrail_pty.relay.recorder import GATE_DESCRIPTOR
from agenttrail_pty.screen.questions.reading import harness_of
from agenttrail_pty.spool.notes import CHECKPOINT, read_note


def _identifier(sender: Sender) -> Callable[[], Identity]:
    by_command = harness_of(sender.spool.header.command)

    def identify() -> Identity:
        if links := sender.linker.links:
            return Identity(links[-1].session.key, links[-1].session.harness)
        return Identity(sender.own_session.key, by_command)

    return identify


def checkpoint_in(folder: Path) -> Start:
    saved = read_note(folder / CHECKPOINT, Checkpoint)
    return Start(saved.segment, saved.playback) if saved else Start(1, None)


def open_channel(sender: Sender, home: Path) -> Channel:
    folder, run = sender.spool.folder, sender.spool.header.id
    os.set_inheritable(GATE_DESCRIPTOR, False)
    gate = GateClient(socket.socket(fileno=GATE_DESCRIPTOR))
    desk = ScreenDesk(run, LiveScreen(folder, lambda: checkpoint_in(folder)), gate, _identifier(sender))
    return Channel(home, run, gate.ask("secret", None).result, desk)
