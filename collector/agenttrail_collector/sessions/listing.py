"""The table `listing`: each session's row, ready made, with the span of time for which it holds.

Lists are filtered, sorted and counted there. Triggers end a row's span when anything that it was made from changes, and
a reader works out for itself any row that does not hold. So a list is right however far behind the table is.

A change to what a row says needs a migration that sets every `holds_until` to 0.
"""

import json
import sqlite3
from collections.abc import Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any, cast

import msgspec

from agenttrail.times import LATEST, iso
from agenttrail_collector.sessions.rows import RowSource, SessionRow, latest_phases, row_sources, session_row
from agenttrail_collector.sessions.sleeps import Sleep, Sleeps, sleeps_beside
from agenttrail_collector.terminals.recordings import SILENT_AFTER_S, Clip, Recordings

# A stored row is a JSON list of the values of these.
FIELDS = tuple(name for name in SessionRow.__annotations__ if name in SessionRow.__required_keys__)
_COPIED = """key started_at last_activity_at open_until harness agent ticket state outcome category helper cost_usd
    repository branch host"""
_QUIET_S = 30  # Until its family has been quiet for this long, a new row would only be outdated again.
_DUE = f"""SELECT number FROM listing CROSS JOIN sessions USING (number) CROSS JOIN families USING (root_key)
    WHERE holds_until <= :now AND (families.active_at < :now - {_QUIET_S} OR row IS NULL)"""
_WRITTEN = "number IN (SELECT number FROM sessions WHERE revision = :revision)"
_values = itemgetter(*FIELDS)


def pack_models(models: Sequence[str]) -> str:
    """Put each between line feeds, so that the packed form of one is found in that of any list which has it."""
    return "\n".join(["", *map(json.dumps, models), ""])


def unpack_row(values: Sequence[Any]) -> SessionRow:
    return cast(SessionRow, dict(zip(FIELDS, values, strict=True)))


@lru_cache(maxsize=4)
def _unpack_sleeps(stored: str) -> Sleeps:
    return Sleeps(msgspec.json.decode(stored, type=tuple[Sleep, ...]))


def _listed_sleeps(db: sqlite3.Connection) -> Sleeps:
    return _unpack_sleeps(db.execute("SELECT listed_sleeps FROM store").fetchone()[0])


def _upset(db: sqlite3.Connection, sleeps: Sleeps) -> str:
    """Return the SQL condition for the rows that might differ with these sleeps. It is empty if none can."""
    differing = sorted({*_listed_sleeps(db).spans} ^ {*sleeps.spans})
    # The oldest is mostly one that was forgotten to make room for the newest, so it is kept apart from the rest.
    spans = [*differing[:1], *([Sleep(differing[1].began_at, LATEST)] if differing[1:] else [])]
    return " OR ".join(
        f"(started_at <= '{iso(woke_at)}' AND (holds_from >= {began_at} OR holds_until < {LATEST}))"
        for began_at, woke_at in spans
    )


def not_holding(db: sqlite3.Connection, now: float, floor: float, sleeps: Sleeps) -> str:
    """Return a query for the numbers of the sessions whose rows do not hold. A terminal expires at the `floor`."""
    tests = (f"holds_until <= {now}", f"holds_from > {now}", f"terminal_seen_at < {floor}", _upset(db, sleeps))
    return " UNION ALL ".join(f"SELECT number FROM listing WHERE {test}" for test in tests if test)


def _entry(source: RowSource, terminal: Clip | None, now: float, sleeps: Sleeps) -> dict[str, object]:
    """Return a row's columns. One with a terminal holds only from when that has gone silent."""
    silent_at = sleeps.after(max(terminal.alive_until(now), terminal.seen_at), SILENT_AFTER_S + 1) if terminal else 0
    at = max(now, silent_at)
    row = session_row(source, terminal, at, sleeps)
    changes = [silent_at, *(phase.since for phase in latest_phases(source, terminal, LATEST, sleeps))]
    changes += (limit.current_until for limit in source.summary.limits)
    return {name: row.get(name) for name in _COPIED.split()} | {
        "holds_from": max(each for each in changes if each <= at),
        "holds_until": min((each for each in changes if each > at), default=LATEST),
        "family": None if source.summary.machine.is_over else row["root_key"],
        "terminal_seen_at": terminal.seen_at if terminal else None,
        "is_subagent": row["relation"] == "subagent",
        "is_unpriced": row["cost_usd"] is None or row["unpriced_responses"] > 0,
        "models": pack_models(row["models"]),
        "row": msgspec.json.encode(_values(row)).decode(),
    }


def count_due(db: sqlite3.Connection, now: float, most: int = -1) -> int:
    return int(db.execute(f"SELECT count(*) FROM ({_DUE} LIMIT :most)", {"now": now, "most": most}).fetchone()[0])


def has_missed_a_sleep(db: sqlite3.Connection) -> bool:
    return bool(_upset(db, sleeps_beside(db)))


def note_sleeps(db: sqlite3.Connection) -> None:
    """Have rows made with the sleeps that are known by now, and outdate those that they bear on."""
    if upset := _upset(db, sleeps := sleeps_beside(db)):
        db.execute(f"UPDATE listing SET holds_until = 0 WHERE {upset}")
        db.execute("UPDATE store SET listed_sleeps = ?", [json.dumps(sleeps.spans)])


def renew(db: sqlite3.Connection, now: float, most: int = -1, revision: int | None = None) -> None:
    """Make the rows that are due anew: at most so many, or those of the sessions that have this revision."""
    select = f"{_DUE} AND {'1' if revision is None else _WRITTEN} LIMIT :most"
    if not (due := [number for (number,) in db.execute(select, {"now": now, "most": most, "revision": revision})]):
        return
    sources, sleeps = row_sources(db, due), _listed_sleeps(db)
    clips = Recordings(db, seen_since=LATEST, floor=0).of_sessions(each.session.key for each in sources.values())
    terminals = {clip.session_key: clip for clip in clips}
    entries = [
        {"number": number} | _entry(source, terminals.get(source.session.key), now, sleeps)
        for number, source in sources.items()
    ]
    names = [*entries[0]]
    db.executemany(f"REPLACE INTO listing ({', '.join(names)}) VALUES (:{', :'.join(names)})", entries)
