"""Telemetry and hooks as the harnesses send them, and a way to deliver them beside a log in every order."""

import json
import os
from itertools import permutations
from unittest.mock import patch

from google.protobuf.json_format import ParseDict

from agenttrail_cli.wiring.receiving import receiver_for
from agenttrail_collector.receivers.pipeline import SIGNALS
from agenttrail_shippers.hooks import spool
from agenttrail_shippers.hooks.delivery import HookShipper
from agenttrail_shippers.source import Machine
from support.harnesses.logs import START

_TYPES = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}


def nanoseconds(at):
    return START * 10**9 + round(at * 1000) * 10**6


def _attributes(values):
    return [{"key": key, "value": {_TYPES[type(value)]: value}} for key, value in values.items()]


class Telemetry:
    def __init__(self, service, **resource):
        self.resource = {"attributes": _attributes({"service.name": service} | resource)}
        self.logs, self.spans = [], []

    def log(self, at, name, values=(), **more):
        attributes = _attributes({"event.name": name} | dict(values) | more)
        self.logs.append({"timeUnixNano": nanoseconds(at), "attributes": attributes})
        return self

    def span(self, began, at, name, values=(), trace="AAAA", parent="", events=(), **more):
        self.spans.append(
            {
                "name": name,
                "traceId": trace,
                "spanId": f"{len(self.spans):04}",
                "parentSpanId": parent,
                "startTimeUnixNano": nanoseconds(began),
                "endTimeUnixNano": nanoseconds(at),
                "attributes": _attributes(dict(values) | more),
                "events": [{"name": name, "timeUnixNano": nanoseconds(at)} for at, name in events],
            }
        )
        return self

    def send(self, world):
        """Return what the collector said that it refused."""
        requests = {
            "logs": {"resourceLogs": [{"resource": self.resource, "scopeLogs": [{"logRecords": self.logs}]}]},
            "traces": {"resourceSpans": [{"resource": self.resource, "scopeSpans": [{"spans": self.spans}]}]},
        }
        with world.store() as store:
            receiver = receiver_for(store)
            replies = [
                receiver.export(SIGNALS[name], ParseDict(request, SIGNALS[name].request()))
                for name, request in requests.items()
            ]
        return "".join(reply.partial_success.error_message for reply in replies)


def put(world, source, payload, at=0, leader=0):
    """The hook's Unix session is led by `leader`, whatever started the tests. In a container it may be unknown: 0."""
    with patch.dict(os.environ, AGENTTRAIL_HOME=str(world.data)), patch("os.getsid", return_value=leader):
        spool.put(source, payload, nanoseconds(at))


def deliver_hooks(world):
    with world.store() as store:
        machine = Machine(world.host, world.home, world.home)
        HookShipper(world.data, store, lambda: machine, lambda lost: store.receive([], lost)).step()


class Hooks:
    def __init__(self, harness, session):
        self.harness, self.common, self.fired = harness, {"session_id": session, "cwd": "/work/shop"}, []

    def fire(self, at, name, **fields):
        self.fired.append((at, self.common | {"hook_event_name": name} | fields))
        return self

    def send(self, world):
        """Deliver the hooks one at a time, as happens when they are live."""
        for at, payload in self.fired:
            put(world, self.harness, json.dumps(payload).encode(), at)
            deliver_hooks(world)


def in_every_order(new_world, write_log, *signals):
    """Deliver the log and the signals, each twice, and return one of the worlds, which must all be the same."""

    def read_log(world):
        if not any(world.home.iterdir()):
            write_log(world.home)
        (world.data / "checkpoints.db").unlink(missing_ok=True)
        world.sync()

    routes, outcomes = [*([read_log] if write_log else []), *(each.send for each in signals)], []
    for order in permutations(routes):
        world = new_world()
        world.now = START + 600
        for route in order * 2:
            assert not route(world)
        sessions, events = world.contents()
        events = [
            row | {"first_id": None, "data": {k: v for k, v in row["data"].items() if k not in ("copies", "match")}}
            for row in events
        ]
        outcomes.append((sessions, events))
        assert outcomes[-1] == outcomes[0]
    return world
