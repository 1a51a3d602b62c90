"""What the usage page shows of a range. The chart, the table and the total all come from one pass over the totals."""

from collections.abc import Iterable
from typing import cast

from typing_extensions import TypedDict

from agenttrail_collector.queries.usage.periods import BarPeriod
from agenttrail_collector.queries.usage.rows import Amounts, Label, UsageRow, amounts
from agenttrail_collector.queries.usage.sums import Usage
from agenttrail_collector.sessions.prices import BILLION
from agenttrail_collector.spending.totals import SUMS

MOST_SERIES = 7
_SESSIONS = 10
_PRICE = SUMS.index("price")
_OUTPUT = SUMS.index("output")


class Bar(Amounts):
    period: str
    parts: list[float]  # The dollars of each series, and then of all other values together.


class UsageOverview(TypedDict):
    series: list[str | None]  # The costliest values of the label.
    bars: list[Bar]  # Only for the periods that have a response.
    rows: list[UsageRow]  # By the label, the costliest first.
    has_more_rows: bool
    total: Amounts
    unpriced_models: list[str | None]
    sessions: list[UsageRow]  # The costliest.
    retention_s: float  # For how long totals are kept.
    is_any_kept: bool  # Whatever the range and the filters.


def _added(sums: Iterable[list[int]]) -> list[int]:
    return [*map(sum, zip([0] * len(SUMS), *sums, strict=True))]


def _bar(period: str, by_value: dict[str | None, list[int]], series: list[str | None]) -> Bar:
    total = _added(by_value.values())
    own = [by_value[value][_PRICE] if value in by_value else 0 for value in series]
    parts = [price / BILLION for price in (*own, total[_PRICE] - sum(own))]
    return {"period": period, "parts": parts, **amounts(total)}


def overview(usage: Usage, period: BarPeriod, by: Label, most_rows: int) -> UsageOverview:
    by_period: dict[str, dict[str | None, list[int]]] = {}
    by_value: dict[str | None, list[list[int]]] = {}
    for name, (value,), sums in usage.groups(period, [by]):
        by_period.setdefault(name, {})[value] = sums
        by_value.setdefault(value, []).append(sums)
    summed = {value: _added(sums) for value, sums in by_value.items()}
    ranked = sorted(summed, key=lambda value: (-summed[value][_PRICE], -summed[value][_OUTPUT], value or ""))
    series = [value for value in ranked[:MOST_SERIES] if summed[value][_PRICE]]
    total = amounts(_added(summed.values()))
    return {
        "series": series,
        "bars": [_bar(name, values, series) for name, values in by_period.items()],
        "rows": [cast(UsageRow, {str(by): value, **amounts(summed[value])}) for value in ranked[:most_rows]],
        "has_more_rows": len(ranked) > most_rows,
        "total": total,
        "unpriced_models": usage.unpriced_models() if total["unpriced_responses"] else [],
        "sessions": usage.rows(["session"], _SESSIONS),
        "retention_s": usage.retention_s,
        "is_any_kept": usage.is_any_kept(),
    }
