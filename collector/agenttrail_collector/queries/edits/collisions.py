"""The files that more than one open session has written. A session and its subagents count as one."""

from collections.abc import Mapping, Sequence

from agenttrail.events import Session
from agenttrail.times import iso
from agenttrail_collector.changes import work, writes
from agenttrail_collector.changes.rows import Collider, CollisionRow
from agenttrail_collector.changes.writes import Place, Write
from agenttrail_collector.queries.sessions import Queries
from agenttrail_collector.sessions.rows import SessionRow
from agenttrail_collector.sessions.state import SILENCE_ENDS_S

_SEEN_SINCE = """SELECT root_key FROM families WHERE active_at >= ?1
    UNION SELECT root_key FROM sessions WHERE json_extract(summary, '$.memory.seen_at') >= ?1"""
# A failed turn leaves its program open, which only an observer of the process can tell.
_STILL_ALIVE = """SELECT key FROM sessions
    WHERE json_extract(summary, '$.memory.seen_at') >= ? AND json_extract(summary, '$.memory.alive')"""

_ByRoot = dict[str, list[Write]]


def _shared_files(view: Queries, sessions: Mapping[int, Session]) -> dict[Place, _ByRoot]:
    files: dict[Place, _ByRoot] = {}
    for write in writes.of_sessions(view.db, [*sessions], summed=True):
        session = sessions[write.session]
        for place in {write.place(session), write.former_place(session)}:
            if place and not place.is_outside:
                files.setdefault(place, {}).setdefault(session.root_key, []).append(write)
    return {place: by_root for place, by_root in files.items() if len(by_root) > 1}


def _collider(row: SessionRow, written: Sequence[Write], sessions: Mapping[int, Session]) -> Collider:
    last = written[-1]
    return {
        "session_id": row["session_id"],
        "key": row["key"],
        "harness": row["harness"],
        "agent": row["agent"],
        "title": row["title"],
        "host": row["host"],
        "branch": row["branch"],
        "checkout": row["checkout"],
        "state": row["state"],
        "added": sum(write.added for write in written),
        "removed": sum(write.removed for write in written),
        "ts": iso(last.ts_us / 1e6),
        "event_id": last.id,
        "event_session_key": sessions[last.session].key,
    }


def _open_families(view: Queries, numbers: Sequence[int], since: float) -> dict[str, SessionRow]:
    """Return the root's row for each family with an open member. If the root is not stored, that member stands in."""
    rows = view.sessions(only=numbers)
    by_key, alive = {row["key"]: row for row in rows}, {key for (key,) in view.db.execute(_STILL_ALIVE, (since,))}
    return {
        row["root_key"]: by_key.get(row["root_key"], row)
        for row in rows
        if row["open_until"] is None or (row["state"] == "failed" and (row["terminal_live"] or row["key"] in alive))
    }


def collisions(view: Queries, session: str | None = None) -> list[CollisionRow]:
    """Return them all, or those of that session's family, the latest first."""
    own_root = view.session(view.find(session)[0]).root_key if session else None
    since = view.sleeps.before(view.now, SILENCE_ENDS_S)
    sessions = work.families(view.db, [key for (key,) in view.db.execute(_SEEN_SINCE, (since,))])
    if not (shared := _shared_files(view, sessions)):
        return []
    roots = {root for by_root in shared.values() for root in by_root}
    rows = _open_families(view, [number for number, each in sessions.items() if each.root_key in roots], since)
    found: list[CollisionRow] = []
    for place, by_root in shared.items():
        open_ones = {root: written for root, written in by_root.items() if root in rows}
        if len(open_ones) > 1 and own_root in (None, *open_ones):
            colliders = [_collider(rows[root], written, sessions) for root, written in open_ones.items()]
            first, *_ = next(iter(open_ones.values()))
            began = sorted(min(writes.first_at(view.db, each) for each in written) for written in open_ones.values())
            found.append(
                {
                    "path": place.path,
                    "repository": first.home(sessions[first.session])[0],
                    "since": iso(began[1] / 1e6),
                    "sessions": colliders,
                }
            )
    return sorted(found, key=lambda row: (row["since"], row["path"]), reverse=True)
