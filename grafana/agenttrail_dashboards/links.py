"""Addresses of dashboards and of the viewer."""

from grafana_foundation_sdk.builders.dashboard import DashboardLink
from grafana_foundation_sdk.models.dashboard import DashboardLinkType

from agenttrail_collector.export.loki import LINK_MARGIN_MS
from agenttrail_dashboards.queries import ENTRY_MS

# Grafana expands no environment variable in a dashboard, so the stack replaces this text with the public URL.
VIEWER = "http://127.0.0.1:14318"

# This LogQL stage gives an entry a time range that fits its session. The range ends when the session ended, failed or
# was lost, and is open if the entry does not show that. Events that release 0.1.0 exported do not know the start.
SESSION_RANGE = (
    " | label_format from_ms=`{{ if .started_ms }}{{ sub .started_ms " + str(LINK_MARGIN_MS) + " }}"
    '{{ else }}{{ or .link_from_ms "now-7d" }}{{ end }}`,'
    ' to_ms=`{{ if eq .state "ended" "failed" "lost" }}'
    "{{ add (" + ENTRY_MS + ") (mul .state_s -1000) " + str(LINK_MARGIN_MS) + " }}{{ else }}now{{ end }}`"
)
ROW_LABELS = ("session_id", "from_ms", "to_ms")  # A table needs these for `to_session_of_row`.


def uid(board: str) -> str:
    return f"agenttrail-{board}"


def link(title: str, url: str) -> DashboardLink:
    return DashboardLink(title).type(DashboardLinkType.LINK).url(url).target_blank(url.startswith(VIEWER))


def to_board(title: str, board: str, *variables: str) -> DashboardLink:
    """Link to a dashboard with its own time range, and these variables as they are here."""
    return link(title, f"/d/{uid(board)}?" + "&".join(f"${{{name}:queryparam}}" for name in variables))


def to_session(session_id: str, times: str = "${__url_time_range}") -> DashboardLink:
    return link("Open the session", f"/d/{uid('session')}?var-session=${{{session_id}:percentencode}}&{times}")


def to_session_of_row() -> DashboardLink:
    return to_session("__data.fields.session_id", "from=${__data.fields.from_ms}&to=${__data.fields.to_ms}")


def to_viewer(session: str) -> DashboardLink:
    return link("Open in the viewer", f"{VIEWER}/sessions/${{{session}:percentencode}}")
