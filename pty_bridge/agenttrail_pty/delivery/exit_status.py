"""What a recorded program's exit status means."""

import signal
from typing import NamedTuple

from agenttrail.event_data import EventData
from agenttrail.events import Status

_ASKED_TO_STOP = (signal.SIGHUP, signal.SIGINT, signal.SIGTERM, signal.SIGPIPE)


class Outcome(NamedTuple):
    """The fields of the `session_end` event."""

    status: Status
    detail: str
    data: EventData


def outcome_of(status: int | None) -> Outcome:
    """`status` is the exit status, minus the signal that ended the program, or None if neither was recorded."""
    if status is None:
        return Outcome("error", "The recorder was killed; how the program ended is not known", {})
    code = status if status >= 0 else 128 - status  # As a shell gives it.
    stopped = code - 128 in _ASKED_TO_STOP
    detail = (
        f"Exited with status {status}" if status >= 0 else f"Ended by signal {-status} ({signal.strsignal(-status)})"
    )
    return Outcome("cancelled" if stopped else "error" if status else "ok", detail, {"exit_code": code})
