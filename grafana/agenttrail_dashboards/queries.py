"""The pieces of LogQL that panels and rules share. docs/exports.md lists the labels that they can use.

Every aggregation groups `by` something, since Loki would otherwise make a series of each entry's metadata.
"""

from agenttrail.events import FAILURES
from agenttrail_collector.export.loki import STATE_CODES
from agenttrail_collector.sessions.state import State

TOKENS = {
    "Input": "input_tokens",
    "Output": "output_tokens",
    "Cache read": "cache_read_tokens",
    "Cache write": "cache_write_tokens",
}
METADATA_MENUS = ("repository", "agent", "ticket")
RANGE = "$__range"  # The whole of the dashboard's time range.
# A point of a graph covers the step that begins at it. If it covered the step before, Grafana would draw everything
# one step late, and the newest step beyond the edge of the panel. The offset is in milliseconds because Loki cannot
# parse a negative number of days.
STEP = "$__auto offset -${__interval_ms}ms"
STEP_BEFORE = "$__auto"
NOW = "3m"  # A lasting state is repeated each minute, so this window has it even if an export is late.
LAST_MINUTE = "70s"  # For the same reason, this window has any state that lasted until its end.

ENTRY_MS = "unixEpochMillis __timestamp__"
# These three are the store's `tool_calls`, `tool_errors` and `errors`.
CALLS = ' | event="tool_call"'
TOOL_ERRORS = f' | event="tool_result" | status=~"{"|".join(FAILURES)}"'
ERRORS = ' | event="error"'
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
    """Select the entries of the sessions that all the menus allow."""
    return (
        f'{{kind="{kind}", service_name=~{pattern_of("harness")}, session_id=~{pattern_of("session")}}}'
        + metadata_filter(*METADATA_MENUS)
    )


def of_one_session(kind: str) -> str:
    """Select one session's entries, whatever its agent and ticket were called at the time."""
    return f'{{kind="{kind}", session_id=~{pattern_of("session")}}}'


def or_unknown(label: str) -> str:
    """Give a value to a label that some entries lack, so that their row or series has a name."""
    return f' | label_format {label}=`{{{{ or .{label} "unknown" }}}}`'


def count(entries: str, by: str, window: str = RANGE) -> str:
    return f"sum{_by(by)} (count_over_time({entries} {_range(window)}))"


def total(entries: str, field: str, by: str, window: str = RANGE) -> str:
    return f"sum{_by(by)} (sum_over_time({entries} | unwrap {field} {_range(window)}))"


def greatest(entries: str, field: str, by: str, window: str = RANGE) -> str:
    return f"max_over_time({entries} | unwrap {field} {_range(window)}){_by(by)}"


def least(entries: str, field: str, by: str) -> str:
    return f"min_over_time({entries} | unwrap {field} [{RANGE}]){_by(by)}"


def last(entries: str, field: str, by: str, window: str = NOW) -> str:
    return f"last_over_time({entries} | unwrap {field} {_range(window)}){_by(by)}"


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


def state_in_each_step(entries: str, by: str) -> str:
    """Return the highest code of the states that held during each step, whether it is a second or a day long.

    A short wait or failure thus stays visible. That hides a session's end, which is shown in the step after it.
    """
    at_start = last(entries, "state_code", by, LAST_MINUTE)
    during = greatest(entries, "state_code", by, STEP)
    return f"({at_start} > {during}) or {during} or {at_start} or {last(entries, 'state_code', by, STEP_BEFORE)}"


def _range(window: str) -> str:
    length, _, offset = window.partition(" ")
    return f"[{length}] {offset}".rstrip()


def _by(labels: str) -> str:
    return f" by ({labels})" if labels else ""
