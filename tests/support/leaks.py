"""Read everything in a data folder that could give a secret away."""

import gzip
import re
import sqlite3
from contextlib import closing, suppress

import zstandard


def _opened(value):
    if not isinstance(value, bytes):
        return str(value).encode()
    if value.startswith(zstandard.FRAME_HEADER):
        return zstandard.decompress(value)
    return gzip.decompress(value) if value.startswith(b"\x1f\x8b\x08") else value


def _with_frames(content):
    """Add what can be decompressed anywhere in a file, such as in a page that was freed."""
    found = [content]
    for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), content):
        with suppress(zstandard.ZstdError):
            found.append(zstandard.ZstdDecompressor().decompressobj().decompress(content[frame.start() :][: 2**16]))
    return b"\n".join(found)


def _cells(path):
    with closing(sqlite3.connect(path)) as db:
        for (name,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
            yield from (_opened(value) for row in db.execute(f"SELECT * FROM {name}") for value in row)


def readable(folder):
    """Return, in lower case, each file's bytes and each database's cells, decompressed."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    found = {str(path.relative_to(folder)): _with_frames(path.read_bytes()) for path in files}
    found |= {f"cells of {path.name}": b"\n".join(_cells(path)) for path in files if path.suffix == ".db"}
    return {place: content.lower() for place, content in found.items()}
