"""A dashboard's menus, and the hidden variables that lead from a session to its trace and terminals."""

from grafana_foundation_sdk.builders.dashboard import CustomVariable, QueryVariable
from grafana_foundation_sdk.models.dashboard import VariableHide, VariableOption, VariableRefresh, VariableSort

from agenttrail.events import LANES
from agenttrail_dashboards import queries
from agenttrail_dashboards.panels import LOKI, PROMETHEUS

_ALL = VariableOption(text=["All"], value=["$__all"])
_LABEL_VALUES = 1  # The same number in both data sources' query types.


def _variable(name: str) -> QueryVariable:
    return (
        QueryVariable(name)
        .label(name.capitalize())
        # When a menu reloads and lacks the chosen value, as it may after a zoom, Grafana silently chooses another.
        # It keeps a value from the address through the first load.
        .refresh(VariableRefresh.ON_DASHBOARD_LOAD)
        .sort(VariableSort.ALPHABETICAL_CASE_INSENSITIVE_ASC)
        .regex("/^[^`]*$/")  # A backtick would end the string that the value is put in.
        .allow_custom_value(False)
        .current(VariableOption(text="", value=""))
    )


def _from_loki(name: str, label: str, stream: str) -> QueryVariable:
    query = {"refId": name, "type": _LABEL_VALUES, "label": label, "stream": stream}
    return _variable(name).datasource(LOKI).query(query)


def _from_prometheus(name: str) -> QueryVariable:
    """Loki lists only stream labels, which a repository, an agent and a ticket are not."""
    gauge = "agenttrail_repository_sessions" if name == "repository" else "agenttrail_sessions"
    query = {"refId": name, "qryType": _LABEL_VALUES, "query": f"label_values({gauge}, {name})"}
    return _variable(name).datasource(PROMETHEUS).query(query)


def _multi_select(variable: QueryVariable) -> QueryVariable:
    return variable.multi(True).include_all(True).current(_ALL)


def _session() -> QueryVariable:
    """The data source sorts the label's values, which begin with a sort key. The exporter's `_menu_item` makes them."""
    states = f'{{kind="state", service_name=~{queries.pattern_of("harness")}}}'
    menu = _from_loki("session", "session_menu", states).sort(VariableSort.DISABLED)
    return menu.regex(r"/^\d+ (?<text>[^`]*)`(?<value>[^`]*)$/")


def _filter_menus() -> list[QueryVariable]:
    harness = _from_loki("harness", "service_name", queries.of_all_sessions("state"))
    return [_multi_select(each).all_value(".*") for each in (harness, *map(_from_prometheus, queries.METADATA_MENUS))]


def _hidden_for_session(name: str, kind: str) -> QueryVariable:
    variable = _from_loki(name, f"{name}_id", queries.of_one_session(kind)).hide(VariableHide.HIDE_VARIABLE)
    variable.build().skip_url_sync = True  # If it were in the URL, it could outlive a change of session.
    return variable.refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)  # Nobody chooses its value, so none is lost.


def _recordings() -> QueryVariable:
    return _multi_select(_hidden_for_session("recording", "link"))


def menus() -> list[QueryVariable]:
    return [*_filter_menus(), _multi_select(_session()).all_value(".*")]


def for_tail() -> list[QueryVariable]:
    """The terminals are listed only once, since each refresh would otherwise wait for them."""
    return [*menus(), _recordings().refresh(VariableRefresh.ON_DASHBOARD_LOAD)]


def for_one_session() -> list[QueryVariable | CustomVariable]:
    trace = _hidden_for_session("trace", "state")
    lane = CustomVariable("lane").label("Lane").values(",".join(LANES)).allow_custom_value(False)
    return [
        *_filter_menus(),
        _session(),
        lane.multi(True).include_all(True).all_value(".*").current(_ALL),
        trace,
        _recordings(),
    ]
