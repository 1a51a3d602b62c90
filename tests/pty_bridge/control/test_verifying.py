"""What a bridge refuses by itself, whatever the collector passes on."""

import json

import pytest

from agenttrail.control.messages import Outcome, SignedAction
from agenttrail.devices.registry import Devices
from agenttrail.errors import AgenttrailError
from agenttrail_pty.control import channel
from agenttrail_pty.control.replies import checked_reply
from support.browser.devices import Phone


class Desk:
    def __init__(self):
        self.performed = []

    def perform(self, action, device, deadline):
        self.performed.append((action.action, device, deadline))
        return Outcome("written", None)


@pytest.fixture
def clock(monkeypatch):
    now = [1000.0]
    monkeypatch.setattr(channel, "uptime", lambda: now[0])
    return now


def signed(phone, ticket, **fields):
    action = {"run": "run", "showing": "s", "action": "interrupt", "ticket": ticket, "within_ms": 5000}
    message = json.dumps(action | fields)
    return SignedAction(phone.id, message, phone.sign(b"agenttrail control 1\n" + message.encode()))


def test_only_a_fresh_action_that_a_trusted_device_signed_for_this_run_reaches_the_desk(tmp_path, clock):
    phone, revoked, desk = Phone().pair(tmp_path), Phone("old").pair(tmp_path), Desk()
    verifier = channel.Verifier(tmp_path, "run", desk)
    stale, clock[0] = verifier.ticket(), 1005.0
    ticket, good = verifier.ticket(), signed(phone, verifier.ticket(), within_ms=10**9)
    Devices(tmp_path).revoke("old")
    bad = [
        signed(Phone("stranger"), ticket),
        signed(revoked, ticket),
        SignedAction(phone.id, good.message, Phone().sign(good.signed_bytes())),
        SignedAction(phone.id, good.message, phone.sign(good.message.encode())),
        SignedAction(phone.id, good.message.replace("interrupt", "reply"), good.signature),
        signed(phone, ticket, run="another"),
        signed(phone, ticket, keys="\r"),
        signed(phone, ticket, within_ms=0),
        signed(phone, stale),
        signed(phone, stale, within_ms=10**9),
        signed(phone, stale.replace("1000000.", "1005000.")),
        signed(phone, "é"),
        signed(phone, channel.Verifier(tmp_path, "run", desk).ticket()),
    ]

    assert [verifier.take(each).outcome for each in bad] == ["refused"] * len(bad)
    assert [verifier.take(good).outcome for _ in range(2)] == ["written"] * 2
    assert desk.performed == [("interrupt", "phone", 1010)]


@pytest.mark.parametrize(
    ("text", "pastes"),
    [
        *((f"a{each}b", True) for each in ("\x1b[201~", "\x9b201~", "\x03", "\x00", "\x7f", "\x85", "\x0b")),
        *((f"a{each}b", False) for each in ("\n", "\r", "\u2028")),
        (" \n", True),
        ("é" * 4001, True),
        ("a" * 1001, False),
    ],
)
def test_a_reply_that_could_do_more_than_fill_the_box_is_refused(text, pastes):
    with pytest.raises(AgenttrailError):
        checked_reply(text, pastes)


def test_line_breaks_and_tabs_are_made_plain():
    assert checked_reply("\na\r\nb\rc\u2029\td é\n", True) == "a\nb\nc\n    d é"
