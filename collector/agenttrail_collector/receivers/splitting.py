"""Split a large OTLP request into requests that each take little memory to decode.

Decoding can take a hundred times a request's size, so records are weighed while they are still bytes. The weight
is a record's size, plus its resource's, of which it gets a copy, plus a charge for the record and for each field in it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message

from agenttrail.cleaning import safe_text
from agenttrail_collector.receivers.limits import MAX_RECORD_BYTES, MAX_RECORD_FIELDS, MAX_RESOURCE_BYTES

HEAD_BYTES = 970_000
TAIL_BYTES = 24_000
_MARGIN = 4096  # Characters that are dropped on each side of a cut.
_RECORD_WEIGHT = 200
_FIELD_WEIGHT = MAX_RECORD_BYTES // MAX_RECORD_FIELDS
_SMALL_RECORD_BYTES = 2**16


class Origin(NamedTuple):
    """The resource and the scope that consecutive records share, still encoded."""

    resource: bytes | memoryview
    scope: bytes | memoryview

    @property
    def size(self) -> int:
        return len(self.resource) + len(self.scope)


class Group(NamedTuple):
    origin: Origin
    records: list[bytes | memoryview]


class Layout(NamedTuple):
    """The names of a request's three nested lists, and the type of a record."""

    resources: str
    scopes: str
    records: str
    record_type: Descriptor


class Encoding(Protocol):
    """Protobuf or JSON. Its methods raise their decoder's error on a body that is not OTLP."""

    def exceeds(self, max_fields: int, body: bytes | bytearray, kind: Descriptor) -> bool:
        """Say whether a message has more than `max_fields` fields."""

    def fields(self, record: bytes, kind: Descriptor) -> int:
        """Return about how many fields a record has, with those of any JSON in its strings."""

    def records(self, body: bytearray, request: Descriptor) -> Iterator[tuple[Origin, memoryview]]: ...

    def shortened(self, record: memoryview, kind: Descriptor) -> tuple[bytes, int]:
        """Return the record with its long strings cut, and how many were. It may stop past `MAX_RECORD_BYTES`."""

    def joined(self, groups: Sequence[Group], request: Descriptor) -> bytearray:
        """Return the request that holds these records."""

    def parse(self, body: bytearray, request: type[Message]) -> Message: ...


@dataclass
class Part:
    groups: list[Group] = field(default_factory=list)
    weight: int = 0
    cut: int = 0  # How many strings were shortened.
    left_out: int = 0  # How many records were too large even then.


def cut_text(head: str, tail: str, size: int) -> str:
    """Join the two ends of a text of `size` bytes. The margins are dropped, since they may hold half a secret."""
    head, tail = safe_text(head)[:-_MARGIN], safe_text(tail)[_MARGIN:]
    return f"{head}\n[cut: {size - len(head.encode()) - len(tail.encode())} bytes]\n{tail}"


def layout_of(request: Descriptor) -> Layout:
    names, kind = [], request
    for number in (1, 2, 2):  # All three signals number these fields alike.
        inner = kind.fields_by_number[number]
        assert inner.message_type
        names.append(inner.name)
        kind = inner.message_type
    resources, scopes, records = names
    return Layout(resources, scopes, records, kind)


@dataclass(frozen=True)
class Splitter:
    encoding: Encoding
    request: Descriptor
    dense: bool  # Whether the fields of small records are counted too, which takes time.

    def _weight(self, record: bytes | memoryview, kind: Descriptor) -> int:
        is_counted = (self.dense or len(record) > _SMALL_RECORD_BYTES) and len(record) <= MAX_RECORD_BYTES
        return len(record) + (_FIELD_WEIGHT * self.encoding.fields(bytes(record), kind) if is_counted else 0)

    def fits(self, body: bytearray, max_weight: int) -> bool:
        """Say whether the whole request weighs no more than `max_weight`."""
        weight, kind = len(body), layout_of(self.request).record_type
        if weight > max_weight or (
            self.dense and self.encoding.exceeds(max_weight // _FIELD_WEIGHT, body, self.request)
        ):
            return False
        for origin, record in self.encoding.records(body, self.request):
            weight += _RECORD_WEIGHT + len(origin.resource) + self._weight(record, kind) - len(record)
            if weight > max_weight or origin.size > MAX_RESOURCE_BYTES:
                return False
        return True

    def parts(self, body: bytearray, max_weight: int) -> Iterator[Part]:
        """Yield the records in order, in parts that weigh no more than `max_weight`, or that hold one record."""
        part, kind = Part(), layout_of(self.request).record_type
        for origin, whole in self.encoding.records(body, self.request):
            record: bytes | memoryview = whole
            weight, cut, is_taken = self._weight(whole, kind), 0, origin.size <= MAX_RESOURCE_BYTES
            if is_taken and weight > MAX_RECORD_BYTES:
                record, cut = self.encoding.shortened(whole, kind)
                is_taken = len(record) <= MAX_RECORD_BYTES and not self.encoding.exceeds(
                    MAX_RECORD_FIELDS, record, kind
                )
            if not is_taken:
                part.left_out += 1
                continue
            weight += _RECORD_WEIGHT + origin.size
            if part.groups and part.weight + weight > max_weight:
                yield part
                part = Part()
            if not part.groups or part.groups[-1].origin is not origin:
                part.groups.append(Group(origin, []))
            part.groups[-1].records.append(record)
            part.weight += weight
            part.cut += cut
        yield part
