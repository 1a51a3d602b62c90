"""Count what was not stored whole, or will never be exported."""

import sqlite3
from collections.abc import Mapping
from typing import NamedTuple

INGEST_CAUSES = ("refused", "cut", "gap")


class Drop(NamedTuple):
    reason: str  # In words, for people. Each reason has a count of its own.
    cause: str  # For programs, and a label in `/metrics`: one of `INGEST_CAUSES`, or of an exporter's causes.
    exporter: str | None = None  # None if the records were lost on their way into the store.


def count_drops(db: sqlite3.Connection, drops: Mapping[Drop, int]) -> None:
    db.executemany(
        """INSERT INTO drops (reason, cause, exporter, count) VALUES (?, ?, ?, ?)
            ON CONFLICT (reason) DO UPDATE SET count = count + excluded.count""",
        ((*drop, count) for drop, count in drops.items()),
    )


def drops_by_cause(db: sqlite3.Connection, exporter: str | None = None) -> dict[str, int]:
    return dict(db.execute("SELECT cause, sum(count) FROM drops WHERE exporter IS ? GROUP BY cause", (exporter,)))
