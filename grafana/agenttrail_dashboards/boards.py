"""The six dashboards: their menus, time ranges, links, and what they say when they are empty."""

from collections.abc import Sequence

from grafana_foundation_sdk.builders.dashboard import AnnotationQuery, Dashboard, TimePicker
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models import dashboard as models

from agenttrail_dashboards import activity, links, panels, pipeline, queries, spending, variables
from agenttrail_shippers.harnesses import example_command

_TITLES = {
    "fleet": "Fleet",
    "timeline": "Timeline",
    "session": "Session",
    "tail": "Live tail",
    "cost": "Cost and tools",
    "pipeline": "Pipeline",
}
_CONNECT = (
    "**Empty?** Widen the time range and set the menus to All. Reload to update the menus. "
    "To send a machine's sessions here, run `agenttrail up --grafana` on this one, or `agenttrail ship` on another."
)
_NOTES = {
    "session": "**Empty?** Pick a session from the menu or the table at the bottom, and a time range that holds it.",
    "tail": f"**Empty?** Start an agent under `agenttrail run`, such as `agenttrail run -- {example_command()}`. "
    "Reload the page to bring new sessions into the menus.",
    "pipeline": "**Empty?** Prometheus is not reaching the collector. `agenttrail doctor --stack` names what fails.",
}


def build() -> dict[str, models.Dashboard]:
    """Return each dashboard under the name of its file."""
    boards = {
        "fleet": _board("fleet", "1h", variables.menus(), activity.fleet()).refresh("10s"),
        "timeline": _board("timeline", "6h", variables.menus(), activity.timeline())
        .refresh("30s")
        .annotation(_bookmarks(queries.of_chosen_sessions("bookmark")))
        .link(links.link("Viewer", f"{links.VIEWER}/timeline")),
        # No refresh: it would close the spans that the reader has opened.
        "session": _board("session", "24h", variables.for_one_session(), activity.session())
        .annotation(_bookmarks(queries.of_one_session("bookmark")))
        .link(links.to_board("Tail this session", "tail", "session"))
        .link(links.to_viewer("session")),
        # Grafana ignores a refresh interval that the time picker does not list.
        "tail": _board("tail", "5m", variables.for_tail(), activity.tail())
        .refresh("500ms")
        .timepicker(TimePicker().refresh_intervals(["500ms", "1s", "5s", "30s"])),
        "cost": _board("cost", "24h", variables.menus(), spending.cost_and_tools()).refresh("5m"),
        "pipeline": _board("pipeline", "3h", variables.menus(), pipeline.pipeline()).refresh("1m"),
    }
    for name in ("fleet", "tail", "cost", "pipeline"):
        boards[name].link(links.link("Viewer", f"{links.VIEWER}/"))
    return {name: board.build() for name, board in boards.items()}


def _board(
    name: str, period: str, menus: Sequence[Builder[models.VariableModel]], contents: Sequence[panels.Panel]
) -> Dashboard:
    board = Dashboard(_TITLES[name]).uid(links.uid(name)).tags(["agenttrail"]).time(f"now-{period}", "now")
    board.timezone("browser").tooltip(models.DashboardCursorSync.CROSSHAIR).variables(list(menus))
    for other, title in _TITLES.items():
        if other != name:
            board.link(links.to_board(title, other, "harness", *queries.METADATA_MENUS))
    board.with_panel(panels.note(_NOTES.get(name, _CONNECT)).id(1))
    for number, panel in enumerate(contents, 2):
        board.with_panel(panel.id(number))
    return board


def _bookmarks(entries: str) -> AnnotationQuery:
    return (
        AnnotationQuery()
        .name("Bookmarks")
        .datasource(panels.LOKI)
        .enable(True)
        .icon_color("purple")
        .expr(entries + " | line_format `{{ html __line__ }}`")  # Grafana draws an annotation's text as HTML.
        .title_format("Bookmark")
        .tag_keys("agent")
    )
