"""Read everything in a data folder that could give a secret away."""

import gzip
import sqlite3
from contextlib import closing

import zstandard


def _opened(value):
    if not isinstance(value, bytes):
        return str(value).encode()
    if value.startswith(zstandard.FRAME_HEADER):
        return zstandard.decompress(value)
    return gzip.decompress(value) if value.startswith(b"\x1f\x8b\x08") else value


def _cells(path):
    with closing(sqlite3.connect(path)) as db:
        tables = db.execute("SELECT name, sql FROM sqlite_schema WHERE type = 'table'").fetchall()
        for name, definition in tables:
            if "fts5" in definition:  # An index leaves out what a word shares with the one before it.
                db.execute(f"CREATE VIRTUAL TABLE temp.{name}_terms USING fts5vocab(main, {name}, row)")
                name += "_terms"
            yield from (_opened(value) for row in db.execute(f"SELECT * FROM {name}") for value in row)


def readable(folder):
    """Return, in lower case, each file's bytes and each database's cells, decompressed, and indexed words."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    found = {str(path.relative_to(folder)): path.read_bytes() for path in files}
    found |= {f"cells of {path.name}": b"\n".join(_cells(path)) for path in files if path.suffix == ".db"}
    return {place: content.lower() for place, content in found.items()}
