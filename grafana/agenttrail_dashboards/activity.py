"""The panels of Fleet, Timeline, Session and Live tail: what agents are doing and did."""

from agenttrail.events import LANES
from agenttrail_collector.export.loki import STATE_CODES
from agenttrail_collector.sessions.state import State
from agenttrail_dashboards import links, panels, queries
from agenttrail_dashboards.panels import Column, Panel, loki_now, loki_range
from agenttrail_dashboards.queries import STEP

_COLOURS: dict[State, str] = {
    "working": "green",
    "waiting": "yellow",
    "looping": "purple",
    "stalled": "orange",
    "lost": "dark-orange",
    "failed": "red",
    "idle": "blue",
    "ended": "gray",
}
_STATES_BY_NAME = panels.value_map({state: (state, colour) for state, colour in _COLOURS.items()})
_STATES_BY_CODE = panels.value_map({str(STATE_CODES[state]): (state, colour) for state, colour in _COLOURS.items()})
_OUTCOMES = panels.value_map({"1": ("ok", "blue"), "2": ("denied or cancelled", "yellow"), "3": ("error", "red")})
_OUTCOME_CODE = (
    ' | label_format mark=`{{ if eq .status "error" }}3{{ else if eq .status "denied" "cancelled" }}2'
    "{{ else }}1{{ end }}`"
)
_WHOLE_SESSION = links.to_session_of_row()
_EVENT_AND_TOOL = "{{ .event }}{{ with .tool }} {{ . }}{{ end }}"
_STATES = queries.of_chosen_sessions("state")
_EVENTS = queries.of_chosen_sessions("event")
_TIME = "dateTimeAsLocalNoDateIfToday"
_HARNESS = Column("Harness", "service_name", width=120)
_IN_VIEWER = Column(
    "Viewer",
    "session_key",
    width=150,
    links=[links.to_viewer("__data.fields.session_key")],
)
_IDENTITY_COLUMNS = [
    Column("Agent", "agent", links=[_WHOLE_SESSION]),
    _HARNESS,
    Column("Repository", "repository"),
    Column("Branch", "branch", width=130),
    Column("Ticket", "ticket", width=110),
    Column("Title", "title", links=[_WHOLE_SESSION]),
]
_IDENTITY_LABELS = "session_id, agent, service_name, repository, branch, ticket, state, title, from_ms, to_ms"
_NOT_USAGE = ' | event!="usage"'  # Such an event has only numbers, and there is one for each response.


def _newest(states: str, events: str, labels: str) -> str:
    """Return each session's newest state entry, or its newest event if it has no state entry in the time range."""
    state, event = (queries.newest_per_session(each + links.SESSION_RANGE, labels) for each in (states, events))
    return f"{state} or on (session_key) {event}"


def session_table(title: str, description: str, states: str, events: str, order: str, height: int) -> Panel:
    by = "session_key"
    columns = [
        *_IDENTITY_COLUMNS,
        Column("State", "state", width=90, colours=_STATES_BY_NAME),
        Column("Started", query=queries.least(states, "started_ms", by), unit=_TIME),
        Column("Last seen", query=_newest(states, events, _IDENTITY_LABELS), unit=_TIME),
        Column("Tool calls", query=queries.count(events + queries.CALLS, by), unit="short", width=110),
        Column("Tool errors", query=queries.count(events + queries.TOOL_ERRORS, by), unit="short", width=110),
        Column("Errors", query=queries.count(events + queries.ERRORS, by), unit="short", width=90),
        Column("Tokens", query=queries.total(events + queries.TOTAL_TOKENS, "tokens", by), unit="short", width=100),
        Column("Context", query=queries.last(events, "context_tokens", by, queries.RANGE), unit="short", width=100),
        Column("Cost", query=queries.total(events, "cost_usd", by), unit=panels.DOLLARS, width=90),
        _IN_VIEWER,
    ]
    description += " Counts and sums cover the time range. Tool errors include denied and cancelled calls."
    empty = "No session in this time range."
    return panels.joined_table(
        title, description, columns, key=by, largest_first=order, empty=empty, hidden=links.ROW_LABELS, height=height
    )


def _recent_errors() -> Panel:
    """List the store's errors and failed calls, and the failed end of a turn or session that neither explains."""
    labels = "session_key, session_id, agent, service_name, event, tool, detail"
    failed = _EVENTS + queries.FAILED

    def of_kinds(kinds: str, by: str = f"{labels}, turn_id") -> str:
        return queries.last_seen(f'{failed} | event=~"{kinds}"', by)

    turns = f"{of_kinds('turn_end')} unless on (session_key, turn_id) {of_kinds('error')}"
    sessions = f"{of_kinds('session_end')} unless on (session_key) {of_kinds('error|turn_end')}"
    latest = f"topk(100, max by ({labels}) ({of_kinds('error|tool_result')} or ({turns}) or ({sessions})))"
    ranges = _newest(_STATES, failed, "from_ms, to_ms")
    with_ranges = f"{latest} + on (session_key) group_left (from_ms, to_ms) (0 * ({ranges}))"
    columns = [
        Column("When", query=with_ranges, unit=_TIME, width=170),
        Column("Agent", "agent", width=180, links=[_WHOLE_SESSION]),
        _HARNESS,
        Column("Event", "event", width=120),
        Column("Tool", "tool", width=120),
        Column("Detail", "detail", links=[_WHOLE_SESSION]),
    ]
    return panels.joined_table(
        "Recent errors",
        "The latest 100 failed requests, tool calls, turns and sessions. One that repeats is listed once.",
        columns,
        key="session_id",
        largest_first="When",
        empty="No errors in this time range.",
        hidden=links.ROW_LABELS,
        height=8,
    )


def fleet() -> list[Panel]:
    roots = _STATES + ' | parent_session_id=""'
    counts: list[Panel] = [
        panels.single_number(
            state.capitalize(),
            f"Sessions that are {state} now, without subagents.",
            loki_now(f"count({queries.in_state(roots, state, 'session_key')})"),
            "short",
            width=6 if state == "working" else 3,
            colour=colour,
        )
        for state, colour in _COLOURS.items()
        if state != "ended"
    ]
    newest = queries.newest_per_session(_STATES + links.SESSION_RANGE, f"{_IDENTITY_LABELS}, reason", queries.NOW)
    now = [
        # The state's code is used, so that the sessions that need a person sort first.
        Column("State", query=queries.last(_STATES, "state_code", "session_key"), width=90, colours=_STATES_BY_CODE),
        *_IDENTITY_COLUMNS,
        Column("Why", "reason"),
        Column("For", query=queries.last(_STATES, "state_s", "session_key"), unit="s", width=90),
        Column("As of", query=newest, unit=_TIME, width=110),
        _IN_VIEWER,
    ]
    return [
        *counts,
        panels.joined_table(
            "Now",
            "Each live session's state and the reason for it. A failed or lost one stays for 30 minutes.",
            now,
            key="session_key",
            largest_first="State",
            empty="No agent is running.",
            hidden=links.ROW_LABELS,
        ),
        _recent_errors(),
        panels.log_lines(
            "Activity",
            "The latest events. Click one for its links.",
            _EVENTS
            + _NOT_USAGE
            + ' | event!="state" | line_format `{{ .agent }} | '
            + _EVENT_AND_TOOL
            + " | {{ .detail }}`",
            height=14,
            most=300,
        ),
    ]


def timeline() -> list[Panel]:
    states = queries.state_in_each_step(_STATES, "session_id, agent, service_name")
    swimlanes = panels.state_timeline(
        "Sessions over time",
        "A lane for each session. Where a step holds several states, it shows the one that most needs a person.",
        [loki_range(states, "{{agent}} · {{service_name}} · {{session_id}}")],
        _STATES_BY_CODE,
        height=16,
    )
    return [
        swimlanes.interval("1m")
        .per_page(20)
        .axis_width(320)
        .data_links([links.to_session("__field.labels.session_id")]),
        session_table("Sessions", "Click a heading to sort.", _STATES, _EVENTS, "Started", height=14),
    ]


def session() -> list[Panel]:
    states = queries.of_one_session("state")
    events = queries.of_one_session("event") + ' | event!="state"'  # Those only report on its process and screen.
    others = {
        kind: f'{{kind="{kind}", service_name=~{queries.pattern_of("harness")}}}'
        + queries.metadata_filter(*queries.METADATA_MENUS)
        for kind in ("state", "event")
    }
    marks = [
        loki_range(queries.greatest(f'{events} | lane="{lane}"{_OUTCOME_CODE}', "mark", "lane", STEP), "{{lane}}")
        for lane in LANES
    ]
    return [
        session_table("Session", "Click its agent to fit the time range to it.", states, events, "Started", height=4),
        panels.state_timeline(
            "State",
            "With its bookmarks. Where a step holds several states, it shows the one that most needs a person.",
            [loki_range(queries.state_in_each_step(states, "kind"), "state")],
            _STATES_BY_CODE,
            height=5,
        )
        .interval("1s")
        .axis_width(110),
        panels.state_timeline("Lanes", "When each kind of event happened.", marks, _OUTCOMES, height=7)
        .interval("1s")
        .axis_width(110),
        panels.graph(
            "Context",
            "Its greatest size in each step, and its window where the harness reports one.",
            [
                loki_range(queries.greatest(events, "context_tokens", "kind", STEP), "in use"),
                loki_range(queries.greatest(events, "context_window", "kind", STEP), "window"),
            ],
            "short",
            "No response in this time range gave the size of the context.",
            width=panels.FULL,
        )
        .span_nulls(True)
        .interval("1s")
        .axis_width(110),
        panels.waterfall(
            "Trace",
            "Turns, model calls, tool calls and subagents, whatever the time range. A span appears when it ends.",
            "${trace}",
        ),
        panels.log_lines(
            "Transcript",
            "The events of the lanes that the Lane menu allows. Click one for the link to its span.",
            events
            + _NOT_USAGE
            + queries.metadata_filter("lane")
            + " | line_format `"
            + _EVENT_AND_TOOL
            + " | {{ __line__ }}`",
            height=20,
            most=panels.MOST_LINES,
            oldest_first=True,
            width=12,
        ),
        panels.log_lines(
            "Terminal",
            "The lines of each terminal that showed this session. Only `agenttrail run` records one.",
            f'{{kind="terminal", recording_id=~{queries.pattern_of("recording")}}}',
            height=20,
            most=panels.MOST_LINES,
            oldest_first=True,
            width=12,
        ),
        session_table(
            "Other sessions",
            "Those that the Harness, Repository, Agent and Ticket menus allow.",
            others["state"],
            others["event"],
            "Started",
            height=10,
        ),
    ]


def tail() -> list[Panel]:
    # With all sessions chosen, the second pattern is `.*`, which admits new terminals and those with no session yet.
    terminals = '{kind="terminal", recording_id=~`${recording:regex}|${session:regex}`}'
    return [
        panels.log_lines(
            "Terminals",
            "The latest lines, newest first. Click one for the link to its replay.",
            terminals
            + queries.metadata_filter("harness", *queries.METADATA_MENUS)
            + " | line_format `{{ or .agent .recording_id }} | {{ __line__ }}`",
            height=24,
            most=200,
        )
    ]
