"""Each type of panel, with the options that all dashboards give it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from string import ascii_uppercase
from typing import TypeVar

from grafana_foundation_sdk.builders import (
    common,
    dashboard,
    logs,
    loki,
    prometheus,
    stat,
    statetimeline,
    table,
    tempo,
    timeseries,
)
from grafana_foundation_sdk.builders import text as text_panel
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.loki import LokiQueryDirection
from grafana_foundation_sdk.models.text import TextMode

LOKI = options.DataSourceRef("loki", "loki")
TEMPO = options.DataSourceRef("tempo", "tempo")
PROMETHEUS = options.DataSourceRef("prometheus", "prometheus")
FULL = 24  # The grid's width.
DOLLARS = "currencyUSD"
MOST_LINES = 5000  # Loki's limit for one query.

Query = loki.Dataquery | prometheus.Dataquery | tempo.Dataquery
Panel = logs.Panel | stat.Panel | statetimeline.Panel | table.Panel | timeseries.Panel | dashboard.Panel
_Panel = TypeVar("_Panel", bound=Panel)


@dataclass(frozen=True)
class Column:
    """A column of a table, from a label or, with a query, from that query's values."""

    title: str
    label: str = ""
    query: str = ""
    unit: str = ""
    width: int = 0
    links: Sequence[dashboard.DashboardLink] = ()
    colours: models.ValueMap | None = None


def loki_now(expr: str) -> loki.Dataquery:
    return loki.Dataquery().datasource(LOKI).expr(expr).query_type("instant")


def loki_range(expr: str, legend: str = "") -> loki.Dataquery:
    return loki.Dataquery().datasource(LOKI).expr(expr).query_type("range").legend_format(legend)


def prometheus_now(expr: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(PROMETHEUS).expr(expr).instant()


def prometheus_range(expr: str, legend: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(PROMETHEUS).expr(expr).range().legend_format(legend)


def value_map(meanings: Mapping[str, tuple[str, str]]) -> models.ValueMap:
    """Give each value a name and a colour."""
    results = {
        value: models.ValueMappingResult(text=name, color=colour, index=index)
        for index, (value, (name, colour)) in enumerate(meanings.items())
    }
    return models.ValueMap(options=results)


def note(markdown: str) -> text_panel.Panel:
    return text_panel.Panel().mode(TextMode.MARKDOWN).content(markdown).transparent(True).span(FULL).height(2)


def single_number(
    title: str, description: str, query: Query, unit: str, width: int, colour: str = "text"
) -> stat.Panel:
    """Show one number, in its colour once it is above zero."""
    steps = [models.Threshold(color="text"), models.Threshold(value=1e-9, color=colour)]
    return (
        _with_queries(stat.Panel(), title, description, [query], width, 4)
        .unit(unit)
        .no_value("0")
        .graph_mode(options.BigValueGraphMode.NONE)
        .color_mode(options.BigValueColorMode.VALUE)
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .thresholds(dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps))
    )


def graph(
    title: str, description: str, queries: Sequence[Query], unit: str, empty: str, width: int = 12
) -> timeseries.Panel:
    return (
        _with_queries(timeseries.Panel(), title, description, queries, width, 8)
        .unit(unit)
        .no_value(empty)
        .axis_soft_min(0)
        .legend(_legend())
        .tooltip(_tooltip(options.TooltipDisplayMode.MULTI))
    )


def bars(title: str, description: str, queries: Sequence[Query], unit: str, empty: str) -> timeseries.Panel:
    return (
        graph(title, description, queries, unit, empty)
        .draw_style(options.GraphDrawStyle.BARS)
        .bar_alignment(options.BarAlignment.AFTER)  # A point sums the step that begins at it.
        .fill_opacity(80)
        .stacking(common.StackingConfig().mode(options.StackingMode.NORMAL))
        .interval("1m")
        .max_data_points(100)
    )


def state_timeline(
    title: str, description: str, queries: Sequence[Query], meanings: models.ValueMap, height: int
) -> statetimeline.Panel:
    return (
        _with_queries(statetimeline.Panel(), title, description, queries, FULL, height)
        .mappings([meanings])
        # Coloured by thresholds, which is the default, the panel would merge values that share a threshold.
        .color_scheme(dashboard.FieldColor().mode(models.FieldColorModeId.FIXED).fixed_color("gray"))
        .merge_values(True)
        .show_value(options.VisibilityMode.AUTO)
        .fill_opacity(85)
        .max_data_points(720)
        .legend(_legend())
        .tooltip(_tooltip(options.TooltipDisplayMode.SINGLE))
    )


def log_lines(
    title: str, description: str, expr: str, height: int, most: int, *, oldest_first: bool = False, width: int = FULL
) -> logs.Panel:
    """Show the newest lines, up to the limit."""
    query = loki_range(expr).max_lines(most).direction(LokiQueryDirection.BACKWARD)
    return (
        _with_queries(logs.Panel(), title, description, [query], width, height)
        .show_time(True)
        .wrap_log_message(True)
        .syntax_highlighting(False)
        .enable_log_details(True)  # A line's links are shown in its details.
        .sort_order(options.LogsSortOrder.ASCENDING if oldest_first else options.LogsSortOrder.DESCENDING)
    )


def waterfall(title: str, description: str, trace_id: str) -> dashboard.Panel:
    query = tempo.Dataquery().datasource(TEMPO).query_type("traceql").query(trace_id)
    return _with_queries(dashboard.Panel().type("traces"), title, description, [query], FULL, 16)


def joined_table(
    title: str,
    description: str,
    columns: Sequence[Column],
    *,
    key: str,
    largest_first: str,
    empty: str,
    hidden: Sequence[str] = (),
    width: int = FULL,
    height: int = 10,
) -> table.Panel:
    """Join instant Loki queries on the label `key`. Hidden labels are there for links to read."""
    queried = [column for column in columns if column.query]
    values = {column.title: f"Value #{name}" for column, name in zip(queried, ascii_uppercase, strict=False)}
    titles = {column.label or values[column.title]: column.title for column in columns}
    names = [*titles, *hidden]
    steps: dict[str, object] = {
        "filterFieldsByName": {"include": {"names": names}},
        "joinByField": {"byField": key, "mode": "outerTabular"},
        "organize": {"indexByName": {name: index for index, name in enumerate(names)}, "renameByName": titles},
    }
    panel = (
        _with_queries(table.Panel(), title, description, [loki_now(column.query) for column in queried], width, height)
        .transformations([models.DataTransformerConfig(name, options=each) for name, each in steps.items()])
        .sort_by([common.TableSortByFieldState().display_name(largest_first).desc(True)])
        .filterable(True)
        .min_width(80)
        .no_value(empty)
        .override_by_regexp("/.*/", _properties({"noValue": "-"}))  # Or each empty cell would repeat that message.
    )
    for column in columns:
        settings = {
            "unit": column.unit,
            "decimals": column.unit == DOLLARS and 2,
            "custom.width": column.width,
            "links": [each.build() for each in column.links],
            "mappings": column.colours and [column.colours],
            "custom.cellOptions": column.colours and {"type": "color-text"},
        }
        if properties := _properties(settings):
            panel.override_by_name(column.title, properties)
    for name in hidden:
        panel.override_by_name(name, _properties({"custom.hideFrom.viz": True}))
    return panel


def _with_queries(
    panel: _Panel, title: str, description: str, queries: Sequence[Query], width: int, height: int
) -> _Panel:
    panel.title(title).description(description).span(width).height(height)
    for query, name in zip(queries, ascii_uppercase, strict=False):
        panel.with_target(query.ref_id(name))
    source = queries[0].build().datasource
    assert source
    panel.datasource(source)
    return panel


def _properties(values: Mapping[str, object]) -> list[models.DynamicConfigValue]:
    return [models.DynamicConfigValue(name, value) for name, value in values.items() if value]


def _legend() -> common.VizLegendOptions:
    legend = common.VizLegendOptions().show_legend(True)
    return legend.display_mode(options.LegendDisplayMode.LIST).placement(options.LegendPlacement.BOTTOM)


def _tooltip(mode: options.TooltipDisplayMode) -> common.VizTooltipOptions:
    return common.VizTooltipOptions().mode(mode).sort(options.SortOrder.DESCENDING)
