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
_BY_NAME = panels.value_map({state: (state, colour) for state, colour in _COLOURS.items()})
_BY_CODE = panels.value_map({str(STATE_CODES[state]): (state, colour) for state, colour in _COLOURS.items()})
_MARKS = panels.value_map({"1": ("ok", "blue"), "2": ("denied or cancelled", "yellow"), "3": ("error", "red")})
_MARK = (
    ' | label_format mark=`{{ if eq .status "error" }}3{{ else if eq .status "denied" "cancelled" }}2'
    "{{ else }}1{{ end }}`"
)
# A time range that holds the session, with a minute to spare for what its terminal printed before and after.
_EXTENT = (
    " | label_format from_ms=`{{ sub .started_ms 60000 }}`,"
    ' to_ms=`{{ if eq .state "ended" }}{{ add (' + queries.ENTRY_MS + ") 60000 }}{{ else }}now{{ end }}`"
)
_WHOLE_SESSION = links.to_session("__data.fields.session_id", "from=${__data.fields.from_ms}&to=${__data.fields.to_ms}")
_WHAT = "{{ .event }}{{ with .tool }} {{ . }}{{ end }}"
_STATES = queries.sessions("state")
_EVENTS = queries.sessions("event")
_TIME = "dateTimeAsLocalNoDateIfToday"
_HARNESS = Column("Harness", "service_name", width=120)
_IN_VIEWER = Column(
    "Viewer",
    "session_key",
    width=150,
    links=[links.to_viewer("__data.fields.session_key")],
)
_WHO = [
    Column("Agent", "agent", links=[_WHOLE_SESSION]),
    _HARNESS,
    Column("Ticket", "ticket", width=110),
    Column("Title", "title", links=[_WHOLE_SESSION]),
]
_WHO_LABELS = "session_id, agent, service_name, ticket, state, title, from_ms, to_ms"
_FOR_LINKS = ["session_id", "from_ms", "to_ms"]


def session_table(title: str, about: str, states: str, events: str, order: str, height: int) -> Panel:
    by = "session_key"
    columns = [
        *_WHO,
        Column("State", "state", width=90, colours=_BY_NAME),
        Column("Started", query=queries.greatest(states, "started_ms", by), unit=_TIME),
        Column("Last seen", query=queries.newest_per_session(states + _EXTENT, _WHO_LABELS), unit=_TIME),
        Column("Tool calls", query=queries.count(events + queries.CALLS, by), unit="short", width=110),
        Column("Errors", query=queries.count(events + queries.FAILED, by), unit="short", width=90),
        Column("Tokens", query=queries.total(events + queries.TOTAL_TOKENS, "tokens", by), unit="short", width=100),
        Column("Cost", query=queries.total(events, "cost_usd", by), unit=panels.DOLLARS, width=90),
        _IN_VIEWER,
    ]
    about += " Counts and sums cover the time range."
    empty = "No session in this time range."
    return panels.rows(
        title, about, columns, key=by, largest_first=order, empty=empty, hidden=_FOR_LINKS, height=height
    )


def fleet() -> list[Panel]:
    tops = _STATES + ' | parent_session_id=""'
    counts: list[Panel] = [
        panels.number(
            state.capitalize(),
            f"Sessions that are {state} now, without subagents.",
            loki_now(f"count({queries.in_state(tops, state, 'session_key')})"),
            "short",
            width=6 if state == "working" else 3,
            colour=colour,
        )
        for state, colour in _COLOURS.items()
        if state != "ended"
    ]
    newest = queries.newest_per_session(_STATES + _EXTENT, f"{_WHO_LABELS}, reason", queries.NOW)
    now = [
        # From its code, so that those who need a person sort first.
        Column("State", query=queries.last(_STATES, "state_code", "session_key"), width=90, colours=_BY_CODE),
        *_WHO,
        Column("Why", "reason"),
        Column("For", query=queries.last(_STATES, "state_s", "session_key"), unit="s", width=90),
        Column("As of", query=newest, unit=_TIME, width=110),
        _IN_VIEWER,
    ]
    failures = queries.last_seen(_EVENTS + queries.FAILED, "session_id, agent, service_name, event, tool, detail")
    to_session = [links.to_session("__data.fields.session_id")]
    errors = [
        Column("When", query=f"topk(100, {failures})", unit=_TIME, width=170),
        Column("Agent", "agent", width=180, links=to_session),
        _HARNESS,
        Column("Event", "event", width=120),
        Column("Tool", "tool", width=120),
        Column("Detail", "detail", links=to_session),
    ]
    return [
        *counts,
        panels.rows(
            "Now",
            "Each live session's state and the reason for it. A failed or lost one stays for 30 minutes.",
            now,
            key="session_key",
            largest_first="State",
            empty="No agent is running.",
            hidden=_FOR_LINKS,
        ),
        panels.rows(
            "Recent errors",
            "The latest 100 failed requests, tool calls and turns. One that repeats is listed once.",
            errors,
            key="session_id",
            largest_first="When",
            empty="No errors in this time range.",
            hidden=["session_id"],
            height=8,
        ),
        panels.lines(
            "Activity",
            "The latest events. Click one for its links.",
            _EVENTS + ' | event!="usage" | event!="state" | line_format `{{ .agent }} | ' + _WHAT + " | {{ .detail }}`",
            height=14,
            most=300,
        ),
    ]


def timeline() -> list[Panel]:
    by = "session_id, agent, service_name"
    # The highest code keeps a short wait or failure in sight. It would hide the end, so that gets the next step.
    ends = queries.greatest(_STATES + ' | state="ended"', "state_code", by, STEP, offset=STEP)
    states = f"{queries.greatest(_STATES, 'state_code', by, STEP)} or {ends}"
    swimlanes = panels.lanes(
        "Sessions over time",
        "A lane for each session. Where a step holds several states, it shows the one that most needs a person.",
        [loki_range(states, "{{agent}} · {{service_name}} · {{session_id}}")],
        _BY_CODE,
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
    states, events = (
        queries.session("state"),
        queries.session("event") + ' | event!="state"',
    )  # Not what was seen of its process.
    others = {
        kind: f'{{kind="{kind}", service_name=~{queries.chosen("harness")}}}' + queries.having("agent", "ticket")
        for kind in ("state", "event")
    }
    marks = [
        loki_range(queries.greatest(f'{events} | lane="{lane}"{_MARK}', "mark", "lane", STEP), "{{lane}}")
        for lane in LANES
    ]
    return [
        session_table("Session", "Click its agent to fit the time range to it.", states, events, "Started", height=4),
        panels.lanes(
            "State",
            "The session's state, with its bookmarks.",
            [loki_range(queries.last(states, "state_code", "kind", "70s"), "state")],
            _BY_CODE,
            height=5,
        )
        .interval("1s")
        .axis_width(110),
        panels.lanes("Lanes", "When each kind of event happened.", marks, _MARKS, height=7)
        .interval("1s")
        .axis_width(110),
        panels.waterfall(
            "Trace",
            "Turns, model calls, tool calls and subagents, whatever the time range. A span appears when it ends.",
            "${trace}",
        ),
        panels.lines(
            "Transcript",
            "The events of the lanes that the Lane menu allows. Click one for the link to its span.",
            events + queries.having("lane") + " | line_format `" + _WHAT + " | {{ __line__ }}`",
            height=20,
            most=panels.MOST_LINES,
            oldest_first=True,
            width=12,
        ),
        panels.lines(
            "Terminal",
            "The lines of each terminal that showed this session. Only `agenttrail run` records one.",
            f'{{kind="terminal", recording_id=~{queries.chosen("recording")}}}',
            height=20,
            most=panels.MOST_LINES,
            oldest_first=True,
            width=12,
        ),
        session_table(
            "Other sessions",
            "Those that the Harness, Agent and Ticket menus allow.",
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
        panels.lines(
            "Terminals",
            "The latest lines, newest first. Click one for the link to its replay.",
            terminals
            + queries.having("harness", "agent", "ticket")
            + " | line_format `{{ or .agent .recording_id }} | {{ __line__ }}`",
            height=24,
            most=200,
        )
    ]
