"""Count an OTLP request's fields before it is decoded. Two bytes of protobuf can become a hundred in memory."""

import re
from contextlib import suppress

from google.protobuf.descriptor import Descriptor

VARINT = 0
SIZED = 2
FIXED_BYTES = {1: 8, 5: 4}  # By wire type. The two that remain only open and close a group.
_CONTINUING_BYTES = bytes(range(0x80, 0x100))  # Every byte of a varint but the last is one of these.
_UP_TO_A_JSON_FIELD = rb'(?:[^",\[{]++|"(?:[^"\\]++|\\.)*+")*+[,\[{]'


def varint(body: bytes | bytearray | memoryview, at: int) -> tuple[int, int]:
    if body[at] < 0x80:
        return body[at], at + 1
    value = 0
    for shift in range(0, 70, 7):
        value, at = value | (body[at] & 0x7F) << shift, at + 1
        if body[at - 1] < 0x80:
            break
    return value, at


def protobuf_fields(body: bytes | bytearray, kind: Descriptor, max_fields: int) -> int:
    """Stop counting past `max_fields`. Damage is left for the decoder to name."""
    count, at = 0, 0
    ends, kinds = [len(body)], [kind]  # Of the messages that `at` is inside, the innermost last.
    with suppress(IndexError):  # The body has ended.
        while count <= max_fields:
            while at >= ends[-1]:
                ends.pop()
                kinds.pop()
            count += 1
            tag, at = (body[at], at + 1) if body[at] < 0x80 else varint(body, at)
            if tag & 7 not in (VARINT, SIZED):
                at += FIXED_BYTES.get(tag & 7, 0)
                continue
            size, at = (body[at], at + 1) if body[at] < 0x80 else varint(body, at)
            if tag & 7 == SIZED:
                field = kinds[-1].fields_by_number.get(tag >> 3 & 0xFFFF)
                if field and field.message_type:
                    ends.append(at + size)
                    kinds.append(field.message_type)
                    continue
                if field and field.type == field.TYPE_UINT64:  # Packed numbers.
                    count += len(body[at : at + size].translate(None, _CONTINUING_BYTES))
                at += size
    return count


def protobuf_exceeds(max_fields: int, body: bytes | bytearray, kind: Descriptor) -> bool:
    return len(body) > max_fields and protobuf_fields(body, kind, max_fields) > max_fields


def json_field_marks(body: bytes | bytearray) -> int:
    """Count what opens a field in JSON, inside strings too."""
    return sum(map(body.count, b",[{"))


def json_exceeds(max_fields: int, body: bytes | bytearray) -> bool:
    may_exceed = json_field_marks(body) > max_fields  # This quick count includes strings, and settles most requests.
    return may_exceed and bool(re.match(rb"(?:%b){%d}+" % (_UP_TO_A_JSON_FIELD, max_fields + 1), body, re.DOTALL))
