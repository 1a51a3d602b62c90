"""Panels and links, asked about what a collector really exported."""

import json
import math
import re
from collections import defaultdict

import pytest

from agenttrail.events import LANES
from agenttrail_collector.export.loki import STATE_CODES
from support.stack.fleet import ODD_AGENT, ODD_ID, ODD_TICKET, STATES
from support.stack.grafana import BOARDS, PANELS, SOURCES, documented, expressions, filled, parts, variable
from support.stack.logql import names

OLD = ("old-failure", "old-wait")


def ask(stack, target, **chosen):
    """Return the labels and value of each series or line. A graph is asked for one step that spans its range."""
    query = filled(target["expr"], **chosen)
    if target["datasource"]["uid"] == "prometheus":
        return [(labels, value) for labels, value in stack.promql(query) if not math.isnan(value)]
    if query.startswith("{"):
        return [(labels, text) for _, labels, text in stack.logql.lines(query)]
    return stack.logql.series(query, stack.now)


def lines(stack, panel, **chosen):
    return [text for _, text in ask(stack, PANELS[panel]["targets"][0], **chosen)]


def table(stack, name, by, **chosen):
    """Join a table's queries as its transformations say, and return its rows under the values of one column."""
    steps = {each["id"]: each["options"] for each in PANELS[name]["transformations"]}
    titles, rows = steps["organize"]["renameByName"], defaultdict(dict)
    for target in PANELS[name]["targets"]:
        for labels, value in ask(stack, target, **chosen):
            cells = labels | {f"Value #{target['refId']}": value}
            rows[labels.get(steps["joinByField"]["byField"])] |= {titles.get(k, k): v for k, v in cells.items()}
    return {row.get(by): row for row in rows.values()}


def options(stack, board, name, **chosen):
    query = variable(board, name)["query"]
    if "stream" in query:
        return stack.logql.label_values(filled(query["stream"], **chosen), query["label"])
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", query["query"]).groups()
    return sorted({labels[label] for labels, _ in stack.promql(metric) if label in labels})


@pytest.mark.parametrize("name", [name for name, panel in PANELS.items() if panel["type"] != "traces"])
def test_a_panel_gets_data_with_every_label_that_its_legend_columns_and_links_name(stack, name):
    panel, fields = PANELS[name], set()
    for target in panel["targets"]:
        found = ask(stack, target)
        labels = {label for each, _ in found for label in each}
        fields |= labels | {f"Value #{target['refId']}"}

        assert found, target["expr"]
        assert set(re.findall(r"\{\{(\w+)\}\}", target.get("legendFormat", ""))) <= labels

    columns = [column for each in parts(panel.get("transformations")) for column in each.get("names", ())]
    linked = re.findall(r"\$\{__(?:data\.fields|field\.labels)\.(\w+)", json.dumps(panel))
    assert set(linked) <= set(columns or fields) <= fields


def test_every_name_in_a_loki_query_was_sent_on_that_kind_of_entry(stack):
    for query in (*expressions("loki"), *documented("logql")):
        kinds = re.findall(r'\{kind="(\w+)"', query)
        sent = {name for each in stack.logql.entries if each.labels["kind"] in kinds for name in each.fields}

        assert names(filled(query)) - sent == set(), query
        assert "kind" in names(filled(query))


def test_every_metric_and_label_in_a_prometheus_query_was_scraped(stack):
    for query in (*expressions("prometheus"), *documented("promql")):
        metrics = set(re.findall(r"\b(?:(?:agenttrail|loki|tempo)_\w+|up\b)", query))
        scraped = [labels for labels, _ in stack.promql(f'{{__name__=~"{"|".join(metrics)}"}}')]

        assert {each["__name__"] for each in scraped} == metrics != set(), query
        assert names(filled(query)) <= {label for each in scraped for label in each}, query


def test_the_manuals_queries_find_something(stack):
    for uid, language in (("loki", "logql"), ("prometheus", "promql")):
        for query in documented(language):
            assert ask(stack, {"datasource": {"uid": uid}, "expr": query}), query

    named = {name for query in documented("traceql") for name in re.findall(r"(?:span|resource)\.([\w.]+)", query)}
    assert set() < named <= {name for span in stack.tempo.spans for name in span.attributes}


def test_the_menus_list_what_was_sent(stack):
    assert options(stack, "fleet", "harness") == ["claude-code", "codex"]
    assert options(stack, "fleet", "session") == sorted(STATES)
    assert options(stack, "fleet", "session", harness=["claude-code"]) == [ODD_ID, "helper"]
    assert {ODD_AGENT, "api"} < set(options(stack, "fleet", "agent"))
    assert options(stack, "fleet", "ticket") == [ODD_TICKET.replace("`", "'")]


@pytest.mark.parametrize(
    ("chosen", "sessions"),
    [
        ({"agent": ["api", "api-2"]}, {"looping", "stalled"}),
        ({"agent": [ODD_AGENT], "ticket": [ODD_TICKET.replace("`", "'")], "session": [ODD_ID, "lost"]}, {ODD_ID}),
        ({"agent": [".*"]}, set()),
    ],
)
def test_a_chosen_name_matches_itself_and_nothing_else(stack, chosen, sessions):
    found = ask(stack, PANELS["timeline: Sessions over time"]["targets"][0], **chosen)
    counted = ask(stack, PANELS["pipeline: Sessions kept"]["targets"][0], **chosen)

    assert {labels["session_id"] for labels, _ in found} == sessions
    assert sum(value for _, value in counted) == len(sessions)


def test_fleet_shows_who_is_in_which_state_now(stack):
    live = {name: state for name, state in STATES.items() if name not in (*OLD, "ended")}
    rows = table(stack, "fleet: Now", "session_id")
    states = set(live.values()) - {"ended"}
    counts = {state: ask(stack, PANELS[f"fleet: {state.capitalize()}"]["targets"][0])[0][1] for state in states}

    assert {name: row["State"] for name, row in rows.items()} == {name: STATE_CODES[live[name]] for name in live}
    assert (rows["waiting"]["Why"], 540 <= rows["waiting"]["For"] <= 600) == ("Approve Bash: rm notes.txt", True)
    assert counts == {state: [*live.values()].count(state) for state in states}


def test_each_of_the_eight_states_reaches_the_swimlanes(stack):
    panel, lanes = PANELS["timeline: Sessions over time"], defaultdict(list)
    (mapping,) = panel["fieldConfig"]["defaults"]["mappings"]
    for ago in range(960, -1, -60):
        for labels, code in stack.logql.series(filled(panel["targets"][0]["expr"], "1m"), stack.now - ago):
            lanes[labels["session_id"]].append(mapping["options"][f"{code:g}"]["text"])
    recent = {name: state for name, state in STATES.items() if name not in OLD}

    assert {name: state for name, state in recent.items() if state not in lanes[name][-2:]} == {}
    assert len(set(recent.values())) == len(mapping["options"]) == 8
    assert lanes["waiting"] == ["working"] + ["waiting"] * 11  # A state that lasts leaves no gap.
    assert lanes["ended"][2:] == ["ended"]  # For one step, after the two in which it ran.


def test_the_session_table_agrees_with_the_collector(stack):
    rows = table(stack, "timeline: Sessions", "session_id")
    stored = {row["session_id"]: row for row in stack.server.items("sessions") if row["session_id"] in STATES}
    odd, now_ms = rows[ODD_ID], stack.now * 1000

    assert {name: row["State"] for name, row in rows.items()} == STATES
    assert {name: row["Viewer"] for name, row in rows.items()} == {name: row["key"] for name, row in stored.items()}
    assert [odd[each] for each in ("Agent", "Tool calls", "Errors", "Tokens", "Cost")] == [ODD_AGENT, 2, 1, 135, 0.25]
    assert (odd["Started"], int(odd["from_ms"]), odd["to_ms"]) == (now_ms - 101_000, now_ms - 161_000, "now")
    assert int(rows["ended"]["to_ms"]) == now_ms - 240_000


def test_cost_and_tools_add_up(stack):
    model = table(stack, "cost: By model", "Model")["house-model"]
    harnesses = table(stack, "cost: By harness", "Harness")

    assert [model[each] for each in ("Cost", "Input", "Output", "Cache read", "Cache write")] == [
        620.25,
        30,
        15,
        300,
        60,
    ]
    assert {name: row["Cost"] for name, row in harnesses.items()} == {"claude-code": 0.25, "codex": 620}
    assert table(stack, "cost: Most failing tools", "Tool") == {
        "Bash": {"Tool": "Bash", "Failed": 29, "Calls": 33, "Failure rate": pytest.approx(29 / 33)},
        "Read": {"Tool": "Read", "Failed": 1, "Calls": 1, "Failure rate": 1},
    }


def test_a_session_leads_to_its_trace_lanes_transcript_and_terminal(stack):
    chosen = {"session": [ODD_ID]}
    (trace,) = options(stack, "session", "trace", **chosen)
    lanes = [ask(stack, target, **chosen) for target in PANELS["session: Lanes"]["targets"]]

    assert PANELS["session: Trace"]["targets"][0]["query"] == "${trace}"
    assert {"execute_tool Bash", "session helper"} < {each.name for each in stack.tempo.spans if each.trace_id == trace}
    assert [(labels["lane"], mark) for ((labels, mark),) in lanes] == [(x, 3 if x == "tools" else 1) for x in LANES]
    assert lines(stack, "session: Transcript", lane=["conversation"], **chosen) == [
        "prompt | Fix the tests",
        "message | Done.\nAll tests pass.",
    ]
    for session, shown in ((ODD_ID, ["$ make test", "3 passed"]), ("waiting", [])):
        recordings = options(stack, "session", "recording", session=[session])
        assert lines(stack, "session: Terminal", recording=recordings) == shown


def test_the_tail_shows_one_sessions_terminal_or_all_with_those_that_began_later(stack):
    recordings = options(stack, "tail", "recording", session=[ODD_ID])
    own = [f"{ODD_AGENT} | $ make test", f"{ODD_AGENT} | 3 passed"]

    assert lines(stack, "tail: Terminals", recording=recordings, session=[ODD_ID]) == own
    assert lines(stack, "tail: Terminals", recording=[]) == [*own, "unlinked | starting up"]


@pytest.mark.parametrize("board", ["session", "timeline"])
def test_a_bookmark_reaches_the_annotation_query_as_text(stack, board):
    (annotation,) = BOARDS[board]["annotations"]["list"]
    ((ts, labels, text),) = stack.logql.lines(filled(annotation["expr"], session=[ODD_ID]))

    assert (ts, labels[annotation["tagKeys"]], text) == (stack.now - 65, ODD_AGENT, "&lt;b&gt;Look&lt;/b&gt; here")
    assert stack.logql.lines(filled(annotation["expr"], session=["waiting"])) == []


def test_a_line_leads_to_its_span_and_back(stack):
    links = {each["name"]: each for each in SOURCES["loki"]["jsonData"]["derivedFields"]}
    sent = {name for each in stack.logql.entries for name in each.fields}
    line = next(each for each in stack.logql.entries if each.line == "missing.py: error").fields
    address = re.sub(r"\$\$\{__data\.fields\.(\w+)\}", lambda name: line[name[1]], links["span_id"]["url"])
    (pane,) = json.loads(address.replace("$${__value.raw}", line["span_id"]).partition("panes=")[2]).values()
    ids = pane["queries"][0]["query"], pane["panelsState"]["trace"]["spanId"]
    (span,) = (each for each in stack.tempo.spans if (each.trace_id, each.span_id) == ids)
    back = SOURCES["tempo"]["jsonData"]["tracesToLogsV2"]["query"]
    back = back.replace("$${__trace.traceId}", span.trace_id).replace("$${__span.spanId}", span.span_id)

    assert (span.name, stack.logql.texts(back)) == ("execute_tool Read", ["missing.py", "missing.py: error"])
    for name, link in links.items():
        assert [each for each in sent if re.search(link["matcherRegex"], each)] == [name]
        assert set(re.findall(r"__data\.fields\.(\w+)", link["url"])) <= links.keys()
