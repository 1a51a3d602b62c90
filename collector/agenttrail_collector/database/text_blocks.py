"""The texts of events and of terminal lines, which are kept apart from their rows, in compressed blocks.

A block holds the texts of one owner, a session or a recording, for a range of its rows' numbers. Each write adds a
block and joins it with the owner's last ones if they are not much larger, so an owner has few blocks that are not
full and no text is rewritten often. Removing a text rewrites its block, so nothing of it stays behind.
"""

import sqlite3
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import accumulate
from operator import sub
from typing import NamedTuple

import msgspec

from agenttrail_collector.database.block_folding import SEPARATOR, changed_by_folding, fold
from agenttrail_collector.database.compression import compress, decompress
from agenttrail_collector.database.signatures import signature

EVENT_BLOCKS = "event_blocks"
LINE_BLOCKS = "line_blocks"
BLOCK_BYTES = 2**17  # A block ends with the text that fills it.
SIGNED_FROM_BYTES = 2**13  # A smaller block is read about as quickly as its signature would be.
_ALWAYS_JOINED_BYTES = 2**11
_MOST_CACHED_BYTES = 2**24
_HOLDING = "WHERE owner = ? AND last >= ? ORDER BY last LIMIT 1"  # Finds the block for a row's number.
_decode_steps = msgspec.json.Decoder(list[int]).decode


class Entries(NamedTuple):
    """Texts in UTF-8, with their rows' numbers in rising order, and times in microseconds that none is outside of."""

    numbers: Sequence[int]
    texts: Sequence[bytes]
    oldest: int
    newest: int


class Content(NamedTuple):
    """A block's `content`, decompressed."""

    steps: bytes  # JSON: the first number, and then each one's distance from the one before.
    texts: bytes

    @classmethod
    def of(cls, stored: bytes) -> "Content":
        steps, _, texts = decompress(stored).partition(SEPARATOR)
        return cls(steps, texts)

    def numbers(self) -> list[int]:
        return list(accumulate(_decode_steps(self.steps)))


class Texts:
    """One table of blocks, within one transaction or view. It remembers the texts that it has read or written."""

    def __init__(self, db: sqlite3.Connection, table: str) -> None:
        self.db, self.table = db, table
        self._known: dict[int, bytes] = {}
        self._known_bytes = 0

    def get(self, owner: int, number: int) -> str:
        if (text := self._known.get(number)) is None:
            select = f"SELECT content, oldest, newest FROM {self.table} {_HOLDING}"
            if row := self.db.execute(select, (owner, number)).fetchone():
                entries = _entries(*row)
                self.remember(entries.numbers, entries.texts)
            if (text := self._known.get(number)) is None:
                raise sqlite3.DatabaseError("a stored text is missing")
        return text.decode()

    def remember(self, numbers: Sequence[int], texts: Sequence[bytes]) -> None:
        if self._known_bytes > _MOST_CACHED_BYTES:
            self._known, self._known_bytes = {}, 0
        self._known.update(zip(numbers, texts, strict=True))
        self._known_bytes += sum(map(len, texts))

    def append(self, owner: int, numbers: Sequence[int], times_us: Sequence[int], texts: Sequence[bytes]) -> None:
        """Store texts whose numbers rise, and are above all of the owner's."""
        ends, start = list(accumulate(map(len, texts))), 0
        while start < len(texts):
            before = ends[start - 1] if start else 0
            stop = min(bisect_left(ends, before + BLOCK_BYTES) + 1, len(texts))
            part = slice(start, stop)
            entries = Entries(numbers[part], texts[part], min(times_us[part]), max(times_us[part]))
            for block in () if start else list(self._to_join(owner, ends[stop - 1])):
                entries = _joined(self._take(block), entries)
            self._write(owner, entries)
            start = stop

    def insert(self, owner: int, number: int, ts_us: int, text: bytes) -> None:
        """Store one text, whose number may lie among the owner's."""
        entries = Entries([number], [text], ts_us, ts_us)
        if block := self._block_for(owner, number):
            entries = _joined(entries, self._take(block))
            numbers, texts = zip(*sorted(zip(entries.numbers, entries.texts, strict=True)), strict=True)
            entries = entries._replace(numbers=numbers, texts=texts)
        self._write(owner, entries)

    def remove(self, owner: int, numbers: Iterable[int]) -> None:
        gone = set(numbers)
        done_until = 0
        for number in sorted(gone):
            if number > done_until and (block := self._block_for(owner, number)):
                entries = self._take(block)
                done_until = entries.numbers[-1]
                self._write(owner, _without(entries, gone))

    def remove_last_blocks(self, owner: int, most: int) -> int:
        """Remove up to that many of an owner's blocks, and return how many they were."""
        last = f"SELECT number FROM {self.table} WHERE owner = ? ORDER BY last DESC LIMIT ?"
        return self.db.execute(f"DELETE FROM {self.table} WHERE number IN ({last})", (owner, most)).rowcount

    def _block_for(self, owner: int, number: int) -> int | None:
        select = f"SELECT number FROM {self.table} {_HOLDING}"
        found = self.db.execute(select, (owner, number)).fetchone()
        return found[0] if found else None

    def _to_join(self, owner: int, size: int) -> Iterator[int]:
        """Yield the owner's last blocks, the very last first, that a new block of this size takes in."""
        select = f"SELECT number, size FROM {self.table} WHERE owner = ? ORDER BY last DESC"
        for block, its_size in self.db.execute(select, (owner,)):
            if its_size > max(2 * size, _ALWAYS_JOINED_BYTES) or its_size + size > BLOCK_BYTES:
                return
            size += its_size
            yield block

    def _take(self, block: int) -> Entries:
        select = f"SELECT content, oldest, newest FROM {self.table} WHERE number = ?"
        entries = _entries(*self.db.execute(select, (block,)).fetchone())
        self.db.execute(f"DELETE FROM {self.table} WHERE number = ?", (block,))
        return entries

    def _write(self, owner: int, entries: Entries) -> None:
        if not (numbers := entries.numbers):
            return
        texts = SEPARATOR.join(entries.texts)
        changed = changed_by_folding(texts)
        signed = signature(fold(texts, changed)) if len(texts) >= SIGNED_FROM_BYTES else None
        steps = msgspec.json.encode([numbers[0], *map(sub, numbers[1:], numbers)])
        extent = owner, numbers[-1], entries.oldest, entries.newest, len(texts)
        insert = f"INSERT INTO {self.table} VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)"
        self.db.execute(insert, (*extent, changed, signed, compress(steps + SEPARATOR + texts)))


def _entries(stored: bytes, oldest: int, newest: int) -> Entries:
    content = Content.of(stored)
    return Entries(content.numbers(), content.texts.split(SEPARATOR), oldest, newest)


def _joined(first: Entries, second: Entries) -> Entries:
    oldest, newest = min(first.oldest, second.oldest), max(first.newest, second.newest)
    return Entries([*first.numbers, *second.numbers], [*first.texts, *second.texts], oldest, newest)


def _without(entries: Entries, numbers: Collection[int]) -> Entries:
    kept = [index for index, number in enumerate(entries.numbers) if number not in numbers]
    return entries._replace(numbers=[entries.numbers[at] for at in kept], texts=[entries.texts[at] for at in kept])
