"""Sessions' claims to a fact, and which of them are reports of one event."""

import json
import sqlite3
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from agenttrail.events import Tokens

_CLAIM = "session, id, fact, kind, ts, seq, tokens, json_extract(data, '$.copied')"
# A session that retention has retired has no root, and claims nothing.
_WANTED = """fact IN (SELECT value FROM json_each(?1))
    AND session NOT IN (SELECT number FROM sessions WHERE root_key = '')"""
_CLAIMS = f"SELECT {_CLAIM}, 1 FROM events WHERE {_WANTED} UNION ALL SELECT {_CLAIM}, 0 FROM withdrawn WHERE {_WANTED}"


class Claim(NamedTuple):
    """One session's report of a fact. Its time is in microseconds."""

    session: int
    id: str
    fact: int
    kind: str
    ts: int
    seq: int
    tokens: str | None
    is_marked: bool  # Its log shows that it is a copy.
    is_shown: bool


def claims_to(db: sqlite3.Connection, facts: Collection[int]) -> dict[int, list[Claim]]:
    found: dict[int, list[Claim]] = {}
    for claim in map(Claim._make, db.execute(_CLAIMS, (json.dumps([*facts]),))):
        found.setdefault(claim.fact, []).append(claim)
    return found


def grouped(claims: Sequence[Claim], links: Callable[[Claim], Iterable[Hashable]]) -> list[list[Claim]]:
    """Split the claims to one fact into those that are one event: two are, if they have a link in common."""
    joined: dict[Hashable, Hashable] = {}

    def root(node: Hashable) -> Hashable:
        while (parent := joined.get(node, node)) != node:
            node = parent
        return node

    for index, claim in enumerate(claims):
        for link in links(claim):
            joined[root(link)] = root(index)
    groups: dict[Hashable, list[Claim]] = {}
    for index, claim in enumerate(claims):
        groups.setdefault(root(index), []).append(claim)
    return list(groups.values())


@lru_cache(maxsize=64)
def _used(tokens: str | None) -> Tokens:
    return Tokens(*map(int, (tokens or "").split()))


def _response_links(claim: Claim) -> Iterable[Hashable]:
    """A relay can give one id to unrelated responses, but they differ in both of these. A copy may lack some output."""
    return ("ts", claim.ts), ("input", _used(claim.tokens)._replace(output=0))


def responses(claims: Sequence[Claim]) -> list[list[Claim]]:
    """Split the claims to one fact into responses.

    A claim with no output holds an estimate, or counts that were cleared. It joins one that has the count, and
    cleared counts mark a copy.
    """
    if len({claim.tokens for claim in claims}) == 1:
        return [list(claims)]
    counted = [claim for claim in claims if _used(claim.tokens).output]
    if len(counted) in (0, len(claims)):
        return grouped(claims, _response_links)
    groups = sorted(grouped(counted, _response_links), key=lambda group: min(claim.ts for claim in group))
    for claim in claims:
        if not _used(claim.tokens).output:
            group = next((group for group in groups if any(claim.ts == other.ts for other in group)), groups[0])
            group.append(claim if any(_used(claim.tokens)) else claim._replace(is_marked=True))
    return groups
