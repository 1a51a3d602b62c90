"""Find the records in an OTLP request's protobuf, and make smaller requests of them, without decoding any."""

from collections.abc import Iterator, Sequence

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import DecodeError, Message

from agenttrail.cleaning import MAX_BODY
from agenttrail_collector.receivers.field_count import (
    FIXED_BYTES,
    SIZED,
    VARINT,
    json_field_marks,
    protobuf_exceeds,
    protobuf_fields,
    varint,
)
from agenttrail_collector.receivers.limits import MAX_NESTING, MAX_RECORD_BYTES, MAX_RECORD_FIELDS
from agenttrail_collector.receivers.splitting import HEAD_BYTES, TAIL_BYTES, Group, Origin, cut_text

_SHARED = 1  # The number of the field that holds a resource or a scope, and of a request's own list.
_LIST = 2  # The number of the list beside it.


def _sized_fields(message: memoryview) -> Iterator[tuple[int, int, int, int]]:
    """Yield each message's or string's field number, and where its tag begins, its value begins and it ends."""
    at, end = 0, len(message)
    try:
        while at < end:
            start, (tag, at) = at, varint(message, at)
            if tag & 7 == SIZED:
                size, begin = varint(message, at)
                if (at := begin + size) <= end:
                    yield tag >> 3, start, begin, at
            elif tag & 7 == VARINT:
                _, at = varint(message, at)
            else:
                at += FIXED_BYTES.get(tag & 7, 0)
            if tag < 8 or tag & 7 > 5 or at > end:
                raise DecodeError
    except IndexError:
        raise DecodeError from None


def _values(message: memoryview, number: int) -> Iterator[memoryview]:
    return (message[begin:end] for found, _, begin, end in _sized_fields(message) if found == number)


def _shared(message: memoryview) -> bytes | memoryview:
    """Return the resource or the scope. Protobuf reads a field that is given twice as its values joined."""
    values = _values(message, _SHARED)
    first, joined = next(values, b""), bytearray()
    for value in values:
        joined += value if joined else bytes(first) + value
    return memoryview(joined) if joined else first


def _field(number: int, value: bytes | bytearray | memoryview) -> bytearray:
    encoded = bytearray()
    for rest in (number << 3 | SIZED, len(value)):
        while rest >= 0x80:
            encoded.append(rest & 0x7F | 0x80)
            rest >>= 7
        encoded.append(rest)
    encoded += value
    return encoded


def _shortened(message: memoryview, kind: Descriptor, depth: int) -> tuple[bytearray, int]:
    if depth > MAX_NESTING:
        raise DecodeError
    kept, copied, cuts = bytearray(), 0, 0
    for number, start, begin, end in _sized_fields(message):
        if end - begin <= MAX_BODY or not (field := kind.fields_by_number.get(number & 0xFFFF)):
            continue
        if len(kept) + start - copied > MAX_RECORD_BYTES:
            break
        value = message[begin:end]
        if field.message_type:
            short, more = _shortened(value, field.message_type, depth + 1)
        elif field.type == field.TYPE_STRING:
            head, tail = (str(each, "utf-8", "ignore") for each in (value[:HEAD_BYTES], value[-TAIL_BYTES:]))
            short, more = bytearray(cut_text(head, tail, len(value)), "utf-8"), 1
        else:
            continue
        kept += message[copied:start]
        kept += _field(number, short)
        copied, cuts = end, cuts + more
    kept += message[copied : copied + max(0, MAX_RECORD_BYTES + 1 - len(kept))]
    return kept, cuts


class Protobuf:
    def exceeds(self, max_fields: int, body: bytes | bytearray, kind: Descriptor) -> bool:
        return protobuf_exceeds(max_fields, body, kind)

    def fields(self, record: bytes, kind: Descriptor) -> int:
        return protobuf_fields(record, kind, MAX_RECORD_FIELDS) + json_field_marks(record)

    def records(self, body: bytearray, request: Descriptor) -> Iterator[tuple[Origin, memoryview]]:
        for group in _values(memoryview(body), _SHARED):
            resource = _shared(group)
            for scope in _values(group, _LIST):
                origin = Origin(resource, _shared(scope))
                yield from ((origin, record) for record in _values(scope, _LIST))

    def shortened(self, record: memoryview, kind: Descriptor) -> tuple[bytes, int]:
        kept, cuts = _shortened(record, kind, 0)
        return bytes(kept), cuts

    def joined(self, groups: Sequence[Group], request: Descriptor) -> bytearray:
        body = bytearray()
        for origin, records in groups:
            scope = _field(_SHARED, origin.scope) + b"".join(_field(_LIST, record) for record in records)
            body += _field(_SHARED, _field(_SHARED, origin.resource) + _field(_LIST, scope))
        return body

    def parse(self, body: bytearray, request: type[Message]) -> Message:
        return request.FromString(bytes(body))
