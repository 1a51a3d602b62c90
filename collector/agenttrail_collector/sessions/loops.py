"""Tell a loop from progress: in a loop the same call keeps failing with the same output."""

import re
from collections.abc import Iterable

import msgspec

from agenttrail.events import TimelineEvent
from agenttrail.ids import digest

REPEATS = 4
_MOVED_ON_AFTER = 6  # Results of other calls.
_COMPARED_CHARACTERS = 4000  # At each end of the output.
# What differs between two runs of one failure: times, durations, addresses and random names.
_VOLATILE = (
    r"\d\d:\d\d:\d\d(?:[.,]\d+)?",
    r"\b\d{1,9}(?:\.\d{1,9})? ?(?:[mµn]?s|secs?|seconds?)\b",
    r"\b0x[0-9a-f]{6,}",
    r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
    r"/tmp(?:/tmp|/pytest-of-[^/\s]{1,40}/pytest-)\w+",
)
# The value after one of these labels differs too, in any program's output.
_VOLATILE_LABELS = (r"duration\w{0,9}", "pid", "seed")


class FailureHasher:
    def __init__(self, volatile_labels: Iterable[str] = ()) -> None:
        """`volatile_labels` are patterns for the further labels that harnesses add to a tool's output."""
        labelled_value = rf"(?:{'|'.join([*_VOLATILE_LABELS, *volatile_labels])})\W{{1,4}}[\w.]+"
        self._volatile = "|".join([*_VOLATILE, labelled_value])

    def digest(self, result: TimelineEvent) -> str | None:
        """Return a digest that is equal for two runs of one failure, if this is a failure that can be compared."""
        has_output = result.body or result.route == "log"  # Other routes may withhold it.
        if result.status != "error" or not has_output:
            return None
        text = result.body or result.detail
        if len(text) > 2 * _COMPARED_CHARACTERS:
            text = text[:_COMPARED_CHARACTERS] + text[-_COMPARED_CHARACTERS:]
        return digest(re.sub(self._volatile, "", text, flags=re.IGNORECASE))


class Failure(msgspec.Struct, array_like=True):
    """A call's latest failure. It is stored as a list, so its fields keep their order."""

    digest: str
    repeats: int  # How often in a row the call has failed so.
    other_results_since: int = 0


Failures = dict[str, Failure]  # By the call's description.


def note(failures: Failures, call: str, failure_digest: str | None) -> None:
    """Take a call's result, which has no digest unless it is a failure."""
    last = failures.pop(call, None)
    for other, failure in list(failures.items()):
        failure.other_results_since += 1
        if failure.other_results_since >= _MOVED_ON_AFTER:
            del failures[other]
    if failure_digest:
        failures[call] = Failure(failure_digest, last.repeats + 1 if last and last.digest == failure_digest else 1)


def reason(failures: Failures) -> str:
    """Return what makes these failures a loop, or nothing."""
    for call, failure in reversed(failures.items()):
        if failure.repeats >= REPEATS:
            return f"The same command failed {failure.repeats} times: {call}"
    return ""
