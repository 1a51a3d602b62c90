"""Count an OTLP request's fields before it is decoded. Two bytes of protobuf can become a hundred in memory."""

import re
from contextlib import suppress

from google.protobuf.message import Message

_VARINT, _SIZED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}  # By wire type. The two that remain only open and close a group.
_CONTINUING_BYTES = bytes(range(0x80, 0x100))  # All of a varint's but its last.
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
    if len(body) <= most:
        return False
    at, inside = 0, [(len(body), kind.DESCRIPTOR)]
    with suppress(IndexError):  # The body has ended.
        while most >= 0:
            while at >= inside[-1][0]:
                inside.pop()
            most -= 1
            tag, at = (body[at], at + 1) if body[at] < 0x80 else _varint(body, at)
            if tag & 7 not in (_VARINT, _SIZED):
                at += _FIXED_BYTES.get(tag & 7, 0)
                continue
            size, at = (body[at], at + 1) if body[at] < 0x80 else _varint(body, at)
            if tag & 7 == _SIZED:
                field = inside[-1][1].fields_by_number.get(tag >> 3 & 0xFFFF)
                if field and field.message_type:
                    inside.append((at + size, field.message_type))
                    continue
                if field and field.type == field.TYPE_UINT64:  # Packed numbers.
                    most -= len(body[at : at + size].translate(None, _CONTINUING_BYTES))
                at += size
    return most < 0


def json_exceeds(most: int, body: bytes) -> bool:
    may_exceed = sum(map(body.count, b",[{")) > most  # Most requests are spared telling these from those in strings.
    return may_exceed and bool(re.match(rb"(?:%b){%d}+" % (_UP_TO_A_JSON_FIELD, most + 1), body, re.DOTALL))
