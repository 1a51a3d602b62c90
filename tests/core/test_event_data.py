from dataclasses import replace

import pytest

from agenttrail.event_data import KEYS, read_data, read_match_rule
from agenttrail.events import merge
from support.harnesses.logs import event


def present(values):
    return {name: value for name, value in values.items() if value is not None}


def test_every_declared_key_can_be_read_and_an_absent_one_is_none():
    assert read_data({}) == read_data({"of my own": 1}) == dict.fromkeys(KEYS)


@pytest.mark.parametrize(
    "wrong",
    [{"retried": "yes"}, {"exit_code": True}, {"exit_code": 1.5}, {"since": "1"}, {"process": 1}, {"match": ["on"]}],
)
def test_a_value_of_the_wrong_type_reads_as_absent_and_costs_no_other(wrong):
    right = {"until": 5, "waited_s": 0.5, "waiting": False, "ticket": "", "copies": {"hook": "a"}}

    assert present(read_data(right | wrong)) == right


def test_the_keys_of_a_match_rule_are_checked_too():
    assert present(read_match_rule({"match": {"on": [], "within_s": "soon"}})) == {"on": []}
    assert present(read_match_rule({"match": 1})) == {}


def test_a_less_trusted_route_adds_every_key_but_those_whose_absence_matters():
    logged = event("message")
    heard = replace(logged, route="otlp", data=dict.fromkeys([*KEYS, "of my own"], 1))

    left_out = heard.data.keys() - merge(logged, heard).data.keys()

    of_copies = {"match", "copied", "logged_at", "repeats"}
    assert left_out == {"retried", "may_end_turn", "sender", "note", "unfinished", "partial", *of_copies}


def test_only_these_keys_are_exported_with_their_strings_when_text_is_withheld():
    ids = {"child_session_id", "forked_from", "repeats", "recording", "replaces", "match", "copies", "webhooks"}
    names = {
        "speed",
        "service_tier",
        "action",
        "agent",
        "by",
        "category",
        "device",
        "model",
        "outcome",
        "change",
        "limits",
        "process",
        "sender",
        "ticket",
        "version",
    }

    assert {name for name, key in KEYS.items() if key.holds_no_text} == ids | names
