"""Compress what the store keeps, with zstd."""

import sqlite3
import threading

import zstandard

_WORTH_COMPRESSING = 300  # Characters.
_START_BYTES = 2**13


class _Codecs(threading.local):
    """zstandard's objects are not safe to share between threads."""

    def __init__(self) -> None:
        self.compressor = zstandard.ZstdCompressor(level=2, write_checksum=True)
        self.decompressor = zstandard.ZstdDecompressor()


_codecs = _Codecs()


def compress(plain: bytes) -> bytes:
    """zstd decodes 128 KiB at a time unless it is told to break off, so the start is set apart."""
    if len(plain) <= 2 * _START_BYTES:
        return _codecs.compressor.compress(plain)
    stream, view = _codecs.compressor.compressobj(len(plain)), memoryview(plain)
    start = stream.compress(view[:_START_BYTES]) + stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
    return b"".join((start, stream.compress(view[_START_BYTES:]), stream.flush()))


def decompress(stored: bytes) -> bytes:
    try:
        return _codecs.decompressor.decompress(stored)
    except zstandard.ZstdError as error:
        raise sqlite3.DatabaseError("a stored text cannot be decompressed") from error


def decompress_start(stored: sqlite3.Blob) -> bytes:
    """Return the first few kilobytes, which is quick. Damage is left for a whole reading to find."""
    try:
        return _codecs.decompressor.stream_reader(stored.read(_START_BYTES)).read(_START_BYTES - 1)
    except zstandard.ZstdError:
        return b""


def pack_body(body: str | None) -> str | bytes | None:
    return compress(body.encode()) if body and len(body) > _WORTH_COMPRESSING else body


def unpack_body(stored: str | bytes | None) -> str | None:
    try:
        return decompress(stored).decode() if isinstance(stored, bytes) else stored
    except UnicodeDecodeError as error:
        raise sqlite3.DatabaseError("a stored text is not UTF-8") from error
