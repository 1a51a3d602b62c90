"""How Loki cuts a metric query into pieces, and refuses the whole if one piece ends before its lookback.

It follows pkg/querier/queryrange and pkg/querier/limits/validation.go in Loki's source.
"""

import re

from support.stack.receivers import amount

_WINDOW = re.compile(r"\[(\d+[smhd])\]")


def _first_piece_of_an_instant(limits, query, at):
    """Return when the oldest piece ends. The lookback is not applied to a window before it is cut."""
    interval = amount(limits.get("split_instant_metric_queries_by_interval", "1h"))
    window = max(map(amount, _WINDOW.findall(query)), default=0)
    return at - (window - 1) // interval * interval if 0 < interval < window else at


def _first_piece_of_a_range(limits, start, end, step):
    """Return when the oldest piece ends: at the last step before a multiple of the interval."""
    interval = amount(limits.get("split_queries_by_interval", "1h"))
    if interval <= step:
        return end
    boundary = (start // step * step // interval + 1) * interval
    return min(end, (boundary - 1) // step * step)


def refusal(config, query, start, end, now, step=None):
    """Return Loki's error for a metric query, or None. One with no step is an instant query, at `end`."""
    limits = config["limits_config"]
    oldest = now - amount(limits["max_query_lookback"])
    if end < oldest:  # The answer is empty, and nothing is cut.
        return None
    if step:
        first_end = _first_piece_of_a_range(limits, max(start, oldest), end, step)
    else:
        first_end = _first_piece_of_an_instant(limits, query, end)
    return "this data is no longer available, it is past now - max_query_lookback" if first_end < oldest else None
