"""A large request is stored a part at a time, in protobuf and in JSON alike."""

import asyncio
import json
import re
import threading
from dataclasses import replace

import pytest
from google.protobuf.json_format import MessageToDict

from agenttrail.events import Session
from agenttrail.otlp.encoding import encode_logs
from agenttrail_cli.wiring.receiving import receiver_for
from agenttrail_collector.receivers.bodies import TooLarge
from agenttrail_collector.receivers.intake import Undecodable, receive
from agenttrail_collector.receivers.otlp_json import Json
from agenttrail_collector.receivers.otlp_protobuf import Protobuf
from agenttrail_collector.receivers.pipeline import SIGNALS
from agenttrail_collector.receivers.splitting import HEAD_BYTES, TAIL_BYTES
from support.harnesses.logs import START, event
from support.world import PATIENCE_S, run_async

LOGS = SIGNALS["logs"]
TRACES = SIGNALS["traces"]
TOO_LARGE = "a record or its resource is too large to decode"


def as_protobuf(request):
    return Protobuf(), bytearray(request.SerializeToString())


def document_of(request, **options):
    """Protobuf's JSON has ids in base64, and OTLP's in hex. The collector needs none here."""
    for record in (each for group in request.resource_logs for scope in group.scope_logs for each in scope.log_records):
        record.trace_id = record.span_id = b""
    return MessageToDict(request, **options)


def as_json(request):
    return Json(), bytearray(json.dumps(document_of(request)).encode())


def as_other_json(request):
    document = document_of(request, preserving_proto_field_name=True)
    return Json(), bytearray(json.dumps(document, ensure_ascii=False, indent=1).encode("utf-8-sig"))


@pytest.fixture(params=[as_protobuf, as_json])
def encoded(request):
    return request.param


@pytest.fixture
def always_in_parts(monkeypatch):
    monkeypatch.setattr("agenttrail_collector.receivers.intake._LIGHT_WEIGHT", 0)
    monkeypatch.setattr("agenttrail_collector.receivers.intake._UNWEIGHED_BYTES", 0)
    return replace(LOGS, part_weight=3000)


def send(world, signal, encoding, body):
    """Return the reasons in the reply, the number of commits, and the drops."""
    world.now, commits = START + 100, []
    with world.store() as store:
        store.observer = commits.append
        reply = run_async(receive(receiver_for(store), signal, encoding, body)).reply
    with world.queries() as queries:
        return reply.partial_success.error_message, len(commits), queries.status()["drops"]


def with_texts(*texts):
    request = encode_logs([event("message", at) for at in range(len(texts))])
    for record, text in zip(request.resource_logs[0].scope_logs[0].log_records, texts, strict=True):
        record.body.string_value = text
    return request


@pytest.mark.parametrize("encoded", [as_protobuf, as_json, as_other_json])
def test_the_parts_store_what_the_whole_would(new_world, always_in_parts, encoded):
    sessions = [Session(harness, "s", host=harness) for harness in ("one", "two", "three")]
    request = encode_logs([event("message", at, sessions[at // 10], body=f'"{at}" \\ é 😀') for at in range(30)])
    for group in request.resource_logs:
        group.scope_logs.add(scope={"name": "another"}, log_records=[{}])
    whole, divided = new_world(), new_world()

    (reasons, one, drops), (*same, many, same_drops) = (
        send(whole, LOGS, *as_protobuf(request)),
        send(divided, always_in_parts, *encoded(request)),
    )

    assert (divided.contents(), [reasons], drops) == (whole.contents(), same, same_drops)
    assert (len(whole.events()), reasons[:3], one, many > 3) == (30, "3: ", 1, True)


def test_a_resource_may_come_after_its_records_and_in_pieces(world, always_in_parts):
    (group,) = with_texts(*["x" * 2000] * 2).resource_logs
    pieces = [
        {"scope_logs": group.scope_logs},
        *({"resource": {"attributes": [each]}} for each in group.resource.attributes),
    ]
    inner = b"".join(type(group)(**piece).SerializeToString() for piece in pieces)
    body = bytearray([0x0A, len(inner) & 0x7F | 0x80, len(inner) >> 7]) + inner

    assert (send(world, always_in_parts, Protobuf(), body), len(world.events())) == (("", 2, {}), 2)


@pytest.mark.parametrize("filler", ["word ", 'é "\\😀\n'])
def test_a_huge_text_keeps_its_ends_and_says_how_much_was_cut(world, encoded, filler):
    text = f"First {filler * (9_000_000 // len(filler.encode()))} last"

    assert send(world, LOGS, *encoded(with_texts(text, "Next")))[::2] == ("", {"text cut to 1,000,000 characters": 1})

    kept, following = world.texts("message")
    head, cut, tail = re.split(r"\n\[cut: (\d+) bytes\]\n", kept)
    assert (text.startswith(head), text.endswith(tail), following) == (True, True, "Next")
    assert (len(head) > 200_000, len(tail) > 1000, int(cut) >= len(text.encode()) - 1_000_000) == (True, True, True)


def test_no_half_of_a_secret_is_left_at_a_cut(world, encoded):
    secret = "ghp_" + "Zq7" * 12
    text = f"{' ' * (HEAD_BYTES - 15)}{secret}{' ' * 8_000_000}{secret}{' ' * (TAIL_BYTES - 15)}"
    send(world, LOGS, *encoded(with_texts(text)))

    assert re.fullmatch(r"\s+\[cut: \d+ bytes\]\s+", *world.texts("message"))


@pytest.mark.parametrize("heavy", ["texts", "resource"])
def test_a_record_that_is_too_large_to_decode_costs_only_itself(world, encoded, heavy):
    request = encode_logs([event("message", 0, Session(name, "s"), body=name) for name in ("heavy", "light")])
    group = request.resource_logs[0]
    holder = group.scope_logs[0].log_records[0] if heavy == "texts" else group.resource
    for at in range(9 if heavy == "texts" else 2):
        holder.attributes.add(key=str(at), value={"string_value": "x" * 999_000})

    assert send(world, LOGS, *encoded(request))[::2] == (f"1: {TOO_LARGE}", {TOO_LARGE: 1})
    assert world.texts("message") == ["light"]


def test_a_span_with_too_many_fields_is_left_out(world):
    body = b'{"resourceSpans":[{"scopeSpans":[{"spans":[{"events":[%b{}]}]}]}]}' % (b"{}," * 130_000)

    assert send(world, TRACES, Json(), bytearray(body))[0] == f"1: {TOO_LARGE}"


def test_a_resource_that_would_be_copied_without_end_is_refused_whole(world, encoded):
    resource = {"attributes": [{"key": "k", "value": {"string_value": "x" * 500_000}}]}
    request = LOGS.request(resource_logs=[{"resource": resource, "scope_logs": [{"log_records": [{}] * 2200}]}])

    with pytest.raises(TooLarge, match="counted once for each record, can be 1 GiB at most"):
        send(world, LOGS, *encoded(request))


def test_a_request_that_is_cut_short_stores_no_part(world, always_in_parts, encoded):
    encoding, body = encoded(with_texts(*["x" * 2000] * 5))

    with pytest.raises(Undecodable):
        send(world, always_in_parts, encoding, body[:-9])
    assert world.events() == []


def test_a_live_request_is_stored_while_a_large_one_is_under_way(world):
    reached, go_on = threading.Event(), threading.Event()

    def decode(request):
        reached.set()
        go_on.wait(PATIENCE_S)
        return LOGS.decode(request)

    async def both(receiver):
        large = asyncio.create_task(
            receive(receiver, replace(LOGS, decode=decode), *as_protobuf(with_texts("x" * 2**21)))
        )
        await asyncio.to_thread(reached.wait, PATIENCE_S)
        await receive(receiver, LOGS, *as_protobuf(encode_logs([event("prompt", 0, body="Live")])))
        first = [row["kind"] for row in world.events()]
        go_on.set()
        await large
        return first

    world.now = START
    with world.store() as store:
        assert (run_async(both(receiver_for(store))), len(world.events())) == (["prompt"], 2)
