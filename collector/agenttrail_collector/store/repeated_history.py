"""Decide which session shows each event that several logs repeat. docs/api.md has the rules.

A decision is made from the stored and the withdrawn events alone, so it does not depend on their order of arrival. It
is made again whenever something that it rests on changes. A session that shares nothing costs one look-up an event.
"""

import json
import sqlite3
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from agenttrail.events import Tokens
from agenttrail_collector.database.session_codec import unpack_session

# A session that retention has retired has no root, and claims nothing.
_IN_USE = "EXISTS (SELECT 1 FROM sessions WHERE sessions.number = session AND root_key != '')"
_IS_SHARED = """fact NOT NULL AND (
    EXISTS (SELECT 1 FROM events AS other WHERE other.fact = events.fact AND other.number != events.number)
    OR EXISTS (SELECT 1 FROM withdrawn WHERE withdrawn.fact = events.fact))"""
_CLAIM = "session, id, fact, kind, ts, seq, tokens, json_extract(data, '$.copied')"
_SHARED_FACTS = f"""SELECT fact FROM events WHERE session = ?1 AND {_IS_SHARED}
    UNION SELECT fact FROM withdrawn WHERE session = ?1 AND fact NOT NULL"""
_CLAIMS = f"""WITH shared AS (SELECT value FROM json_each(?))
    SELECT {_CLAIM}, 1 FROM events WHERE fact IN shared AND {_IN_USE}
    UNION ALL SELECT {_CLAIM}, 0 FROM withdrawn WHERE fact IN shared AND {_IN_USE}"""
_FIRST_IN = "SELECT (SELECT ts FROM {} WHERE session = ?1 AND ts > ?2 AND +fact NOT NULL ORDER BY ts LIMIT 1) AS ts"
_FIRST_AFTER = f"SELECT min(ts) FROM ({_FIRST_IN.format('events')} UNION ALL {_FIRST_IN.format('withdrawn')})"


class Claim(NamedTuple):
    """One session's report of a fact. Its time is in microseconds, as are all others here."""

    session: int
    id: str
    fact: int
    kind: str
    ts: int
    seq: int
    tokens: str | None
    is_marked: bool  # Its log shows that it is a copy.
    is_shown: bool


class _Standing(NamedTuple):
    """What a session's log says about who made the events that it shares. Of two, the lower makes the better claim."""

    begins: int = 0  # Its first event.
    marked_until: int = 0  # Its last marked copy. All before that is copied too.
    own_from: int = 0  # Its first event after those that it shares, or 0 if it has none.
    shared_until: int = 0


class _Holder(NamedTuple):
    is_subagent: bool
    key: str


class _Contest(NamedTuple):
    """A claim that could win an event which another session has too."""

    claim: Claim
    sessions: frozenset[int]  # All that have the event.
    is_rivalled: bool  # Another session could win it too.


@dataclass
class Verdict:
    to_withdraw: list[Claim] = field(default_factory=list)
    to_show: dict[Claim, Claim] = field(default_factory=dict)  # Each with a claim that is shown, and so has the body.
    sessions: set[int] = field(default_factory=set)  # Those whose start or origin may have changed.

    def award(self, winner: Claim, group: Sequence[Claim], shown: Claim) -> None:
        losers = [claim for claim in group if claim.is_shown and claim != winner]
        self.to_withdraw += losers
        if not winner.is_shown:
            self.to_show[winner] = next(iter(losers), shown)
            self.sessions.update(claim.session for claim in group)
        self.sessions.update(claim.session for claim in (group if losers else ()))


def _groups(claims: Sequence[Claim], links: Callable[[Claim], Iterable[Hashable]]) -> list[list[Claim]]:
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


def _used(claim: Claim) -> Tokens:
    return Tokens(*map(int, (claim.tokens or "").split()))


def _response_links(claim: Claim) -> Iterable[Hashable]:
    """A relay can give one id to unrelated responses, but they differ in both of these. A copy may lack some output."""
    return ("ts", claim.ts), ("input", _used(claim)._replace(output=0))


def _responses(claims: Sequence[Claim]) -> list[list[Claim]]:
    """Split the claims to one fact into responses.

    A claim with no output holds an estimate, or counts that were cleared. It joins one that has the count, and
    cleared counts mark a copy.
    """
    counted = [claim for claim in claims if _used(claim).output]
    if len(counted) in (0, len(claims)):
        return _groups(claims, _response_links)
    groups = sorted(_groups(counted, _response_links), key=lambda group: min(claim.ts for claim in group))
    for claim in claims:
        if not _used(claim).output:
            group = next((group for group in groups if any(claim.ts == other.ts for other in group)), groups[0])
            group.append(claim if any(_used(claim)) else claim._replace(is_marked=True))
    return groups


class _Judge:
    """The table `kin` has a row for each session that shares an event. Those that share responses have one lineage."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._claims: dict[int, list[Claim]] = {}  # By fact.
        self._loaded: set[int] = set()  # The sessions whose shared facts are all among those.
        self._holder = cache(self._read_holder)
        self._lineage = cache(self._read_lineage)
        self._standing = cache(self._read_standing)
        self._events_of = cache(self._split)
        self._contests = cache(self._find_contests)

    def _read_holder(self, session: int) -> _Holder:
        key, description = self._db.execute("SELECT key, about FROM sessions WHERE number = ?", (session,)).fetchone()
        return _Holder(unpack_session(description).relation == "subagent", key)

    def _read_lineage(self, session: int) -> int:
        row = self._db.execute("SELECT lineage FROM kin WHERE session = ?", (session,)).fetchone()
        return int(row[0]) if row else -session

    def _read_standing(self, session: int) -> _Standing:
        select = f"SELECT {', '.join(_Standing._fields)} FROM kin WHERE session = ?"
        return _Standing(*self._db.execute(select, (session,)).fetchone() or ())

    def _measured(self, session: int, shared_until: int, marked_until: int) -> _Standing:
        begins, own_from = (self._db.execute(_FIRST_AFTER, (session, ts)).fetchone()[0] for ts in (0, shared_until))
        return _Standing(begins or 0, marked_until, own_from or 0, shared_until)

    def has_changed(self, session: int) -> bool:
        standing = self._standing(session)
        return bool(standing.shared_until) and standing != self._measured(
            session, standing.shared_until, standing.marked_until
        )

    def _load(self, sessions: Collection[int]) -> None:
        """Read the claims to all the facts that the sessions share, and join their lineages to those of their kin.

        Many sessions can share one history, so each fact is read once for all of them.
        """
        self._loaded.update(sessions)
        facts = {fact for session in sessions for (fact,) in self._db.execute(_SHARED_FACTS, (session,))}
        if not (unread := facts - self._claims.keys()):
            return
        found: dict[int, list[Claim]] = {}
        for claim in map(Claim._make, self._db.execute(_CLAIMS, (json.dumps([*unread]),))):
            found.setdefault(claim.fact, []).append(claim)
        self._claims |= found
        families = {
            frozenset(claim.session for claim in group)
            for claims in found.values()
            if claims[0].kind == "usage"
            for group in _responses(claims)
        }
        for family in families:
            self._enrol(family)
            lineages = set(map(self._read_lineage, family))
            update = "UPDATE kin SET lineage = ? WHERE lineage IN (SELECT value FROM json_each(?))"
            self._db.execute(update, (min(lineages), json.dumps([*lineages - {min(lineages)}])))
        self._lineage.cache_clear()
        self._events_of.cache_clear()
        self._contests.cache_clear()

    def _enrol(self, sessions: Iterable[int]) -> None:
        # A session's number can be used again after it has expired, so a lineage has a number of its own.
        insert = "INSERT OR IGNORE INTO kin (session, lineage) SELECT ?, coalesce(max(lineage), 0) + 1 FROM kin"
        self._db.executemany(insert, ((session,) for session in sessions))

    def _split(self, fact: int) -> list[list[Claim]]:
        claims = self._claims[fact]
        if claims[0].kind == "usage":
            return _responses(claims)
        groups = _groups(claims, lambda claim: (("id", claim.id), ("lineage", self._lineage(claim.session))))
        # A marked copy needs no other proof: it may have a new id, and its log may repeat no response.
        strays = [claim for group in groups if all(claim.is_marked for claim in group) for claim in group]
        others = [group for group in groups if not all(claim.is_marked for claim in group)]
        if not strays:
            return groups
        others.sort(key=lambda group: min(self._holder(claim.session).key for claim in group))
        return [[*strays, *others[0]], *others[1:]] if others else [strays]

    def _contenders(self, group: Sequence[Claim]) -> Sequence[Claim]:
        return [claim for claim in group if not self._holder(claim.session).is_subagent] or group

    def _find_contests(self) -> dict[int, list[_Contest]]:
        """Return them by the session that makes the claim."""
        contests: dict[int, list[_Contest]] = {}
        for group in (group for fact in self._claims for group in self._events_of(fact)):
            if len(sessions := frozenset(claim.session for claim in group)) > 1:
                contenders = self._contenders(group)
                is_rivalled = len({claim.session for claim in contenders}) > 1
                for claim in contenders:
                    contests.setdefault(claim.session, []).append(_Contest(claim, sessions, is_rivalled))
        return contests

    def _update_standing(self, session: int) -> None:
        """Only what it shares with another contender counts, so a new helper changes nothing for its parent."""
        ours = [contest.claim for contest in self._contests().get(session, ()) if contest.is_rivalled]
        marked_until = max((claim.ts for claim in ours if claim.is_marked), default=0)
        standing = self._measured(session, max(claim.ts for claim in ours), marked_until) if ours else _Standing()
        self._enrol([session] if ours else [])
        assignments = ", ".join(f"{name} = ?" for name in _Standing._fields)
        self._db.execute(f"UPDATE kin SET {assignments} WHERE session = ?", (*standing, session))

    def _rank(self, claim: Claim) -> tuple[bool, _Standing, str, int, str]:
        standing = self._standing(claim.session)
        return claim.ts <= standing.marked_until, standing, self._holder(claim.session).key, claim.seq, claim.id

    def decide(self, sessions: Collection[int]) -> Verdict:
        self._load(sessions)
        sharers = {contest.sessions for session in sessions for contest in self._contests().get(session, ())}
        self._load({rival for each in sharers for rival in each}.difference(sessions))
        for session in sorted(self._loaded):
            self._update_standing(session)
        self._standing.cache_clear()
        verdict = Verdict(sessions=set(self._loaded))
        for fact, claims in self._claims.items():
            # With none shown, the origin has expired, and its history has gone with it.
            if shown := next((claim for claim in claims if claim.is_shown), None):
                for group in self._events_of(fact):
                    verdict.award(min(self._contenders(group), key=self._rank), group, shown)
        self._enrol(claim.session for claim in verdict.to_withdraw)
        return verdict


def decide(db: sqlite3.Connection, after_number: int) -> Verdict:
    """Return what must change, given that the events after that number are new."""
    arrivals = "SELECT DISTINCT session FROM events NOT INDEXED WHERE number > ? AND"
    sharing = {session for (session,) in db.execute(f"{arrivals} {_IS_SHARED}", (after_number,))}
    kin = {session for (session,) in db.execute(f"{arrivals} session IN (SELECT session FROM kin)", (after_number,))}
    if not (sharing or kin):
        return Verdict()
    judge = _Judge(db)
    verdict = judge.decide(sharing | set(filter(judge.has_changed, kin - sharing)))
    verdict.sessions |= kin
    return verdict
