"""Fold the harnesses' own helpers, such as warm-ups, out of a list for people."""

from dataclasses import replace

from agenttrail_collector.queries.events import EventQueries
from agenttrail_collector.queries.session_list import SessionFilter, SessionList


def fold_helpers(wanted: SessionFilter, unfolded: bool) -> SessionFilter:
    return wanted if unfolded else replace(wanted, helper=False)


def folded_away(view: EventQueries, wanted: SessionFilter) -> str:
    """Return a sentence on the helpers that a filter leaves out, if any, so that their cost is not lost from sight."""
    if wanted.helper is not False:
        return ""
    helpers, cost, is_partial = SessionList(view, replace(wanted, helper=True)).costs()
    spent = f", at a cost of {'at least ' if is_partial else ''}${cost:.2f}" if cost >= 0.005 else ""
    subject = "1 helper is" if helpers == 1 else f"{helpers:,} helpers are"
    return f"{subject} folded away{spent}." if helpers else ""
