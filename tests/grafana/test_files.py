"""What can be told from the committed files alone."""

import json
import re
import subprocess
import sys

import pytest

from support.stack.grafana import (
    BOARDS,
    FOLDER,
    ROOT,
    RULES,
    SOURCES,
    documented,
    expressions,
    filled,
    parts,
    provisioned,
    variable,
)
from support.stack.logql import logcli
from support.tools import tool

MENUS = ("harness", "repository", "agent", "ticket", "session")
COUNT_TRACEQL_ERRORS = """
import { parser } from "@grafana/lezer-traceql";
console.log(JSON.stringify(JSON.parse(process.argv[1]).map((query) => {
  let errors = 0;
  parser.parse(query).iterate({ enter: (node) => void (errors += node.type.isError) });
  return errors;
})));
"""


def test_the_committed_files_are_what_the_generator_writes(tmp_path):
    subprocess.run([sys.executable, "-m", "agenttrail_dashboards", tmp_path], cwd=FOLDER, check=True)
    written = {path.relative_to(tmp_path): path.read_text() for path in tmp_path.rglob("*.*")}
    committed = [*FOLDER.glob("dashboards/*"), FOLDER / "provisioning/alerting/rules.yaml"]

    assert written == {path.relative_to(FOLDER): path.read_text() for path in committed}, "Run `make dashboards`."


def test_lokis_parser_takes_every_query():
    selectors = [each["stream"] for each in parts(BOARDS) if "stream" in each]
    queries = map(filled, [*expressions("loki"), *documented("logql"), *selectors])
    # As one query, since logcli is slow to start.
    whole = "\nor ".join(f"count_over_time({each} [1m])" if each.startswith("{") else f"({each})" for each in queries)

    logcli("fmt", text=whole)
    with pytest.raises(AssertionError, match="without unwrap"):
        logcli("fmt", text=whole + ' or sum_over_time({kind="event"} [1m])')


def test_grafanas_grammar_takes_every_traceql_query():
    queries = documented("traceql")
    command = [tool("node"), "--input-type=module", "--eval", COUNT_TRACEQL_ERRORS, json.dumps([*queries, "{ a = }"])]
    *errors, in_the_broken_one = json.loads(subprocess.check_output(command, cwd=ROOT / "viewer/web"))

    assert (set(errors), in_the_broken_one > 0) == ({0}, True)


def test_every_data_source_and_contact_point_that_is_named_is_provisioned():
    everything = [*parts([BOARDS, RULES, SOURCES])]
    named = {(each["datasource"]["uid"], each["datasource"]["type"]) for each in everything if "datasource" in each}
    (contact,) = provisioned("alerting/contact-points.yaml")["contactPoints"]

    assert named == {(uid, each["type"]) for uid, each in SOURCES.items()} | {("__expr__", "__expr__")}
    assert {each["datasourceUid"] for each in everything if "datasourceUid" in each} == {*SOURCES, "__expr__"}
    assert {rule["notification_settings"]["receiver"] for rule in RULES.values()} == {contact["name"]}


def test_every_link_to_a_dashboard_leads_to_one():
    linked = set(re.findall(r"\bd/([\w-]+)", json.dumps([BOARDS, RULES, SOURCES])))

    assert linked == {board["uid"] for board in BOARDS.values()}


@pytest.mark.parametrize("name", BOARDS)
def test_a_dashboard_has_the_variables_that_it_uses_and_says_what_to_do_when_empty(name):
    board = BOARDS[name]
    used = set(re.findall(r"\$\{([a-z]\w*)", json.dumps(board)))

    assert used == {each["name"] for each in board["templating"]["list"]} >= set(MENUS)
    assert board["panels"][0]["options"]["content"].startswith("**Empty?**")


def test_a_variable_enters_a_query_only_escaped_and_between_backticks():
    for query in (*expressions("loki"), *expressions("prometheus")):
        outside, inside = query.split("`")[::2], query.split("`")[1::2]

        assert "${" not in "".join(outside).replace("${__interval_ms}", "")
        assert set(re.findall(r"\$\{\w+(.*?)\}", "".join(inside))) <= {":regex"}


@pytest.mark.parametrize("name", BOARDS)
def test_no_zoom_or_refresh_reloads_a_menu_which_could_clear_it(name):
    variables = BOARDS[name]["templating"]["list"]
    menus = [each for each in variables if each["type"] == "query" and not each.get("hide")]

    assert {each["name"]: each["refresh"] for each in menus} == dict.fromkeys(MENUS, 1)  # On load.
    assert set(re.findall(r"\$\{?(\w+)", json.dumps([each["query"] for each in menus]))) <= set(MENUS)


def test_the_tail_refreshes_twice_a_second_with_one_query():
    tail = BOARDS["tail"]

    assert tail["refresh"] == "500ms" in tail["timepicker"]["refresh_intervals"]
    assert sum("expr" in each for each in parts(tail)) == 1
    assert {variable("tail", each["name"])["refresh"] for each in tail["templating"]["list"]} == {1}  # On load.


def test_the_manual_names_every_dashboard_and_rule():
    manual = (ROOT / "docs/grafana.md").read_text()

    assert [each["title"] for each in (*BOARDS.values(), *RULES.values()) if each["title"] not in manual] == []
