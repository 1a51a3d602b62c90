"""Find the records in an OTLP request's JSON, make smaller requests of them, and decode those."""

import base64
import codecs
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain
from typing import Any

import msgspec
from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message

from agenttrail.cleaning import MAX_BODY
from agenttrail_collector.receivers.field_count import json_exceeds, json_field_marks
from agenttrail_collector.receivers.limits import MAX_RECORD_BYTES
from agenttrail_collector.receivers.splitting import HEAD_BYTES, TAIL_BYTES, Group, Origin, cut_text, layout_of

_HEX_IDS = ("traceId", "spanId", "parentSpanId")
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"', re.DOTALL)
_UP_TO_A_LONE_SURROGATE = re.compile(
    rb"(?:[^\\]++|\\u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|\\(?!u[dD][89a-fA-F]).)*+\\u[0-9a-fA-F]{4}", re.DOTALL
)
_LONGEST_ESCAPE = 6


def _repair(body: bytearray) -> None:
    """Replace each lone surrogate in place. JSON can hold one, and protobuf crashes on it wherever it is."""
    at = 0
    while found := _UP_TO_A_LONE_SURROGATE.match(body, at):
        at = found.end()
        body[at - 4 : at] = b"fffd"


def _as_protobuf_json(values: dict[str, Any]) -> dict[str, Any]:
    """OTLP writes ids in hex, where protobuf's own JSON has base64."""
    return values | {key: base64.b64encode(bytes.fromhex(values[key])).decode() for key in _HEX_IDS if values.get(key)}


@cache
def _shallow_decoder(request: Descriptor) -> msgspec.json.Decoder[Any]:
    """Return a decoder of the three levels of lists, which leaves the records inside them undecoded."""
    inner: Any = msgspec.Raw
    layout = layout_of(request)
    for name, shared in ((layout.records, "scope"), (layout.scopes, "resource"), (layout.resources, "unused")):
        camel_case = re.sub(r"_(.)", lambda found: found[1].upper(), name)
        spellings = {"items": camel_case, "more": name if name != camel_case else "unused too", "shared": shared}
        lists: list[Any] = [(each, list[inner] | None, None) for each in ("items", "more")]
        inner = msgspec.defstruct(name, [*lists, ("shared", msgspec.Raw, msgspec.Raw(b"{}"))], rename=spellings)
    return msgspec.json.Decoder(inner)


def _items(level: Any) -> Iterator[Any]:
    return chain(level.items or (), level.more or ())


def _text_of(inside: memoryview) -> str:
    """Decode a slice of a JSON string. An escape that was cut in two at either end is dropped."""
    for start in range(_LONGEST_ESCAPE):
        for spare in range(_LONGEST_ESCAPE):
            with suppress(ValueError):
                return str(json.loads(f'"{str(inside[start : len(inside) - spare], "utf-8", "ignore")}"'))
    raise ValueError("The string is malformed.")


class Json:
    def exceeds(self, max_fields: int, body: bytes | bytearray, kind: Descriptor) -> bool:
        return json_exceeds(max_fields, body)

    def fields(self, record: bytes, kind: Descriptor) -> int:
        return json_field_marks(record)

    def records(self, body: bytearray, request: Descriptor) -> Iterator[tuple[Origin, memoryview]]:
        _repair(body)
        document = memoryview(body)[len(codecs.BOM_UTF8) if body.startswith(codecs.BOM_UTF8) else 0 :]
        for group in _items(_shallow_decoder(request).decode(document or b"{}")):
            for scope in _items(group):
                origin = Origin(memoryview(group.shared), memoryview(scope.shared))
                yield from ((origin, memoryview(record)) for record in _items(scope))

    def shortened(self, record: memoryview, kind: Descriptor) -> tuple[bytes, int]:
        kept, copied, cuts = bytearray(), 0, 0
        for start, end in (found.span() for found in _STRING.finditer(record)):
            if len(kept) + start - copied > MAX_RECORD_BYTES:
                break
            if len(inside := record[start + 1 : end - 1]) > MAX_BODY:
                text = cut_text(_text_of(inside[:HEAD_BYTES]), _text_of(inside[-TAIL_BYTES:]), len(inside))
                kept += record[copied:start]
                kept += msgspec.json.encode(text)
                copied, cuts = end, cuts + 1
        kept += record[copied : copied + max(0, MAX_RECORD_BYTES + 1 - len(kept))]
        return bytes(kept), cuts

    def joined(self, groups: Sequence[Group], request: Descriptor) -> bytearray:
        layout = layout_of(request)
        resources, scopes, records = layout.resources.encode(), layout.scopes.encode(), layout.records.encode()
        form = b'{"resource":%b,"%b":[{"scope":%b,"%b":[%b]}]}'
        each = (form % (origin.resource, scopes, origin.scope, records, b",".join(held)) for origin, held in groups)
        return bytearray(b'{"%b":[%b]}' % (resources, b",".join(each)))

    def parse(self, body: bytearray, request: type[Message]) -> Message:
        _repair(body)
        document = {**json.loads(body.decode("utf-8-sig") or "{}", object_hook=_as_protobuf_json)}
        return json_format.ParseDict(document, request(), ignore_unknown_fields=True)
