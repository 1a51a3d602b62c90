"""Count, in the data folder, the records that a destination refused for good and did not count itself.

An agenttrail collector counts the records that it rejects. Any other endpoint only says so in its reply, and the
sender may be gone a moment later, so the count is kept here for `doctor`.
"""

import fcntl
import os
from collections import Counter
from contextlib import suppress
from pathlib import Path

import msgspec

from agenttrail.database import private_folder
from agenttrail.errors import AgenttrailError

FILE_NAME = "refused.json"  # A JSON object with a count for each reason.


def _decode(content: bytes) -> Counter[str]:
    with suppress(ValueError, msgspec.DecodeError):
        return Counter(msgspec.json.decode(content, type=dict[str, int]))
    return Counter()


def count_drops(home: Path, reason: str, count: int) -> None:
    """Add to the count. A folder that cannot be written does not stop delivery."""
    with suppress(OSError, AgenttrailError):
        private_folder(home)
        with open(os.open(home / FILE_NAME, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            counts = _decode(file.read())
            counts[reason] += count
            file.seek(0)
            file.write(msgspec.json.encode(dict(counts)))
            file.truncate()


def read_drops(home: Path) -> Counter[str]:
    with suppress(OSError), open(home / FILE_NAME, "rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        return _decode(file.read())
    return Counter()
