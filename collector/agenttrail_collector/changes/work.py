"""Add up the work of sessions, each with its subagents."""

import json
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from agenttrail.events import Session
from agenttrail_collector.changes import runs, writes
from agenttrail_collector.changes.publishing import Commit, PullRequest
from agenttrail_collector.changes.rows import ChangeTotals
from agenttrail_collector.changes.runs import Run, Tests
from agenttrail_collector.changes.writes import Place, Write
from agenttrail_collector.database.session_codec import unpack_session

_FAMILIES = """SELECT number, about FROM sessions WHERE root_key IN (SELECT value FROM json_each(?))
    AND key NOT IN (SELECT key FROM replaced)"""


class Work(NamedTuple):
    files: dict[Place, list[Write]]
    commits: list[tuple[Run, Commit]]
    pull_requests: list[tuple[Run, PullRequest]]
    tests: tuple[Run, Tests] | None

    @classmethod
    def of(cls, written: Sequence[Write], ran: Sequence[Run], sessions: Mapping[int, Session]) -> "Work":
        tests = next(((run, run.outcome.tests) for run in reversed(ran) if run.outcome.tests), None)
        return cls(writes.by_file(written, sessions), _commits(ran), _pull_requests(ran), tests)

    def totals(self) -> ChangeTotals:
        written = [write for each in self.files.values() for write in each]
        return {
            "files": len(self.files),
            "added": sum(write.added for write in written),
            "removed": sum(write.removed for write in written),
            "commits": len(self.commits),
            "pull_requests": len(self.pull_requests),
            "tests": self.tests[1].result if self.tests else None,
        }


def _commits(ran: Sequence[Run]) -> list[tuple[Run, Commit]]:
    """An amended commit takes the place of the one before it."""
    made: list[tuple[Run, Commit]] = []
    seen = set()
    for run in ran:
        for commit in run.outcome.commits:
            if commit.sha is None or commit.sha not in seen:
                seen.add(commit.sha)
                if (
                    commit.amends
                    and made
                    and (made[-1][1].branch or commit.branch) == (commit.branch or made[-1][1].branch)
                ):
                    made.pop()
                made.append((run, commit))
    return made


def _pull_requests(ran: Sequence[Run]) -> list[tuple[Run, PullRequest]]:
    made: dict[object, tuple[Run, PullRequest]] = {}
    for run in ran:
        for index, request in enumerate(run.outcome.pull_requests):
            made.setdefault(request.url or (run.order, index), (run, request))
    return [*made.values()]


def families(db: sqlite3.Connection, root_keys: Sequence[str]) -> dict[int, Session]:
    return {number: unpack_session(about) for number, about in db.execute(_FAMILIES, [json.dumps(root_keys)])}


def credited(session: Session, with_key: Callable[[str], Session | None]) -> set[str]:
    """Return the keys of the sessions whose work includes this one's."""
    keys = {session.key, session.root_key}
    while session.relation == "subagent" and (parent := with_key(session.key_of(session.parent_id or ""))):
        if parent.key in keys:
            break
        keys.add(parent.key)
        session = parent
    return keys


def of_sessions(db: sqlite3.Connection, wanted: Sequence[Session], summed: bool = False) -> dict[str, Work]:
    """Return by key the work of those that did any. For `summed`, see `writes.of_sessions`."""
    sessions = families(db, [*{each.root_key for each in wanted}])
    by_key = {each.key: each for each in sessions.values()}
    written, ran = writes.of_sessions(db, [*sessions], summed), runs.of_sessions(db, [*sessions])
    workers, keys = {write.session for write in written} | {run.session for run in ran}, {each.key for each in wanted}
    owners = {number: credited(sessions[number], by_key.get) & keys for number in workers}
    shares: dict[str, tuple[list[Write], list[Run]]] = {key: ([], []) for each in owners.values() for key in each}
    for write in written:
        for key in owners[write.session]:
            shares[key][0].append(write)
    for run in ran:
        for key in owners[run.session]:
            shares[key][1].append(run)
    return {key: work for key, share in shares.items() if any(work := Work.of(*share, sessions))}
