"""Compress what the store keeps, with zstd."""

import sqlite3
import threading

import zstandard

_WORTH_COMPRESSING = 300  # Characters.


class _Codecs(threading.local):
    """zstandard's objects are not safe to share between threads."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1, write_checksum=True).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_codecs = _Codecs()


def compress(plain: bytes) -> bytes:
    return _codecs.compress(plain)


def decompress(stored: bytes) -> bytes:
    try:
        return _codecs.decompress(stored)
    except zstandard.ZstdError as error:
        raise sqlite3.DatabaseError("a stored text cannot be decompressed") from error


def pack_body(body: str | None) -> str | bytes | None:
    return compress(body.encode()) if body and len(body) > _WORTH_COMPRESSING else body


def unpack_body(stored: str | bytes | None) -> str | None:
    try:
        return decompress(stored).decode() if isinstance(stored, bytes) else stored
    except UnicodeDecodeError as error:
        raise sqlite3.DatabaseError("a stored text is not UTF-8") from error
