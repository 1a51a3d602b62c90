"""The queries and links outside the panels, and the names that all queries use."""

import json
import re

import pytest

from support.stack.fleet import ODD_AGENT, ODD_ID
from support.stack.grafana import BOARDS, SOURCES, documented, expressions, filled
from support.stack.logql import names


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
    for query in map(filled, documented("logql")):
        assert stack.logql.lines(query) if query.startswith("{") else stack.logql.series(query, stack.now), query
    for query in documented("promql"):
        assert stack.promql(query), query

    named = {name for query in documented("traceql") for name in re.findall(r"(?:span|resource)\.([\w.]+)", query)}
    assert set() < named <= {name for span in stack.tempo.spans for name in span.attributes}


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
