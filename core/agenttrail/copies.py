"""How a lesser route says that its event may be one that a better route reports under another id.

docs/events.md describes the matching, which the store does.
"""

from typing import Any, Literal

# Keys of an event's `data`.
MATCH = "match"
COPIES = "copies"
Trait = Literal["tool", "detail", "tokens", "turn_id", "status", "retried"]
LONGEST_GAP_S = 3600


def copy_of(*on: Trait, within_s: float | None = None, subagents: bool = False) -> dict[str, Any]:
    """Return the `data` of a copy of the nearest event of its kind that does not differ in these traits.

    With `subagents`, that event may be in one of the session's subagents.
    """
    return {MATCH: {"on": list(on), "within_s": within_s, "subagents": subagents or None}}


def follows_call() -> dict[str, Any]:
    """Return the `data` of a result or a permission whose `call_id` is that of a copied `tool_call`.

    Both ids must be `digest(kind, call_id)`. When the call is matched, this event moves with it.
    """
    return {MATCH: {"follows_call": True}}


def filler(within_s: float | None = None) -> dict[str, Any]:
    """Return the `data` of an event that is worth keeping only while its session has no log.

    With `within_s`, it is also a copy of another route's filler that is so near.
    """
    return {MATCH: {"filler": True} | (copy_of(within_s=within_s)[MATCH] if within_s else {})}
