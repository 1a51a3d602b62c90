"""Find the texts in blocks that hold all the terms of a query."""

import json
from collections.abc import Collection, Iterator
from typing import NamedTuple

from agenttrail_collector.database.block_folding import SEPARATOR, fold
from agenttrail_collector.database.matching import Query
from agenttrail_collector.database.signatures import Probe
from agenttrail_collector.database.text_blocks import Content, Texts

_COLUMNS = "number, owner, oldest, newest, signature"


class Block(NamedTuple):
    number: int
    owner: int
    oldest: int
    newest: int
    signature: bytes | None


class BlockSearch:
    def __init__(self, texts: Texts, query: Query) -> None:
        self._texts = texts
        longest_first = sorted(query.terms, key=lambda term: len(term.typed), reverse=True)
        self._terms = [[reading.encode() for reading in term.readings] for term in longest_first]
        self._probes = [[Probe([reading]) for reading in readings] for readings in self._terms]

    def newest_first(self, owners: Collection[int] | None, since_us: int, until_us: int) -> Iterator[Block]:
        """Yield the blocks of these owners, or of all, that may have texts between these times."""
        select = f"""SELECT {_COLUMNS} FROM {self._texts.table} WHERE newest >= ?1 AND oldest <= ?2
            AND (?3 IS NULL OR +owner IN (SELECT value FROM json_each(?3))) ORDER BY newest DESC"""
        among = None if owners is None else json.dumps([*owners])
        return map(Block._make, self._texts.db.execute(select, (since_us, until_us, among)))

    def of_owner(self, owner: int) -> Iterator[Block]:
        select = f"SELECT {_COLUMNS} FROM {self._texts.table} WHERE owner = ?"
        return map(Block._make, self._texts.db.execute(select, (owner,)))

    def may_match(self, block: Block) -> bool:
        signature = block.signature
        return not signature or all(any(probe.may_occur_in(signature) for probe in each) for each in self._probes)

    def matches(self, block: Block) -> list[int]:
        """Read the block, and return the numbers of its texts that match."""
        select = f"SELECT changed_by_folding, content FROM {self._texts.table} WHERE number = ?"
        changed, stored = self._texts.db.execute(select, (block.number,)).fetchone()
        content = Content.of(stored)
        folded = fold(content.texts, changed)
        if not all(any(map(folded.__contains__, readings)) for readings in self._terms):
            return []
        parts = folded.split(SEPARATOR)
        found: Collection[int] = range(len(parts))
        for readings in self._terms:
            if not (found := {index for reading in readings for index in found if reading in parts[index]}):
                return []
        all_numbers, texts = content.numbers(), content.texts.split(SEPARATOR)
        numbers = [all_numbers[index] for index in found]
        self._texts.remember(numbers, [texts[index] for index in found])
        return numbers
