"""Tell how old the records of a log are without reading it, since a copy's date can be long after them."""

import os
import re
from functools import lru_cache

from agenttrail.times import parse_time

_END_BYTES = 4096
# A JSON field that is named as a time, with an ISO 8601 time or a Unix time in seconds or milliseconds.
_TIME_FIELD = re.compile(
    r'"(?:timestamp|time|ts|\w+(?:_at|At|Time))": ?(?:"(?P<iso>\d{4}-[^"]{15,35})"|(?P<unix>\d{10})(?:\d{3})?\b)'
)


@lru_cache(maxsize=100_000)
def last_written_at(path: str, modified_at: float) -> float:
    """Return the last time that the file's two ends hold, or its date if they hold no earlier one."""
    try:
        with open(path, "rb") as file:
            ends = file.read(_END_BYTES)
            file.seek(max(len(ends), os.fstat(file.fileno()).st_size - _END_BYTES))
            ends += file.read(_END_BYTES)
    except OSError:
        return modified_at
    for field in reversed(list(_TIME_FIELD.finditer(ends.decode("latin-1")))):
        if at := float(field["unix"]) if field["unix"] else parse_time(field["iso"]):
            return min(at, modified_at)
    return modified_at
