"""Fold the harnesses' own helpers, such as warm-ups, out of a list for people."""

from collections.abc import Sequence
from typing import NamedTuple

from agenttrail_collector.queries.rows import SessionRow


class Folded(NamedTuple):
    listed: list[SessionRow]
    summary: str  # A sentence on what was left out, so that its cost is not lost from sight. Empty if nothing was.


def fold_helpers(rows: Sequence[SessionRow], unfolded: bool) -> Folded:
    helpers = [row for row in rows if row["helper"]]
    if unfolded or not helpers:
        return Folded(list(rows), "")
    cost = sum(row["cost_usd"] or 0 for row in helpers)
    is_partial = any(row["cost_usd"] is None or row["unpriced_responses"] for row in helpers)
    spent = f", at a cost of {'at least ' if is_partial else ''}${cost:.2f}" if cost >= 0.005 else ""
    subject = "1 helper is" if len(helpers) == 1 else f"{len(helpers):,} helpers are"
    return Folded([row for row in rows if not row["helper"]], f"{subject} folded away{spent}.")
