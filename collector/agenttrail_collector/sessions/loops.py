"""Tell a loop from progress: in a loop the same call keeps failing with the same output."""

import re
from typing import Any

from agenttrail.events import TimelineEvent
from agenttrail.ids import digest

REPEATS = 4
_MOVED_ON_AFTER = 6  # Results of other calls.
_COMPARED_CHARACTERS = 4000  # At each end of the output.
# What differs between two runs of one failure: times, durations, addresses, process ids and random names.
_INCIDENTAL = re.compile(
    r"""\d\d:\d\d:\d\d(?:[.,]\d+)?
    | \b\d{1,9}(?:\.\d{1,9})?\ ?(?:[mµn]?s|secs?|seconds?)\b
    | (?:duration\w{0,9}|wall_time\w{0,9}|pid|pgid|chunk[ _]id|seed)\W{1,4}[\w.]+
    | \b0x[0-9a-f]{6,}
    | \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b
    | /tmp(?:/tmp|/pytest-of-[^/\s]{1,40}/pytest-)\w+""",
    re.VERBOSE | re.IGNORECASE,
)

Failures = dict[str, list[Any]]  # By call: its output's digest, how often in a row, and other results since.


def failure_of(result: TimelineEvent) -> str | None:
    """Return a digest that is equal for two runs of one failure, if this is a failure that can be compared."""
    if result.status != "error" or not (result.body or result.route == "log"):  # Other routes may withhold the output.
        return None
    text = result.body or result.detail
    if len(text) > 2 * _COMPARED_CHARACTERS:
        text = text[:_COMPARED_CHARACTERS] + text[-_COMPARED_CHARACTERS:]
    return digest(_INCIDENTAL.sub("", text))


def note(failures: Failures, call: str, result: TimelineEvent) -> None:
    last = failures.pop(call, None)
    for other, failure in list(failures.items()):
        failure[2] += 1
        if failure[2] >= _MOVED_ON_AFTER:
            del failures[other]
    if output := failure_of(result):
        failures[call] = [output, last[1] + 1 if last and last[0] == output else 1, 0]


def reason(failures: Failures) -> str:
    """Return what makes these failures a loop, or nothing."""
    for call, (_, count, _) in reversed(failures.items()):
        if count >= REPEATS:
            return f"The same command failed {count} times: {call}"
    return ""
