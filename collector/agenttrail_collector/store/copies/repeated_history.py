"""Decide which session shows each event that several logs repeat. docs/api.md has the rules.

A decision is made from the stored and the withdrawn events alone, so it does not depend on their order of arrival. It
is made again whenever something that it rests on changes. A session that shares nothing costs one look-up an event.

A write decides on the facts that it brought. If it changes who has the better claim to others, the table `unjudged`
notes the session, and those facts are gone through in steps. Each event is shown once all the while.
"""

import json
import sqlite3
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from operator import lt
from typing import NamedTuple

from agenttrail_collector.database.session_codec import unpack_session
from agenttrail_collector.store.copies.claims import Claim, claims_to, grouped, responses

FACTS_A_STEP = 300
_END_OF_TIME = 2**62
_IS_SHARED = """fact NOT NULL AND (
    EXISTS (SELECT 1 FROM events AS other WHERE other.fact = events.fact AND other.number != events.number)
    OR EXISTS (SELECT 1 FROM withdrawn WHERE withdrawn.fact = events.fact))"""
_IN_SPAN = "session = ?1 AND ts BETWEEN ?2 AND ?3"
_SHARED_FACTS = f"""SELECT fact FROM events WHERE {_IN_SPAN} AND {_IS_SHARED}
    UNION SELECT fact FROM withdrawn WHERE {_IN_SPAN} AND +fact NOT NULL"""
_END_OF_STEP = f"""SELECT ts FROM events WHERE {_IN_SPAN} UNION ALL SELECT ts FROM withdrawn WHERE {_IN_SPAN}
    ORDER BY ts LIMIT 1 OFFSET ?4"""
_FIRST_IN = "SELECT (SELECT ts FROM {} WHERE session = ?1 AND ts > ?2 AND +fact NOT NULL ORDER BY ts LIMIT 1) AS ts"
_FIRST_AFTER = f"SELECT min(ts) FROM ({_FIRST_IN.format('events')} UNION ALL {_FIRST_IN.format('withdrawn')})"
_AMONG = "IN (SELECT value FROM json_each(?))"
_BESIDE_THE_LARGEST = f"""SELECT session FROM kin WHERE lineage IN (
    SELECT lineage FROM kin CROSS JOIN sessions ON number = session WHERE lineage {_AMONG}
    GROUP BY lineage ORDER BY total(json_extract(summary, '$.counts.logged')) DESC LIMIT -1 OFFSET 1)"""


class _Standing(NamedTuple):
    """What a session's log says about who made the events that it shares. Of two, the lower makes the better claim.

    Its times are in microseconds, as are all others here.
    """

    begins: int = 0  # Its first event.
    marked_until: int = 0  # Its last marked copy. All before that is copied too.
    own_from: int = 0  # Its first event after those that it shares, or 0 if it has none.
    shared_until: int = 0


class _Holder(NamedTuple):
    is_subagent: bool
    key: str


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


def _order(one: _Standing, other: _Standing) -> int:
    return (one > other) - (one < other)


class _Judge:
    """The table `kin` has a row for each session that shares an event. Those that share responses have one lineage."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._claims: dict[int, list[Claim]] = {}  # By fact.
        self._holder = cache(self._read_holder)
        self._lineage = cache(self._read_lineage)
        self._standing = cache(self._read_standing)
        self._events_of = cache(self._split)
        self._rivalled = cache(self._find_rivalled)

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

    def _shared_facts(self, session: int, since: int = 0, until: int = _END_OF_TIME) -> set[int]:
        return {fact for (fact,) in self._db.execute(_SHARED_FACTS, (session, since, until))}

    def _load(self, facts: set[int]) -> None:
        """Read the claims to these facts, and join the lineages of the sessions that share a response among them."""
        if not (unread := facts - self._claims.keys()):
            return
        self._claims |= (found := claims_to(self._db, unread))
        self._rivalled.cache_clear()
        families = {
            frozenset(claim.session for claim in group)
            for fact, claims in found.items()
            if claims[0].kind == "usage"
            for group in self._events_of(fact)
        }
        newcomers = {session for family in families for session in self._join(family)}
        self._load({fact for session in newcomers for fact in self._shared_facts(session)})

    def _join(self, family: Collection[int]) -> list[int]:
        """Give the sessions one lineage. Return enough of its sessions to have every fact on which that bears."""
        self._enrol(family)
        if len(lineages := set(map(self._read_lineage, family))) == 1:
            return []
        newcomers = [session for (session,) in self._db.execute(_BESIDE_THE_LARGEST, [json.dumps([*lineages])])]
        self._db.execute(f"UPDATE kin SET lineage = ? WHERE lineage {_AMONG}", (min(lineages), json.dumps([*lineages])))
        self._lineage.cache_clear()
        self._events_of.cache_clear()
        return newcomers

    def _enrol(self, sessions: Iterable[int]) -> None:
        # A session's number can be used again after it has expired, so a lineage has a number of its own.
        insert = "INSERT OR IGNORE INTO kin (session, lineage) SELECT ?, coalesce(max(lineage), 0) + 1 FROM kin"
        self._db.executemany(insert, ((session,) for session in sessions))

    def _split(self, fact: int) -> list[list[Claim]]:
        claims = self._claims[fact]
        if claims[0].kind == "usage":
            return responses(claims)
        if len({claim.id for claim in claims}) == 1 or len({self._lineage(claim.session) for claim in claims}) == 1:
            return [claims]
        groups = grouped(claims, lambda claim: (("id", claim.id), ("lineage", self._lineage(claim.session))))
        # A marked copy needs no other proof: it may have a new id, and its log may repeat no response.
        strays = [claim for group in groups if all(claim.is_marked for claim in group) for claim in group]
        others = [group for group in groups if not all(claim.is_marked for claim in group)]
        if not strays:
            return groups
        others.sort(key=lambda group: min(self._holder(claim.session).key for claim in group))
        return [[*strays, *others[0]], *others[1:]] if others else [strays]

    def _contenders(self, group: Sequence[Claim]) -> Sequence[Claim]:
        return [claim for claim in group if not self._holder(claim.session).is_subagent] or group

    def _find_rivalled(self) -> dict[int, list[Claim]]:
        """Return, by session, the claims that could win an event which another session could win too."""
        rivalled: dict[int, list[Claim]] = {}
        for group in (group for fact in self._claims for group in self._events_of(fact)):
            contenders = self._contenders(group)
            if any(claim.session != contenders[0].session for claim in contenders):
                for claim in contenders:
                    rivalled.setdefault(claim.session, []).append(claim)
        return rivalled

    def _sharers(self) -> set[int]:
        return {claim.session for claims in self._claims.values() for claim in claims}

    def _reach(self, session: int) -> tuple[int, int]:
        """Return the times of its last rivalled claim and of its last marked one, among those that were read.

        Only what it shares with another contender counts, so a new helper changes nothing for its parent.
        """
        ours = self._rivalled().get(session, ())
        return max((each.ts for each in ours), default=0), max((each.ts for each in ours if each.is_marked), default=0)

    def _load_grounds(self, sessions: set[int]) -> set[int]:
        """Read the claims on which the standings rest, of these sessions and of their rivals, and return all those.

        No claim that is left unread reaches further than a stored standing says, so the claims at that time suffice.
        If they no longer bear it out, all of the session's are read.
        """
        done: set[int] = set()
        while pending := (sessions | self._sharers()) - done:
            done |= pending
            stored = {each: (self._standing(each).shared_until, self._standing(each).marked_until) for each in pending}
            self._load({fact for each in pending for ts in stored[each] for fact in self._shared_facts(each, ts, ts)})
            fallen = [each for each in pending if any(map(lt, self._reach(each), stored[each]))]
            self._load({fact for each in fallen for fact in self._shared_facts(each)})
        return done

    def _update_standings(self, sessions: Collection[int]) -> None:
        reaches = {session: self._reach(session) for session in sorted(sessions)}
        new = {each: self._measured(each, *reach) if any(reach) else _Standing() for each, reach in reaches.items()}
        changed = {session: standing for session, standing in new.items() if standing != self._standing(session)}
        for session in changed:
            self._note_unjudged(session, changed)
        self._enrol(changed)
        update = f"UPDATE kin SET {', '.join(f'{name} = ?' for name in _Standing._fields)} WHERE session = ?"
        self._db.executemany(update, ((*standing, session) for session, standing in changed.items()))
        self._standing.cache_clear()

    def _note_unjudged(self, session: int, changed: Mapping[int, _Standing]) -> None:
        """Note from when on the session's new standing could turn an earlier decision, if it could turn any."""
        old, new = self._standing(session), changed[session]
        if not (old.shared_until and new.shared_until):  # It had no rivals, or all its claims have been read.
            return
        near = "SELECT session FROM kin WHERE begins BETWEEN ? AND ? AND session != ?"
        others = {each for (each,) in self._db.execute(near, (*sorted([old.begins, new.begins]), session))}
        if any(
            _order(old, self._standing(each)) != _order(new, changed.get(each, self._standing(each)))
            for each in others | changed.keys()
            if self._standing(each).shared_until
        ):
            since = 0
        elif old.marked_until != new.marked_until:
            since = min(old.marked_until, new.marked_until)
        else:
            return
        insert = "INSERT INTO unjudged VALUES (?1, ?2) ON CONFLICT (session) DO UPDATE SET since = min(since, ?2)"
        self._db.execute(insert, (session, since))

    def _load_unjudged(self) -> None:
        """Read one step's worth of the facts that have to be decided again."""
        db, room = self._db, FACTS_A_STEP
        for session, since in db.execute("SELECT session, since FROM unjudged ORDER BY session").fetchall():
            until = self._standing(session).shared_until
            cut = db.execute(_END_OF_STEP, (session, since, until, room)).fetchone()
            facts = self._shared_facts(session, since, cut[0] if cut else until)
            room -= len(facts - self._claims.keys())
            self._load(facts)
            if cut:
                db.execute("UPDATE unjudged SET since = ? WHERE session = ?", (cut[0] + 1, session))
            else:
                db.execute("DELETE FROM unjudged WHERE session = ?", (session,))
            if cut or room <= 0:
                return

    def _rank(self, claim: Claim) -> tuple[bool, _Standing, str, int, str]:
        standing = self._standing(claim.session)
        return claim.ts <= standing.marked_until, standing, self._holder(claim.session).key, claim.seq, claim.id

    def decide(self, facts: set[int], sessions: set[int]) -> Verdict:
        """Decide on these facts, and on what follows from a change to these sessions' standings."""
        self._load(facts)
        self._update_standings(self._load_grounds(sessions))
        self._load_unjudged()
        verdict = Verdict(sessions=self._sharers())
        for fact, claims in self._claims.items():
            # With none shown, the origin has expired, and its history has gone with it.
            if shown := next((claim for claim in claims if claim.is_shown), None):
                for group in self._events_of(fact):
                    verdict.award(min(self._contenders(group), key=self._rank), group, shown)
        self._enrol({claim.session for claim in verdict.to_withdraw})
        return verdict


def decide(db: sqlite3.Connection, after_number: int) -> Verdict:
    """Return what must change, given that the events after that number are new."""
    arrivals = "FROM events NOT INDEXED WHERE number > ? AND"
    facts = {fact for (fact,) in db.execute(f"SELECT fact {arrivals} {_IS_SHARED}", (after_number,))}
    of_kin = f"SELECT DISTINCT session {arrivals} session IN (SELECT session FROM kin)"
    kin = {session for (session,) in db.execute(of_kin, (after_number,))}
    if not (facts or kin):
        return Verdict()
    judge = _Judge(db)
    changed = set(filter(judge.has_changed, kin))
    verdict = judge.decide(facts, changed) if facts or changed else Verdict()
    verdict.sessions |= kin
    return verdict


def is_undecided(db: sqlite3.Connection) -> bool:
    return bool(db.execute("SELECT 1 FROM unjudged").fetchone())


def decide_more(db: sqlite3.Connection) -> Verdict:
    """Return the next of the changes that writes have left for later."""
    return _Judge(db).decide(set(), set())
