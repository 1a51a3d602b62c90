"""What the parser of a transcript remembers between records."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypedDict

from agenttrail_shippers.harnesses.claude_code.copies import CopySigns
from agenttrail_shippers.parser import State
from agenttrail_shippers.reused_ids import ReusedIds
from agenttrail_shippers.values import Record


class Call(TypedDict, total=False):
    """A call that has no result yet."""

    tool: str
    fact: int  # What names it in any log.
    ts: float  # When the model asked for it.
    turn: str | None
    started: float | None  # When it began to run, after any wait for permission.
    input: Record  # Kept only for the tools that change the plan or a file.
    brief: str  # A digest of the prompt for a subagent, until a subagent in this file is found to have it.
    description: str  # That subagent's.
    child: str  # Its id.


class Task(NamedTuple):
    subject: str
    status: str


class Response(TypedDict, total=False):
    id: str  # Its own in this session.
    logged_id: str
    message_id: str
    fact: int  # What names it in any log.
    turn: str | None
    input: int  # All the input tokens on its latest line.
    stop_reason: str  # On that line.
    has_results: bool  # A call's result or another input has followed that line.
    requested_at: float | None
    model: str
    ts: float
    usage: Record  # From its latest line. Kept only once it has called for a web search.
    searches: int  # How many its calls have run.
    first_ts: float  # Of its first line.
    output: int  # On its latest line.
    counted_at: float  # The time of the first line that had that count.


class Command(TypedDict):
    """A slash command or a shell escape whose output may follow."""

    key: str
    ts: float
    line: str


class Compaction(TypedDict):
    """The fields of a compaction's event. Its summary comes in a later record."""

    key: str
    ts: float
    detail: str
    duration_s: float | None
    data: Any  # An `EventData`, with whatever values the log held.


@dataclass
class TranscriptState(State):
    signs: CopySigns = field(default_factory=CopySigns)
    held: list[Record] = field(default_factory=list)  # The commands before the first prompt, which make no session.
    opened_at: float = 0  # When an editor's context or a subagent came before the session's first work.
    first_line: Record | None = None
    calls: dict[str, Call] = field(default_factory=dict)
    tasks: dict[str, Task] = field(default_factory=dict)
    requested_at: float | None = None
    request: str | None = None  # A digest of the latest request, until it has an answer or an error.
    attempt: int = 0  # How often that request has been made.
    response: Response = field(default_factory=Response)
    response_ids: ReusedIds = field(default_factory=ReusedIds)
    command: Command | None = None
    compaction: Compaction | None = None
    title: str = ""
    named: bool = False  # A person chose the title.
    inline: dict[str, "TranscriptState"] = field(default_factory=dict)  # The open subagents that this file holds.
    last_record: str = ""  # The `uuid` of the latest record that has one.
