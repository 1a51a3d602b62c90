"""A session's description as the JSON in the `about` columns, and back."""

from dataclasses import asdict
from functools import lru_cache

import msgspec

from agenttrail.events import Relation, Session


class _StoredDescription(msgspec.Struct):
    """Repeats the fields of `Session`, so that renaming one there cannot change the stored names."""

    harness: str
    id: str
    scope: str = ""
    agent: str | None = None
    ticket: str | None = None
    project: str | None = None
    host: str | None = None
    relation: Relation | None = None
    parent_id: str | None = None
    root_id: str | None = None
    spawn_call_id: str | None = None
    family_scope: str | None = None
    repository: str | None = None
    branch: str | None = None
    checkout: str | None = None


def pack_session(session: Session) -> str:
    return msgspec.json.encode(_StoredDescription(**asdict(session))).decode()


@lru_cache(maxsize=500)
def unpack_session(stored: str) -> Session:
    return Session(**msgspec.structs.asdict(msgspec.json.decode(stored, type=_StoredDescription)))
