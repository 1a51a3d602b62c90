"""Every panel and menu, shown as Grafana would show what a collector really exported."""

import re
from urllib.parse import quote

import pytest

from agenttrail.times import parse_time
from agenttrail_collector.queries.sessions import reading
from support.harnesses.logs import DAY
from support.stack.dashboard import View
from support.stack.expected import Expected, StoreContents
from support.stack.fleet import ODD_AGENT, ODD_ID, ODD_TICKET, STATES
from support.stack.grafana import BOARDS, PANELS, parts

pytestmark = pytest.mark.soak

RANGES = {"5 minutes": 300, "24 hours": DAY, "7 days": 7 * DAY, "30 days": 30 * DAY}
OF_ONE_SESSION = ("Session", "State", "Lanes", "Context", "Trace", "Transcript", "Terminal")
UNUSUAL = (ODD_ID, "helper", "doubled", "resumed")  # State is checked for every session, and the others for these.
OWN_LOG = "pipeline: agenttrail's own log"  # The store does not hold it, so it has a test of its own.
TICKET = ODD_TICKET.replace("`", "'")


@pytest.fixture(scope="module")
def store(stack):
    with reading(stack.world.data / "store.db", stack.now) as queries:
        return StoreContents(queries, stack.now, stack.logql.oldest)


@pytest.fixture
def last(stack):
    return lambda seconds, **chosen: View(stack.now - seconds, stack.now, chosen)


def rows_of(shown):
    """Return a table's rows, with the text of each state, the value of each other cell, and the row's links."""
    assert len(shown.frames) <= 1, "The queries were not joined."
    fields = [field for frame in shown.frames for field in frame if not field["hidden"]]
    rows = [{"links": set()} for _ in fields[0]["values"]] if fields else []
    for field in fields:
        for row, value, text, links in zip(rows, field["values"], field["texts"], field["links"], strict=True):
            row["links"] |= set(links)
            if value not in (None, ""):
                row[field["name"]] = text if field["name"] == "State" else value
    return [{title: cell for title, cell in row.items() if cell != set()} for row in rows]


def series_of(shown, part, since=0):
    """Return the points that fall on the panel, which ends at the end of the time range."""
    return {
        number["name"]: {
            at // 1000: value
            for at, value in zip(time["values"], number[part], strict=True)
            if since <= at // 1000 <= shown.view.end
        }
        for time, number in shown.frames
    }


def lines_of(shown):
    return next(field["values"] for field in shown.frames[0] if field["name"] == "Line")


def drawn(panel, shown, scrapes):
    match panel["type"]:
        case "stat":
            (number,) = shown.numbers
            return float(number["text"]) if not shown.frames else number["value"]
        case "table":
            return rows_of(shown)
        case "logs":
            return lines_of(shown)
        case "state-timeline":
            return series_of(shown, "texts")
        case "timeseries":
            return series_of(shown, "values", scrapes.full_from if panel["datasource"]["uid"] == "prometheus" else 0)


def comparable(found):
    """Round the numbers, and leave out the order of rows and lines, and each series that has no point."""
    if isinstance(found, dict):
        return {key: comparable(value) for key, value in sorted(found.items()) if value != {}}
    if isinstance(found, set):
        return sorted(found)
    if isinstance(found, list):
        return sorted(map(comparable, found), key=str)
    return round(float(found), 6) if isinstance(found, int | float) else found


def with_hidden_variables(grafana, board, view):
    hidden = [each["name"] for each in BOARDS[board]["templating"]["list"] if each.get("hide")]
    return view._replace(chosen=view.chosen | {name: [*grafana.options(board, name, view)] for name in hidden})


def test_every_panel_shows_what_the_store_holds_at_every_range(stack, store, scrapes, grafana, last, subtests):
    """It is one test so that one worker runs it, and starts logcli only once for each pipeline."""
    every_result = {each["id"] for each in store.events if each["kind"] in ("tool_result", "usage")}

    def check(name, view):
        panel = PANELS[name]
        if panel["type"] == "traces":
            assert panel["targets"][0]["query"] == "${trace}"
            spans = [each for each in stack.tempo.spans if [each.trace_id] == view.chosen["trace"]]
            ids = {each.attributes.get("agenttrail.id") for each in spans}
            assert spans
            assert ids & every_result == Expected(store, scrapes, stack.fleet, view, step=1).trace()
            return
        shown = grafana.show(panel, view)
        found = drawn(panel, shown, scrapes)
        expected = Expected(store, scrapes, stack.fleet, shown.view, shown.step).by_panel(found)[name]()
        assert comparable(found) == comparable(expected)

    for period, seconds in RANGES.items():
        offered = grafana.options("session", "session", last(seconds))
        assert len(offered) >= 15
        for name in sorted(PANELS.keys() - {OWN_LOG}):
            board, _, title = name.partition(": ")
            is_of_one = board == "session" and title in OF_ONE_SESSION
            sessions = [each for each in offered if title == "State" or each in UNUSUAL] if is_of_one else [None]
            for session in sessions:
                view = last(seconds, session=[session]) if session else last(seconds)
                with subtests.test(f"{name}, {period}, {session or 'all'}"):
                    check(name, with_hidden_variables(grafana, board, view))


def test_a_table_counts_calls_and_errors_as_a_sessions_row_does(store, grafana, last):
    rows = {row["Viewer"]: row for row in rows_of(grafana.show(PANELS["timeline: Sessions"], last(DAY)))}
    errors = rows_of(grafana.show(PANELS["fleet: Recent errors"], last(DAY, session=["doubled"])))
    stored = store.rows["doubled"]

    counts = [rows[stored["key"]][each] for each in ("Tool calls", "Tool errors", "Errors")]
    assert counts == [stored[each] for each in ("tool_calls", "tool_errors", "errors")] == [3, 2, 1]
    assert sorted(row["Detail"] for row in errors) == ["No error explains this", "Overloaded", "make: error"]


def test_each_table_has_the_columns_that_it_names_in_their_order_and_formats(grafana, last):
    for name, panel in PANELS.items():
        if panel["type"] == "table":
            view = last(DAY, session=[ODD_ID]) if name == "session: Session" else last(DAY)
            (fields,) = grafana.show(panel, view).frames
            (organize,) = (each["options"] for each in panel["transformations"] if each["id"] == "organize")
            order = sorted(organize["indexByName"], key=organize["indexByName"].get)
            titles = [organize["renameByName"][each] for each in order if each in organize["renameByName"]]
            overridden = {each["options"] for each in parts(panel["fieldConfig"]) if each.get("id") == "byName"}
            # A count that is zero in every row has no column.
            absent = ["Errors"] if name == "session: Session" else []

            assert [each["name"] for each in fields if not each["hidden"]] == [x for x in titles if x not in absent], (
                name
            )
            assert overridden <= {*(each["name"] for each in fields), *absent}, name
            assert panel["options"]["sortBy"][0]["displayName"] in titles, name

    (fields,) = grafana.show(PANELS["session: Session"], last(DAY, session=[ODD_ID])).frames
    texts = {each["name"]: each["texts"][0] for each in fields}
    assert [texts[each] for each in ("State", "Tool calls", "Tokens", "Cost")] == ["working", "2", "135", "$0.25"]
    assert re.search(r"\d+:\d\d:\d\d", texts["Started"])


def test_each_state_has_a_colour_of_its_own_which_is_the_same_in_every_panel(grafana, last):
    colours = set()
    for name in ("timeline: Sessions over time", "timeline: Sessions", "fleet: Now"):
        for frame in grafana.show(PANELS[name], last(DAY)).frames:
            (field,) = (each for each in frame if each["name"] == "State" or " · " in each["name"])
            colours |= set(zip(field["texts"], field["colours"], strict=True))

    assert sorted(state for state, _ in colours) == sorted(set(STATES.values()))
    assert len({colour for _, colour in colours}) == len(colours)


def test_a_swimlane_and_a_log_line_lead_to_their_session(stack, grafana, last):
    view, address = last(300, session=[ODD_ID]), f"/d/agenttrail-session?var-session={quote(ODD_ID, safe='*')}&"
    ((_, lane),) = grafana.show(PANELS["timeline: Sessions over time"], view).frames
    (fields,) = grafana.show(PANELS["fleet: Activity"], view).frames
    (links,) = (each["links"] for each in fields if each["name"] == "link_from_ms")

    assert lane["links"][0] == [address + "${__url_time_range}"]
    assert {link for (link,) in links} == {f"{address}from={(stack.now - 101 - 60) * 1000}&to=now"}


def test_the_collectors_own_log_is_shown_at_every_range(stack, grafana):
    logged = [each for each in stack.logql.entries if each.labels["kind"] == "log"]
    end = logged[-1].ts_ns // 10**9 + 1
    for seconds in RANGES.values():
        lines = lines_of(grafana.show(PANELS[OWN_LOG], View(end - seconds, end, {})))

        assert len(lines) == len(logged)
        assert re.fullmatch(r"\S+ \| agenttrail \S+ started\.", lines[0])


def test_the_session_menu_offers_agents_and_titles_with_the_newest_first(store, grafana, last):
    for board in BOARDS:
        options = grafana.options(board, "session", last(7 * DAY))
        *roots, subagent = options
        starts = [parse_time(store.rows[name]["started_at"]) for name in roots]

        assert (options.keys(), subagent) == (STATES.keys(), "helper")
        assert starts == sorted(starts, reverse=True)
        assert re.fullmatch(r"api · Fix the tests · \d\d-\d\d \d\d:\d\d UTC", options["looping"])


def test_the_other_menus_list_what_was_sent(grafana, last):
    assert [*grafana.options("fleet", "harness", last(DAY))] == ["claude-code", "codex"]
    assert [*grafana.options("fleet", "session", last(DAY, harness=["claude-code"]))] == [ODD_ID, "helper"]
    assert {ODD_AGENT, "api"} < grafana.options("fleet", "agent", last(DAY)).keys()
    assert [*grafana.options("fleet", "ticket", last(DAY))] == [TICKET]
    assert [*grafana.options("fleet", "repository", last(DAY))] == ["example.com/shop"]


def test_the_repository_menu_chooses_its_sessions(grafana, last):
    lanes = grafana.show(PANELS["timeline: Sessions over time"], last(DAY, repository=["example.com/shop"])).frames

    assert {lane["name"].rpartition(" · ")[2] for _, lane in lanes} == {ODD_ID, "helper"}


def test_a_past_range_is_filtered_by_an_agent_that_its_menu_cannot_offer(stack, grafana):
    """Prometheus has nothing from before its first start, so a menu that reloaded there would go back to All."""
    view = View(stack.now - 5 * DAY, stack.now - DAY, {"agent": ["brief"]})

    assert grafana.options("cost", "agent", view) == {}
    assert [each["text"] for each in grafana.show(PANELS["cost: Cost"], view).numbers] == ["$2"]


@pytest.mark.parametrize(
    ("chosen", "sessions"),
    [
        ({"agent": ["api", "api-2"]}, {"looping", "stalled"}),
        ({"agent": [ODD_AGENT], "ticket": [TICKET], "session": [ODD_ID, "lost"]}, {ODD_ID}),
        ({"agent": [".*"]}, set()),
    ],
)
def test_a_chosen_name_matches_itself_and_nothing_else(grafana, last, chosen, sessions):
    lanes = grafana.show(PANELS["timeline: Sessions over time"], last(DAY, **chosen)).frames
    (kept,) = grafana.show(PANELS["pipeline: Sessions kept"], last(DAY, **chosen)).numbers

    assert {lane["name"].rpartition(" · ")[2] for _, lane in lanes} == sessions
    assert kept["text"] == str(len(sessions) or "-")


def test_the_lane_menu_narrows_the_transcript(grafana, last):
    shown = grafana.show(PANELS["session: Transcript"], last(DAY, session=[ODD_ID], lane=["conversation"]))

    assert lines_of(shown) == ["prompt | Fix the tests", "message | Done.\nAll tests pass."]


def test_the_tail_shows_one_sessions_terminal_or_all_with_those_that_began_later(grafana, last):
    one = with_hidden_variables(grafana, "tail", last(300, session=[ODD_ID]))
    own = [f"{ODD_AGENT} | $ make test", f"{ODD_AGENT} | 3 passed"]

    assert lines_of(grafana.show(PANELS["tail: Terminals"], one)) == own
    assert lines_of(grafana.show(PANELS["tail: Terminals"], last(300, recording=[]))) == [
        *own,
        "unlinked | starting up",
    ]
