"""What a conversation's base state says of each response. Its tokens, cost and latency are in three separate lists."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from typing import NamedTuple, TypedDict

from agenttrail.events import Tokens
from agenttrail_shippers.parser import recall
from agenttrail_shippers.values import Record, count, mapping, mappings, nested, number, text

_OF_SUBAGENTS = ("task:", "delegate:")


class Run(NamedTuple):
    """The conversation was opened at this local time, with this model. It is saved as a list."""

    opened_at: str
    model: str


class Response(TypedDict):
    key: str
    id: str  # The `llm_response_id` of its events.
    is_main: bool  # The agent itself asked for it, and not its condenser or another helper.
    model: str
    runs: list[Run]  # Those that used another model than the lists say.
    tokens: Tokens
    window: int
    cost_usd: float | None
    at: float | None
    latency_s: float | None


def bare_model(model: object) -> str:
    """Drop the provider that comes before a model's name."""
    return text(model).partition("/")[2] or text(model)


def _tokens(usage: Record) -> Tokens:
    """The prompt's count includes both cache counts, except with a provider that leaves one out."""
    fresh, read, written = (count(usage.get(f"{name}_tokens")) for name in ("prompt", "cache_read", "cache_write"))
    for cached in (read, written):
        fresh -= cached if cached <= fresh else 0
    return Tokens(fresh, count(usage.get("completion_tokens")), read, written)


def _grouped(entries: object, key: str) -> defaultdict[str, deque[Record]]:
    groups = defaultdict[str, deque[Record]](deque)
    for entry in mappings(entries):
        groups[text(entry.get(key))].append(entry)
    return groups


def _listed(purpose: str, metrics: Record, is_main: bool, runs: list[Run]) -> Iterator[Response]:
    usages = mappings(metrics.get("token_usages"))
    latencies, costs = (
        _grouped(metrics.get("response_latencies"), "response_id"),
        _grouped(metrics.get("costs"), "model"),
    )
    # A cost names no response, and a free one has none. So costs are used only for a model that has one for each.
    uses = Counter(text(usage.get("model")) for usage in usages)
    priced = {model for model, listed in costs.items() if len(listed) == uses[model]}
    for index, usage in enumerate(usages):
        model, response_id = text(usage.get("model")), text(usage.get("response_id"))
        cost = costs[model].popleft() if model in priced else {}
        latency = latencies[response_id].popleft() if latencies[response_id] else {}
        yield Response(
            key=f"{purpose} {index}",
            id=response_id,
            is_main=is_main,
            model=bare_model(model),
            runs=runs,
            tokens=_tokens(usage),
            window=count(usage.get("context_window")),
            cost_usd=number(cost.get("cost")) or None,
            at=number(cost.get("timestamp")),
            latency_s=number(latency.get("latency")),
        )


def opened_at(base: Record) -> str:
    return text(nested(base, ("agent", "agent_context", "current_datetime")))


def _runs(base: Record, purpose: str, metrics: Record, memory: Record) -> list[Run]:
    """The lists go on naming the first model after a resume with another, which only the settings of that run show."""
    runs = recall(memory, purpose, list[Run]) or []
    for llm in map(mapping, (nested(base, ("agent", "llm")), nested(base, ("agent", "condenser", "llm")))):
        model, before = bare_model(llm.get("model")), runs[-1].model if runs else bare_model(metrics.get("model_name"))
        if llm.get("usage_id") == purpose and model and before and model != before:
            memory[purpose] = runs = [*runs, Run(opened_at(base), model)]
    return runs


def responses_in(base: Record, memory: Record, subagents_have_logs: bool) -> list[Response]:
    """Return each response once. A parent repeats its subagents' lists, and a copied model may repeat the agent's."""
    found: list[Response] = []
    agent = nested(base, ("agent", "llm", "usage_id")) or "agent"
    for purpose, metrics in mapping(nested(base, ("stats", "usage_to_metrics"))).items():
        if not (subagents_have_logs and purpose.startswith(_OF_SUBAGENTS)):
            known = {(each["id"], each["tokens"]) for each in found}
            is_main = purpose in (agent, "agent") or purpose.startswith("profile:")
            listed = _listed(purpose, mapping(metrics), is_main, _runs(base, purpose, mapping(metrics), memory))
            found += [each for each in listed if (each["id"], each["tokens"]) not in known]
    return found
