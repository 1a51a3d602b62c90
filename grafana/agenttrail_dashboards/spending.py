"""The panels of Cost and tools. They ask Loki, whose sums are exact and include history."""

from agenttrail_dashboards import activity, panels, queries
from agenttrail_dashboards.panels import DOLLARS, Column, Panel, loki_now, loki_range
from agenttrail_dashboards.queries import STEP, TOKENS

_EVENTS = queries.of_chosen_sessions("event")
_RESULTS = _EVENTS + queries.RESULTS + queries.or_unknown("tool")
_NOTHING = "Nothing was spent in this time range."


def cost_and_tools() -> list[Panel]:
    cost = loki_now(queries.total(_EVENTS, "cost_usd", ""))
    tokens: list[Panel] = [
        panels.single_number(
            f"{name} tokens", "In this time range.", loki_now(queries.total(_EVENTS, field, "")), "short", 4
        )
        for name, field in TOKENS.items()
    ]
    cost_by_harness = queries.total(_EVENTS, "cost_usd", "service_name", STEP)
    tokens_by_model = queries.total(
        _EVENTS + queries.TOTAL_TOKENS + queries.or_unknown("model"), "tokens", "model", STEP
    )
    return [
        panels.single_number(
            "Cost", "Reported, or else at list prices. A model with no price adds nothing.", cost, DOLLARS, 8
        ),
        *tokens,
        panels.bars(
            "Cost over time", "By harness.", [loki_range(cost_by_harness, "{{service_name}}")], DOLLARS, _NOTHING
        ),
        panels.bars("Tokens over time", "By model.", [loki_range(tokens_by_model, "{{model}}")], "short", _NOTHING),
        _spent_by("Model", "model", width=12),
        _spent_by("Harness", "service_name", width=12),
        _spent_by("Repository", "repository", width=12),
        _spent_by("Project", "project", width=12),
        _slowest_tools(),
        _failing_tools(),
        activity.session_table(
            "Sessions by cost",
            "A subagent has its own row.",
            queries.of_chosen_sessions("state"),
            _EVENTS,
            "Cost",
            height=10,
        ),
    ]


def _spent_by(name: str, label: str, width: int) -> Panel:
    events = _EVENTS + queries.or_unknown(label)
    columns = [
        Column(name, label),
        Column("Cost", query=queries.total(events, "cost_usd", label), unit=DOLLARS, width=90),
        *(
            Column(title, query=queries.total(events, field, label), unit="short", width=110)
            for title, field in TOKENS.items()
        ),
    ]
    title, description = f"By {name.lower()}", "Cost and tokens in this time range."
    return panels.joined_table(
        title, description, columns, key=label, largest_first="Cost", empty=_NOTHING, width=width, height=8
    )


def _slowest_tools() -> Panel:
    columns = [
        Column("Tool", "tool"),
        Column("Median", query=queries.quantile(0.5, _RESULTS, "duration_s", "tool"), unit="s"),
        Column("95th percentile", query=queries.quantile(0.95, _RESULTS, "duration_s", "tool"), unit="s"),
        Column("Longest", query=queries.greatest(_RESULTS, "duration_s", "tool"), unit="s"),
        Column("In all", query=queries.total(_RESULTS, "duration_s", "tool"), unit="s"),
    ]
    return panels.joined_table(
        "Slowest tools",
        "Of the calls whose duration is known.",
        columns,
        key="tool",
        largest_first="95th percentile",
        empty="No tool was called in this time range.",
        width=12,
    )


def _failing_tools() -> Panel:
    calls = queries.count(_EVENTS + queries.CALLS + queries.or_unknown("tool"), "tool")
    finished, failed = queries.count(_RESULTS, "tool"), queries.count(_RESULTS + queries.FAILED, "tool")
    columns = [
        Column("Tool", "tool"),
        Column("Failed", query=failed, unit="short"),
        Column("Calls", query=f"{calls} and {failed}", unit="short"),
        Column("Finished", query=f"{finished} and {failed}", unit="short"),
        Column("Failure rate", query=f"{failed} / {finished}", unit="percentunit"),
    ]
    return panels.joined_table(
        "Most failing tools",
        "The rate is of the calls that finished. A denied or cancelled call is not a failure.",
        columns,
        key="tool",
        largest_first="Failed",
        empty="No tool call failed in this time range.",
        width=12,
    )
