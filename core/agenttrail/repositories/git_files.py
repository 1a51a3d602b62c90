"""Read git's files, which an agent may have written. Git is never run, because a config can make it run commands.

Only so much of a regular file is read, never through a link to it, and no `include` is followed.
"""

import os
import re
import stat
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

_MOST_BYTES = 2**18
_MOST_ENTRIES = 300
_SECTION = re.compile(r'\[([\w-]+)(?:\.([\w.-]+)|\s+"([^"]*)")?\]\s*')
_SETTING = re.compile(r'([\w-]+)\s*=((?:"[^"]*"|[^"#;])*)')


class Setting(NamedTuple):
    section: str
    subsection: str
    key: str
    value: str


def read_bytes(path: str, most: int = _MOST_BYTES, from_end: bool = False) -> bytes:
    """Return the start or the end of a file, or nothing if it cannot be read safely."""
    try:
        if not stat.S_ISREG(os.lstat(path).st_mode):  # Even opening a device can set it going.
            return b""
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW | os.O_NOCTTY)
        try:
            status = os.fstat(descriptor)
            size = min(most, status.st_size) if stat.S_ISREG(status.st_mode) else 0
            return os.pread(descriptor, size, status.st_size - size if from_end else 0)
        finally:
            os.close(descriptor)
    except (OSError, ValueError):
        return b""


def first_line(path: str) -> str:
    return os.fsdecode(read_bytes(path, 4096).partition(b"\n")[0].partition(b"\0")[0].strip())


def pointed_at(path: str, prefix: str = "") -> str | None:
    """Return the path that a file holds after this prefix. A relative one starts from the file's folder."""
    line = first_line(path)
    if not line or not line.startswith(prefix):
        return None
    return os.path.normpath(os.path.join(os.path.dirname(path), line.removeprefix(prefix).strip()))


def entries(folder: str) -> list[str]:
    """Return the paths in a folder, but not all of a huge one."""
    try:
        with os.scandir(folder) as found:
            return sorted(entry.path for entry in islice(found, _MOST_ENTRIES))
    except (OSError, ValueError):
        return []


def settings(path: str) -> Iterator[Setting]:
    section = subsection = ""
    for line in map(str.strip, read_bytes(path).decode("utf-8-sig", "replace").split("\n")):
        if line.startswith("["):
            header = _SECTION.match(line)
            section, subsection = (header[1].lower(), header[2] or header[3] or "") if header else ("", "")
            line = line[header.end() :] if header else ""
        if setting := _SETTING.match(line):
            yield Setting(section, subsection, setting[1].lower(), setting[2].strip().replace('"', ""))
