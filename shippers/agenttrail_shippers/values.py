"""Read JSON of uncertain shape. A value of the wrong type reads as absent."""

import json
import math
from collections.abc import Iterable
from typing import Any

import msgspec

Record = dict[str, Any]
_decode_quickly = msgspec.json.Decoder().decode


def text(value: object) -> str:
    return value if isinstance(value, str) else ""


def mapping(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def nested(value: object, keys: Iterable[str], missing: object = None) -> Any:
    """Follow the keys down through objects."""
    for key in keys:
        value = mapping(value).get(key, missing)
    return value


def items(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def mappings(value: object) -> list[Record]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def number(value: object) -> float | None:
    if not isinstance(value, (int, float)) or isinstance(value, bool) or abs(value) > 2**63 or math.isnan(value):
        return None
    return value


def count(value: object) -> int:
    """A tool that rewrites JSON may quote its numbers, and zero would be a wrong answer."""
    if type(value) is int and 0 <= value < 2**63:
        return value
    if value is None:
        return 0
    return int(value) if isinstance(value, str) and value.isdecimal() and len(value) < 19 else int(number(value) or 0)


def seconds(milliseconds: object) -> float | None:
    value = number(milliseconds)
    return None if value is None else value / 1000


def json_object(source: object) -> Record:
    if not source or not isinstance(source, (str, bytes)):
        return {}
    try:
        try:
            return mapping(_decode_quickly(source))
        except (msgspec.DecodeError, ValueError):  # A BOM, another encoding, broken Unicode or NaN.
            return mapping(json.loads(source))
    except (ValueError, RecursionError):
        return {}
