"""Count an OTLP request's fields before it is decoded. Two bytes of protobuf can become a hundred in memory."""

import re
from contextlib import suppress

from google.protobuf.message import Message

_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}  # By wire type. The two that remain only open and close a group.
_UP_TO_A_JSON_FIELD = rb'(?:[^",\[{]++|"(?:[^"\\]++|\\.)*+")*+[,\[{]'


def _varint(body: bytes, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        value, at = value | (body[at] & 0x7F) << shift, at + 1
        if body[at - 1] < 0x80:
            break
    return value, at


def protobuf_exceeds(most: int, body: bytes, kind: type[Message]) -> bool:
    """Damage is left for the decoder to name."""
    if len(body) <= 2 * most:
        return False
    at, inside = 0, [(len(body), kind.DESCRIPTOR)]
    with suppress(IndexError):  # The body has ended.
        for _ in range(most + 1):
            while at >= inside[-1][0]:
                inside.pop()
            tag, at = (body[at], at + 1) if body[at] < 0x80 else _varint(body, at)
            if tag & 7 not in (_VARINT, _SIZED):
                at += _FIXED_BYTES.get(tag & 7, 0)
                continue
            size, at = (body[at], at + 1) if body[at] < 0x80 else _varint(body, at)
            if tag & 7 == _SIZED:
                if (field := inside[-1][1].fields_by_number.get(tag >> 3 & 0xFFFF)) and field.message_type:
                    inside.append((at + size, field.message_type))
                else:
                    at += size
        return True
    return False


def json_exceeds(most: int, body: bytes) -> bool:
    return len(body) > most and bool(re.match(rb"(?:%b){%d}+" % (_UP_TO_A_JSON_FIELD, most + 1), body, re.DOTALL))
