"""The rows of the one table that the benchmark prints."""

import math
from collections.abc import Sequence
from typing import NamedTuple

HEADING = "| Measure | agenttrail | Peer | Target |\n| --- | --- | --- | --- |"


class Row(NamedTuple):
    measure: str
    result: str
    peer: str = ""
    target: str = ""
    met: bool = True

    def __str__(self) -> str:
        return f"| {self.measure} | {self.result} | {self.peer} | {self.target}{'' if self.met else ' **missed**'} |"


def under(measure: str, value: float, limit: float, unit: str, more: str = "", peer: str = "", digits: int = 0) -> Row:
    return Row(measure, f"{value:,.{digits}f} {unit}{more}", peer, f"under {limit:,g} {unit}", value < limit)


def percentile(values: Sequence[float], rank: int) -> float:
    return sorted(values)[math.ceil(rank / 100 * len(values)) - 1]


def _name(rank: int) -> str:
    return {50: "median", 100: "worst"}.get(rank, f"p{rank}")


def spread(milliseconds: Sequence[float], rank: int = 95) -> str:
    return ", ".join(f"{_name(at)} {percentile(milliseconds, at):,.0f} ms" for at in sorted({50, rank, 100}))


def delays(measure: str, milliseconds: Sequence[float], rank: int, limit: float, peer: str = "") -> Row:
    """Hold one percentile to the limit. Whatever never arrived is infinite, and is a miss at any rank."""
    met = percentile(milliseconds, rank) < limit and max(milliseconds) < math.inf
    return Row(measure, spread(milliseconds, rank), peer, f"{_name(rank)} under {limit:,g} ms", met)
