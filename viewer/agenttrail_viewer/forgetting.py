"""The API for forgetting a session, and the words in which a person is told what that means."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from fastapi import APIRouter
from typing_extensions import TypedDict

from agenttrail.errors import AgenttrailError
from agenttrail.events import Session
from agenttrail_collector.queries.sessions import Queries
from agenttrail_collector.sessions.summary import stored_session
from agenttrail_collector.store.forgetting import family_keys, recordings_of


class Forgetting(TypedDict):
    session_id: str
    key: str
    title: str | None
    subagents: int
    recordings: int
    bookmarks: int
    exported_to: list[str]
    consequences: list[str]  # Sentences for a person.


class Family(NamedTuple):
    root: Session
    sessions: list[Session]
    recordings: list[str]


class Forgets(Protocol):
    def plan(self, reference: str) -> Forgetting: ...

    def forget(self, reference: str) -> Forgetting: ...


def family_of(queries: Queries, reference: str) -> Family:
    root = queries.session(queries.find(reference)[0])
    if root.root_key != root.key and stored_session(queries.db, root.root_key):
        raise AgenttrailError(
            f"{root.id} is a subagent, and the session that started it holds its brief and its result. "
            f"Forget that session, {root.root_id}, instead."
        )
    keys = family_keys(queries.db, root.root_key)
    sessions = [stored.session for key in keys if (stored := stored_session(queries.db, key))]
    return Family(root, sessions, recordings_of(queries.db, keys))


def describe(queries: Queries, family: Family, exported_to: Sequence[str]) -> Forgetting:
    numbers = queries.find(family.root.key, subagents=True)
    [row] = queries.sessions(only=numbers[:1])
    consequences = ["What it spent stays in the totals. The agent's own log is not changed, and is not read again."]
    if exported_to:
        consequences.append(f"It was already exported to {' and '.join(exported_to)}, and that cannot be recalled.")
    else:
        consequences.append("None of it was exported to Loki, Tempo or another endpoint.")
    consequences.append("A file that you exported it to is not deleted.")
    if queries.db.execute("SELECT 1 FROM notices WHERE family = ?", (family.root.root_key,)).fetchone():
        consequences.append("Notices about it that were sent cannot be recalled.")
    if row["state"] not in ("ended", "failed", "lost"):
        consequences.append("If its agent goes on with it, that is not shown either.")
    return {
        "session_id": row["session_id"],
        "key": row["key"],
        "title": row["title"],
        "subagents": len(numbers) - 1,
        "recordings": len(family.recordings),
        "bookmarks": len(queries.bookmarks(numbers)),
        "exported_to": list(exported_to),
        "consequences": consequences,
    }


def forgetting_routes(forgetter: Forgets) -> APIRouter:
    router = APIRouter(prefix="/api/forget", tags=["forget"])

    @router.get("")
    def plan(session: str) -> Forgetting:
        """What forgetting a session, by id or key, would delete, and what cannot be recalled."""
        return forgetter.plan(session)

    @router.post("")
    def forget(session: str) -> Forgetting:
        """Delete a session with its subagents, recordings and bookmarks, and never store it again."""
        return forgetter.forget(session)

    return router
