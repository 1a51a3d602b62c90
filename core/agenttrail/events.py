"""`TimelineEvent`, the one shape that every harness's records are turned into.

docs/api.md is the public description; a change here is a change to that contract.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache
from operator import attrgetter
from pathlib import PurePosixPath
from typing import Literal, NamedTuple, get_args

from agenttrail.event_data import KEYS, EventData, read_data
from agenttrail.ids import digest

Kind = Literal[
    "prompt",
    "message",
    "thought",
    "tool_call",
    "tool_result",
    "permission_request",
    "permission_decision",
    "session_start",
    "session_end",
    "turn_end",
    "error",
    "compaction",
    "state",
    "usage",
    "plan",
    "command",
    "config",
    "diff",
]
Status = Literal["ok", "error", "pending", "denied", "cancelled"]
Relation = Literal["subagent", "fork"]
# How an event reached us, most trusted first. A record is another tool's summary of a session.
Route = Literal["log", "acp", "otlp", "hook", "terminal", "process", "record"]

LANES: dict[str, tuple[Kind, ...]] = {
    "conversation": ("prompt", "message", "thought"),
    "tools": ("tool_call", "tool_result"),
    "permissions": ("permission_request", "permission_decision"),
    "lifecycle": ("session_start", "session_end", "turn_end", "error", "compaction", "state"),
    "metadata": ("usage", "plan", "command", "config", "diff"),
}
LANE_OF: dict[str, str] = {kind: lane for lane, kinds in LANES.items() for kind in kinds}
RANK: dict[str, int] = {route: rank for rank, route in enumerate(get_args(Route))}
FAILURES: tuple[Status, ...] = ("error", "denied", "cancelled")
PLACE_FIELDS = ("repository", "branch", "checkout")  # Those of a `Session` that change as it goes on.
TEXT_NOT_SENT = "(text not sent)"  # The detail of an event whose text was withheld. Any other report fills it.


class Tokens(NamedTuple):
    """What one model response used. `input` leaves out both cache counts; `output` includes reasoning."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # The part of `cache_write` kept for an hour, which costs more.


@dataclass(frozen=True)
class Session:
    """What an event says about its session. None means that this event does not know."""

    harness: str
    id: str
    scope: str = ""  # Tells apart ids that are unique on one machine only.
    agent: str | None = None
    ticket: str | None = None
    project: str | None = None
    host: str | None = None
    relation: Relation | None = None
    parent_id: str | None = None
    root_id: str | None = None  # Set for subagents only: a fork is its own root.
    spawn_call_id: str | None = None
    family_scope: str | None = None  # The root's id, if a subagent's id is unique only below that root.
    repository: str | None = None  # See repositories/names.py.
    branch: str | None = None
    checkout: str | None = None  # The root folder of its worktree or clone, on its host.

    def __hash__(self) -> int:
        return hash(self.id)  # Every event's session is hashed, and one field is much quicker than all.

    @cached_property
    def key(self) -> str:
        return self.key_of(self.id)

    @cached_property
    def root_key(self) -> str:
        return self.key_of(self.root_id or self.id)

    def key_of(self, session_id: str) -> str:
        """Return the key of this session or of a relative."""
        if self.family_scope and session_id != self.family_scope:
            return digest(self.harness, self.scope, self.family_scope, session_id)
        return digest(self.harness, self.scope, session_id)

    @property
    def identity(self) -> "Session":
        """The same session, with only the fields that make its key."""
        return Session(self.harness, self.id, self.scope, family_scope=self.family_scope)


@lru_cache(maxsize=500)
def agent_name(given: str | None, project: str | None, harness: str) -> str:
    return given or PurePosixPath(project or "").name or harness


@dataclass(slots=True)
class TimelineEvent:
    session: Session
    id: str  # Unique within the session.
    ts: float  # With a duration, when the thing ended.
    kind: Kind
    status: Status = "ok"
    route: Route = "log"
    seq: int = 0  # Orders events that have the same time.
    tool: str | None = None
    duration_s: float | None = None
    detail: str = ""
    body: str | None = None
    turn_id: str | None = None
    call_id: str | None = None
    model: str | None = None
    tokens: Tokens | None = None
    cost_usd: float | None = None  # As the harness reported it.
    data: Mapping[str, object] = field(default_factory=dict)  # Write an `EventData`, and read `typed_data`.
    fact: int | None = None  # The same in every log that repeats this event, as a fork's does.
    alias: int | None = None  # Another name for the fact, for copies that would give another. It is not stored.
    edition: int | None = None  # The version of the parser, if its log keeps all that was ever written to it.

    @property
    def typed_data(self) -> EventData:
        """The declared keys of `data`, with None for one that is absent or has the wrong type."""
        return read_data(self.data)

    @property
    def is_copy(self) -> bool:
        """Whether a better route may report the same fact under another id."""
        return "match" in self.data and self.typed_data["match"] is not None

    @property
    def harness(self) -> str:
        return self.session.harness

    @property
    def session_id(self) -> str:
        return self.session.id

    @property
    def agent(self) -> str:
        return agent_name(self.session.agent, self.session.project, self.session.harness)


_values = attrgetter(*(each.name for each in fields(TimelineEvent)))
_ABSENCE_MATTERS = frozenset(name for name, key in KEYS.items() if key.absence_matters)


def _precedence(event: TimelineEvent) -> tuple[int, float]:
    """Telemetry and hooks come in no fixed order, so their times decide: a start is the first, an end the last."""
    if event.kind == "diff" and event.typed_data["partial"]:  # Any route that saw the whole edit knows better.
        return len(RANK) + RANK[event.route], -(event.edition or 0)
    if event.route not in ("otlp", "hook"):
        return RANK[event.route], -(event.edition or 0)
    return RANK[event.route], event.ts if event.kind in ("session_start", "tool_call") else -event.ts


def _merged_data(winner: TimelineEvent, other: TimelineEvent) -> Mapping[str, object]:
    # A report that has no data at all says nothing against an earlier report by the same route.
    takes_all = winner.route == other.route and not winner.data
    merged = {key: value for key, value in other.data.items() if takes_all or key not in _ABSENCE_MATTERS}
    merged.update(winner.data)
    ours, theirs = winner.typed_data["copies"], other.typed_data["copies"]
    if ours is not None and theirs is not None:
        merged.update(EventData(copies=theirs | ours))
    return merged


def _merged_tokens(winner: TimelineEvent, other: TimelineEvent) -> Tokens | None:
    ours, theirs = winner.tokens, other.tokens
    if not (ours and theirs):
        return ours or theirs
    if winner.route != other.route:
        return ours._replace(output=max(ours.output, theirs.output)) if winner.kind == "usage" else ours
    if winner.edition is None:
        return Tokens(*map(max, ours, theirs))
    if winner.edition != other.edition and other.cost_usd in (None, winner.cost_usd):  # No telemetry raised it.
        return ours
    # A response's last line has its final count, and an earlier one may have an estimate. Some have no input at all.
    earlier, later = (ours, theirs) if winner.ts < other.ts else (theirs, ours)
    output, later_input = max(ours.output, theirs.output), later._replace(output=0)
    if not any(later_input):
        return earlier._replace(output=output)
    was_estimated = later_input != earlier._replace(output=0) and winner.cost_usd is None and other.cost_usd is None
    return later if was_estimated and later.output else later._replace(output=output)


def merge(stored: TimelineEvent, arrived: TimelineEvent) -> TimelineEvent:
    """Join two reports of one event.

    The better route wins each field, then the newer edition, and then the later report. The other report fills in what
    the winner lacks. Output tokens only rise, because a log counts only the first few of a response that was cut off,
    unless the earlier counts were an estimate.
    """
    winner, other = (arrived, stored) if _precedence(arrived) <= _precedence(stored) else (stored, arrived)
    pairs = zip(_values(winner), _values(other), strict=True)
    merged = TimelineEvent(*[spare if own is None or own == "" else own for own, spare in pairs])
    if merged.detail == TEXT_NOT_SENT and other.detail:
        merged.detail = other.detail
    if other.data:
        merged.data = _merged_data(winner, other)
    merged.tokens = _merged_tokens(winner, other)
    return merged
