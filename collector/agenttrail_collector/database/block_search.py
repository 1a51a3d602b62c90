"""Find the texts in blocks that hold all the terms of a query."""

import json
from collections.abc import Collection, Iterator
from typing import NamedTuple

from agenttrail_collector.database.block_folding import SEPARATOR, bearing_on, fold
from agenttrail_collector.database.compression import decompress_start
from agenttrail_collector.database.matching import Query
from agenttrail_collector.database.signatures import Probe
from agenttrail_collector.database.text_blocks import Content, Texts

_COLUMNS = "number, owner, oldest, newest, changed_by_folding, signature, CASE WHEN signature IS NULL THEN content END"


class Block(NamedTuple):
    number: int
    owner: int
    oldest: int
    newest: int
    changed_by_folding: str | None
    signature: bytes | None
    content: bytes | None  # A block without a signature is sure to be read, so its content comes along.


class BlockSearch:
    def __init__(self, texts: Texts, query: Query) -> None:
        self._texts = texts
        longest_first = sorted(query.terms, key=lambda term: len(term.typed), reverse=True)
        self._readings = tuple(reading for term in query.terms for reading in term.readings)
        self._terms = [[reading.encode() for reading in term.readings] for term in longest_first]
        self._probes = [[*map(Probe, readings)] for readings in self._terms]

    def newest_first(self, owners: Collection[int] | None, since_us: int, until_us: int) -> Iterator[Block]:
        """Yield the blocks of these owners, or of all, that may have a match between these times."""
        select = f"""SELECT {_COLUMNS} FROM {self._texts.table} WHERE newest >= ?1 AND oldest <= ?2
            AND (?3 IS NULL OR +owner IN (SELECT value FROM json_each(?3))) ORDER BY newest DESC"""
        among = None if owners is None else json.dumps([*owners])
        return filter(self._may_match, map(Block._make, self._texts.db.execute(select, (since_us, until_us, among))))

    def of_owner(self, owner: int) -> Iterator[Block]:
        """Yield the owner's blocks that may have a match, the last first, since it is the smallest."""
        select = f"SELECT {_COLUMNS} FROM {self._texts.table} WHERE owner = ? ORDER BY last DESC"
        return filter(self._may_match, map(Block._make, self._texts.db.execute(select, (owner,))))

    def _may_match(self, block: Block) -> bool:
        if signature := block.signature:
            for probes in self._probes:
                for probe in probes:
                    if probe.may_occur_in(signature):
                        break
                else:
                    return False
        return True

    def _content(self, block: Block) -> Content:
        select = f"SELECT content FROM {self._texts.table} WHERE number = ?"
        return Content.of(block.content or self._texts.db.execute(select, (block.number,)).fetchone()[0])

    def _matching(self, block: Block, texts: bytes) -> list[int]:
        """Return the indexes of those that match among these texts of the block."""
        changed = block.changed_by_folding
        folded = fold(texts, changed and bearing_on(self._readings, changed))
        if not all(any(map(folded.__contains__, readings)) for readings in self._terms):
            return []
        parts = folded.split(SEPARATOR)
        found: Collection[int] = range(len(parts))
        for readings in self._terms:
            found = {index for reading in readings for index in found if reading in parts[index]}
        return sorted(found)

    def matches(self, block: Block, among: Collection[int] | None = None) -> list[int]:
        """Read the block, and return the numbers of its texts that match. With `among`, the others are passed over."""
        content = self._content(block)
        if among is None:
            if not (found := self._matching(block, content.texts)):
                return []
            entries = [*zip(content.numbers(), content.texts.split(SEPARATOR), strict=True)]
        else:
            every = zip(content.numbers(), content.texts.split(SEPARATOR), strict=True)
            entries = [(number, text) for number, text in every if number in among]
            found = self._matching(block, SEPARATOR.join([text for _, text in entries]))
        numbers = [entries[index][0] for index in found]
        self._texts.remember(numbers, [entries[index][1] for index in found])
        return numbers

    def first_matches(self, block: Block) -> list[int]:
        """Return some of `matches`, from only the start of the block. A frequent term is mostly there."""
        if not block.signature or block.changed_by_folding is None:  # It is small, or its texts must be folded whole.
            return []
        with self._texts.db.blobopen(self._texts.table, "content", block.number, readonly=True) as stored:
            steps, _, start = decompress_start(stored).partition(SEPARATOR)
        content = Content(steps, start[: max(0, start.rfind(b"\n"))])
        found = self._matching(block, content.texts)
        return [*map(content.numbers().__getitem__, found)] if found else []
