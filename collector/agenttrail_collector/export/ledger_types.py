"""The values that a ledger stores. Their stored names are a format, and do not follow the Python names."""

import operator
from typing import Self

import msgspec
from msgspec import UNSET, UnsetType, field

from agenttrail.events import Tokens
from agenttrail_collector.sessions.state import State


class Facts(msgspec.Struct, kw_only=True, omit_defaults=True, frozen=True):
    """What holds for the exporter as a whole. Each field that is set is a row of the table `facts`."""

    store_id: str | None = field(name="store", default=None)  # Of the store that the cursors refer to.
    retention_s: float = 0  # That store's, when it was last read.
    caught_up_at: float = 0  # When there was last nothing to send.
    collector_identity: str | None = field(name="collector", default=None)  # Set if the endpoint is one of ours.
    has_accepted: int = field(name="accepted", default=0)  # 1 once the endpoint has accepted a record.


class SessionProgress(msgspec.Struct, kw_only=True, omit_defaults=True):
    """How far the export of one session as a whole has come. It is the JSON in the column `visits.memory`."""

    # The time and the model under which corrections to the session's sums are sent.
    spending_ts: float | None = field(name="recorded_at", default=None)
    spending_model: str | UnsetType | None = field(name="model", default=UNSET)
    # The spending of the withdrawn responses up to this number has been taken back.
    withdrawn_through: int = field(name="withdrawn", default=0)
    # Loki has the session's states between these two times.
    states_from: float | None = field(name="first", default=None)
    states_until: float | None = field(name="last", default=None)
    last_state: State | None = field(name="state", default=None)
    # A digest of the session's latest text in Grafana's menu, and the time by which that text is sorted there.
    menu_digest: str | None = field(name="menu", default=None)
    menu_ms: int = field(name="menu_ms", default=0)
    # Every span that began before this microsecond has been closed.
    closed_before_us: int | None = field(name="settled", default=None)
    has_session_span: bool | None = field(name="anchored", default=None)
    # A digest of the session's own fields, as they were last sent to another collector.
    session_digest: str | None = field(name="about", default=None)


class Spending(msgspec.Struct, frozen=True):
    """What a response or a session has used. The column `sent.spent` holds its numbers, with spaces between."""

    tokens: Tokens = Tokens()
    price: int = 0  # In billionths of a dollar.

    def __bool__(self) -> bool:
        return any(self.tokens) or bool(self.price)

    def __add__(self, other: "Spending") -> "Spending":
        return Spending(Tokens(*map(operator.add, self.tokens, other.tokens)), self.price + other.price)

    def __sub__(self, other: "Spending") -> "Spending":
        return Spending(Tokens(*map(operator.sub, self.tokens, other.tokens)), self.price - other.price)

    def encode(self) -> str:
        return " ".join(map(str, (*self.tokens, self.price)))

    @classmethod
    def decode(cls, text: str) -> Self:
        *tokens, price = map(int, text.split())
        return cls(Tokens(*tokens), price)
