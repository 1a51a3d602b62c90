"""The time by which data is deleted. It follows the clock, but believes a jump ahead only once that has held.

A clock can be wrong for a while, and recordings cannot be read again. Sleep and a stopped collector look like a jump
too, so they only put deletion off. Queries go by the clock itself, and hide what is waiting to be deleted.
"""

import sqlite3
from typing import NamedTuple, Self

HOLD_S = 12 * 3600
_LONGEST_STEP_S = 1200  # Twice the time between a running collector's readings. More is a jump.


class ClockState(NamedTuple):
    """What is kept of the clock's readings so far."""

    last: float  # The latest reading.
    trusted: float  # A time that has surely come.
    proposed: float  # The time according to the jump that is on trial. It equals `trusted` if there is none.
    held_s: float  # For how long that jump has held.

    @classmethod
    def at(cls, now: float) -> Self:
        return cls(now, now, now, 0)

    def after(self, now: float) -> "ClockState":
        """Take in a reading. One step counts for half of the hold at most, so believing a jump takes three readings."""
        step_s = max(0, now - self.last)
        passed_s = step_s if step_s <= _LONGEST_STEP_S else 0
        trusted, proposed = (min(now, each + passed_s) for each in (self.trusted, self.proposed))
        held_s = self.held_s + min(step_s, HOLD_S / 2)
        if proposed <= trusted or held_s >= HOLD_S:
            return ClockState(now, proposed, now, 0)
        return ClockState(now, trusted, proposed, held_s)


def _state(db: sqlite3.Connection, now: float) -> ClockState:
    if saved := db.execute("SELECT last, trusted, proposed, held_s FROM clock").fetchone():
        return ClockState(*saved).after(now)
    last_write = db.execute("SELECT max(written_at) FROM families").fetchone()[0]
    return ClockState.at(last_write or now).after(now)


def trusted_time(db: sqlite3.Connection, now: float) -> float:
    """Return a time that has surely come. It is never later than `now`."""
    return _state(db, now).trusted


def note_earlier_reading(db: sqlite3.Connection, then: float) -> None:
    """Give a store that has not read the clock yet an earlier time, against which a jump would show."""
    db.execute("INSERT OR IGNORE INTO clock VALUES (1, ?, ?, ?, ?)", ClockState.at(then))


def note_reading(db: sqlite3.Connection, now: float, believed_jump_s: float = 0) -> None:
    """Save a reading of the clock. One that is less than `believed_jump_s` ahead is believed at once."""
    state = _state(db, now)
    if now - state.trusted < believed_jump_s:
        state = ClockState.at(now)
    db.execute("INSERT OR REPLACE INTO clock VALUES (1, ?, ?, ?, ?)", state)
