"""How a less trusted route says that its event may be one that a better route reports under another id.

The store does the deduplication, and docs/api.md describes it.
"""

from agenttrail.event_data import EventData, MatchRule, Trait


def _rule(on: tuple[Trait, ...], within_s: float | None, subagents: bool) -> MatchRule:
    return {"on": list(on), "within_s": within_s, "subagents": subagents or None}


def copy_of(*on: Trait, within_s: float | None = None, subagents: bool = False) -> EventData:
    """Return the `data` of a copy of the nearest event of its kind that does not differ in these traits.

    With `subagents`, that event may be in one of the session's subagents.
    """
    return {"match": _rule(on, within_s, subagents)}


def follows_call() -> EventData:
    """Return the `data` of a result or a permission whose `call_id` is that of a copied `tool_call`.

    Both ids must be `digest(kind, call_id)`. When the call is matched, this event moves with it.
    """
    return {"match": {"follows_call": True}}


def filler(within_s: float | None = None) -> EventData:
    """Return the `data` of an event that is worth keeping only while its session has no log.

    With `within_s`, it is also a copy of another route's filler that is at most that far away in time.
    """
    rule = MatchRule(filler=True)
    return {"match": rule | _rule((), within_s, subagents=False) if within_s else rule}
