"""The messages of the control channel, and what a device signs. docs/api.md describes them, and is the contract."""

import hashlib
from dataclasses import dataclass
from typing import Literal

import msgspec

from agenttrail.errors import AgenttrailError

BRIDGE_PATH = "/v1/control"
LIFE_S = 5  # An action that has not been written this long after its click has failed.
MAX_MESSAGE_BYTES = 2**17
_SIGNED_PREFIX = b"agenttrail control 1\n"

ActionKind = Literal["answer", "reply", "interrupt"]


@dataclass(frozen=True)
class OfferedQuestion:
    text: str
    options: list[str]
    is_masked: bool
    is_cut: bool
    is_password: bool


@dataclass(frozen=True)
class Offer:
    """What a run takes from a paired device at this moment, by its bridge's own screen."""

    run: str
    session: str  # The key of the session that the bridge has linked.
    showing: str  # It names this very showing, and is used up by a write. It is empty if there is no action.
    action: ActionKind | None
    why_not: str | None
    question: OfferedQuestion | None
    multiline: bool
    reply_bytes: int


@dataclass(frozen=True)
class SignedAction:
    """`message` is an action as JSON, and `signature` is the device's."""

    device: str
    message: str
    signature: str

    def signed_bytes(self) -> bytes:
        return _SIGNED_PREFIX + self.message.encode(errors="surrogatepass")


@dataclass(frozen=True)
class Outcome:
    """`refused` wrote nothing, `partial` withheld the Enter, and with `unknown` the bridge did not report."""

    outcome: Literal["written", "refused", "partial", "unknown"]
    reason: str | None


class Action(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """What a device signs. It holds no keys: the bridge works those out."""

    run: str
    showing: str
    action: ActionKind
    ticket: str
    within_ms: float  # How much of `LIFE_S` was left when the ticket had come.
    question: str | None = None  # The digest of the text that the person saw.
    option: int | None = None
    label: str | None = None
    text: str | None = None


def read_action(signed: SignedAction) -> Action:
    try:
        return msgspec.json.decode(signed.message, type=Action)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise AgenttrailError(f"The signed message is not an action: {error}.") from None


def question_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


# From a bridge to the collector.


class Hello(msgspec.Struct, tag="hello"):
    run: str
    secret: str


class Offered(msgspec.Struct, tag="offered"):
    offer: Offer


class TicketGiven(msgspec.Struct, tag="ticket"):
    request: int
    ticket: str


class Reported(msgspec.Struct, tag="reported"):
    request: int
    outcome: Outcome


# From the collector to a bridge.


class TicketWanted(msgspec.Struct, tag="ticket_wanted"):
    request: int


class Relayed(msgspec.Struct, tag="relayed"):
    request: int
    signed: SignedAction
