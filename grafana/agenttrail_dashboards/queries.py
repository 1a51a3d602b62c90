"""The pieces of LogQL that panels and rules share. docs/exports.md lists the labels that they can use.

Every aggregation groups `by` something, since Loki would otherwise make a series of each entry's metadata.
"""

from agenttrail_collector.export.loki import STATE_CODES
from agenttrail_collector.sessions.state import State

TOKENS = {
    "Input": "input_tokens",
    "Output": "output_tokens",
    "Cache read": "cache_read_tokens",
    "Cache write": "cache_write_tokens",
}
RANGE = "$__range"  # The whole of the dashboard's time range.
STEP = "$__auto"  # The time that one point of a graph covers.
NOW = "3m"  # A lasting state is repeated each minute, so this window has it even if an export is late.

ENTRY_MS = "unixEpochMillis __timestamp__"
CALLS = ' | event="tool_result"'
RESULTS = ' | event="tool_result"'
FAILED = ' | status="error"'
TOTAL_TOKENS = " | label_format tokens=`{{ add ." + " .".join(TOKENS.values()) + ' }}` | tokens!="0"'


def pattern_of(variable: str) -> str:
    """Return a pattern for a variable's values. No format of Grafana's escapes quotes too, hence the backticks."""
    return f"`${{{variable}:regex}}`"


def metadata_filter(*names: str) -> str:
    """Filter metadata by the variables of the same names. Unanchored, Loki lets `(api|api-2)` match `my api`."""
    return "".join(f" | {name}=~`^${{{name}:regex}}$`" for name in names)


def of_all_sessions(kind: str) -> str:
    return f'{{kind="{kind}"}}'


def of_chosen_sessions(kind: str) -> str:
    """Select the entries of the sessions that all four menus allow."""
    return (
        f'{{kind="{kind}", service_name=~{pattern_of("harness")}, session_id=~{pattern_of("session")}}}'
        + metadata_filter("agent", "ticket")
    )


def of_one_session(kind: str) -> str:
    """Select one session's entries, whatever its agent and ticket were called at the time."""
    return f'{{kind="{kind}", session_id=~{pattern_of("session")}}}'


def count(entries: str, by: str, window: str = RANGE) -> str:
    return f"sum{_by(by)} (count_over_time({entries} [{window}]))"


def total(entries: str, field: str, by: str, window: str = RANGE) -> str:
    return f"sum{_by(by)} (sum_over_time({entries} | unwrap {field} [{window}]))"


def greatest(entries: str, field: str, by: str, window: str = RANGE, offset: str = "") -> str:
    return f"max_over_time({entries} | unwrap {field} [{window}]{offset and f' offset {offset}'}){_by(by)}"


def last(entries: str, field: str, by: str, window: str = NOW) -> str:
    return f"last_over_time({entries} | unwrap {field} [{window}]){_by(by)}"


def quantile(share: float, entries: str, field: str, by: str) -> str:
    return f"quantile_over_time({share}, {entries} | unwrap {field} [{RANGE}]){_by(by)}"


def last_seen(entries: str, by: str, window: str = RANGE) -> str:
    """Return the time of each group's newest entry, in milliseconds."""
    return greatest(f"{entries} | label_format at=`{{{{ {ENTRY_MS} }}}}`", "at", by, window)


def newest_per_session(entries: str, labels: str, window: str = RANGE) -> str:
    """Return one series for each session, with these labels as its newest entry has them."""
    return f"topk by (session_key) (1, {last_seen(entries, f'session_key, {labels}', window)})"


def in_state(entries: str, state: State, by: str) -> str:
    """Return the sessions that are in this state now."""
    return f"({last(entries, 'state_code', by)} == {STATE_CODES[state]})"


def _by(labels: str) -> str:
    return f" by ({labels})" if labels else ""
