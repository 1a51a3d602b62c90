"""Exports wait for a log that is behind its session's telemetry and hooks, so that nothing is sent twice."""

from collections import Counter

import pytest

from support.exports import export, spent_by, spent_in
from support.harnesses.logs import START
from support.stack.receivers import Loki, Tempo


@pytest.mark.parametrize("harness", ["claude", "codex", "gemini", "gptme"])
@pytest.mark.parametrize(("has_shipper", "late_s"), [(True, 40), (True, 3600), (False, 40)])
def test_loki_and_tempo_get_each_event_once_however_late_the_log_is(request, world, harness, has_shipper, late_s):
    routes = vars(request.getfixturevalue(harness))
    write_log = routes.pop("log")
    world.now = START - 10
    if has_shipper:
        world.sync()
    with Loki(clock=lambda: world.now) as loki, Tempo(clock=lambda: world.now) as tempo:

        def export_at(at):
            for name, receiver in (("loki", loki), ("tempo", tempo)):
                world.now = START + at
                export(world, name, receiver.url)

        world.now = START + 21
        for route in routes.values():
            route.send(world)
        export_at(21)
        export_at(late_s)
        assert loki.of("state")
        write_log(world.home)
        world.sync()
        export_at(late_s + 3600)

    stored = [row for row in world.events() if row["kind"] != "usage"]
    sent = [each.metadata for each in loki.of("event") if each.metadata["event"] != "usage"]
    assert Counter(each["event"] for each in sent) == Counter(row["kind"] for row in stored)
    assert (loki.problems, tempo.problems, spent_in(loki)) == ([], [], spent_by(world.sessions().values()))
    spans = Counter(each.name.split()[0] for each in tempo.spans)
    assert (spans["chat"], spans["execute_tool"]) == tuple(len(world.events(kind=k)) for k in ("usage", "tool_result"))
    if has_shipper and late_s < 60:  # Only a question to a person went without its log.
        waited = [each for each in sent if each["event"] != "permission_request"]
        assert {(each["session_key"], each["event_id"]) for each in waited} <= {
            (row["session_key"], row["id"]) for row in stored
        }
        assert {each["span_id"] for each in waited} <= {each.span_id for each in tempo.spans}
