"""The rows of changes, writes and collisions that the CLI and the API give out. Null means not recorded."""

from typing_extensions import TypedDict

from agenttrail_collector.changes.testing import Result
from agenttrail_collector.changes.writes import Change


class Moment(TypedDict):
    """The event that shows something. Its session may be a subagent of the one that was asked about."""

    session_id: str
    session_key: str
    event_id: str
    ts: str


class Lines(TypedDict):
    added: int
    removed: int


class EditRow(Moment, Lines):
    tool: str | None
    change: Change
    partial: bool  # The log lacks a part of the edit, so the lines may be off.
    diff: str | None


class FileRow(Lines):
    """The lines are the sums of its edits'. The path is absolute if the file is outside the session's repository."""

    path: str
    change: Change
    renamed_from: str | None
    outside: bool
    partial: bool
    edits: list[EditRow]


class CommitRow(Moment):
    sha: str | None
    branch: str | None
    subject: str | None


class PullRequestRow(Moment):
    url: str | None
    number: int | None
    title: str | None


class TestRow(Moment):
    command: str
    result: Result
    summary: str | None


class SessionChanges(TypedDict):
    items: list[FileRow]
    next: None
    commits: list[CommitRow]
    pull_requests: list[PullRequestRow]
    test: TestRow | None


class ChangeTotals(Lines):
    """What a session and its subagents changed."""

    files: int
    commits: int
    pull_requests: int
    tests: Result | None


class Author(TypedDict):
    harness: str
    agent: str
    title: str | None
    host: str | None
    branch: str | None
    checkout: str | None


class WriteRow(Moment, Lines, Author):
    path: str
    repository: str | None
    root_key: str
    tool: str | None
    change: Change


class Collider(Lines, Author):
    """A session with its subagents, and their latest write to the file."""

    session_id: str
    key: str
    state: str
    ts: str
    event_id: str
    event_session_key: str


class CollisionRow(TypedDict):
    path: str
    repository: str | None
    since: str
    sessions: list[Collider]
