"""Share a session's total of tokens among its models, from what the total was when each model's last turn ended."""

from collections.abc import Iterable, Mapping

from agenttrail.events import Tokens
from agenttrail_shippers.values import Record, count, mapping, nested, text

_UNKNOWN = ""


def tokens(usage: Record) -> Tokens:
    cached = count(usage.get("cachedInputTokens"))
    return Tokens(max(0, count(usage.get("inputTokens")) - cached), count(usage.get("outputTokens")), cached)


def _last_turns(entries: Iterable[Record], model: str) -> list[tuple[str, str]]:
    """Return each model that responded, in order, with the last turn in which it did."""
    found: list[tuple[str, str]] = []
    for entry in entries:
        if entry.get("kind") == "model_change":
            model = text(nested(entry, ("details", "model")))
        elif entry.get("turnId") and (entry.get("role") == "assistant" or entry.get("type") in ("reasoning", "effect")):
            if found and found[-1][0] == model:
                found.pop()
            found.append((model, text(entry["turnId"])))
    return found


def earlier_tokens(entries: Iterable[Record], turns: Mapping[str, Record], memory: Record) -> dict[str, list[int]]:
    """Return what the models before the latest used. `turns` are those that are still on disk."""
    last_turns = _last_turns(entries, text(memory.get("first_model")))
    seen = mapping(memory.get("totals")) | {name: turn["total"] for name, turn in turns.items() if turn.get("total")}
    needed = {*turns, *(turn for _, turn in last_turns)}
    memory["totals"] = {turn: total for turn, total in seen.items() if turn in needed}
    shares: dict[str, list[int]] = {}
    before = Tokens()
    for model, turn in last_turns[:-1]:
        if turn not in seen:
            return {_UNKNOWN: []}
        after, share = tokens(mapping(seen[turn])), shares.get(model) or Tokens()
        shares[model] = [had + max(0, end - start) for had, start, end in zip(share, before, after, strict=True)]
        before = after
    return shares
