"""The bars of a stacked chart of cost. Only the costliest values of a label get a part of their own."""

from collections import Counter

from typing_extensions import TypedDict

from agenttrail_collector.queries.usage.periods import BarPeriod
from agenttrail_collector.queries.usage.rows import Amounts, Label, amounts
from agenttrail_collector.queries.usage.sums import Usage
from agenttrail_collector.sessions.prices import BILLION
from agenttrail_collector.spending.totals import SUMS

MOST_SERIES = 7
_PRICE = SUMS.index("price")


class Bar(Amounts):
    period: str
    parts: list[float]  # The dollars of each series, and then of all other values together.


class Chart(TypedDict):
    series: list[str | None]
    bars: list[Bar]  # Only for the periods that have a response.


def chart(usage: Usage, period: BarPeriod, by: Label) -> Chart:
    prices = Counter[str | None]()
    periods: dict[str, dict[str | None, list[int]]] = {}
    for name, (value,), sums in usage.groups(period, [by]):
        prices[value] += sums[_PRICE]
        periods.setdefault(name, {})[value] = sums
    series = [value for value, price in prices.most_common(MOST_SERIES) if price]
    bars: list[Bar] = []
    for name, by_value in periods.items():
        total = [*map(sum, zip(*by_value.values(), strict=True))]
        own = [by_value[value][_PRICE] if value in by_value else 0 for value in series]
        parts = [price / BILLION for price in (*own, total[_PRICE] - sum(own))]
        bars.append({"period": name, "parts": parts, **amounts(total)})
    return {"series": series, "bars": bars}
