"""Receive OTLP requests in bounded memory, over HTTP or gRPC.

Light requests, as live agents send, are stored in batches. The others take turns, a part at a time, and a request of
one part does not queue behind one of many. A request that fails midway keeps its earlier parts, and sending those
again is harmless.
"""

import asyncio
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from google.protobuf.json_format import ParseError
from google.protobuf.message import DecodeError, Message
from msgspec import MsgspecError

from agenttrail.errors import AgenttrailError
from agenttrail.otlp.decoding import Decoded
from agenttrail_collector.receivers.bodies import TIERS, TooLarge
from agenttrail_collector.receivers.limits import MAX_FIELDS, MAX_NESTING, MAX_RECORDS, MAX_SHARED_BYTES
from agenttrail_collector.receivers.pipeline import Receiver, Signal
from agenttrail_collector.receivers.splitting import Encoding, Part, Splitter

_LIGHT_WEIGHT = 2**18
_UNWEIGHED_BYTES = 2**12  # However it is made up, a body of this size weighs about as much as one part at most.
_DAMAGE = (DecodeError, ParseError, MsgspecError, zlib.error, ArithmeticError, ValueError, TypeError, RecursionError)


class Undecodable(AgenttrailError):
    """The body is not OTLP, so sending it again cannot help."""


class Received(NamedTuple):
    reply: Message
    pause_s: float  # For how long its sender should gather a terminal's output.


@contextmanager
def decoding(signal: Signal) -> Iterator[None]:
    """Raise Undecodable on damage, without the error's own words, which can quote the request."""
    try:
        yield
    except _DAMAGE as error:
        raise Undecodable(
            f"The body is not an OTLP {signal.request.__name__}, or is nested over {MAX_NESTING} deep "
            f"({type(error).__name__})."
        ) from None


def _check_limits(signal: Signal, encoding: Encoding, body: bytearray) -> None:
    if encoding.exceeds(MAX_FIELDS, body, signal.descriptor):
        raise TooLarge(f"A request can hold {MAX_FIELDS:,} fields at most.")
    shared = 0
    for count, (origin, _) in enumerate(encoding.records(body, signal.descriptor), 1):
        if count > MAX_RECORDS and signal.is_stored:
            raise TooLarge(f"A request can hold {MAX_RECORDS:,} records at most.")
        if (shared := shared + origin.size) > MAX_SHARED_BYTES:
            raise TooLarge(
                f"A request's resources, counted once for each record, can be {MAX_SHARED_BYTES // 2**30} GiB at most."
            )


def _parse_whole(signal: Signal, encoding: Encoding, body: bytearray, max_weight: int) -> Message | None:
    """Return None if the request is over `max_weight`. A lighter one is within every limit."""
    with decoding(signal):
        if len(body) > _UNWEIGHED_BYTES and not Splitter(encoding, signal.descriptor, signal.is_dense).fits(
            body, max_weight
        ):
            return None
        return encoding.parse(body, signal.request)


def _decode_if_light(receiver: Receiver, signal: Signal, encoding: Encoding, body: bytearray) -> Decoded | None:
    request = _parse_whole(signal, encoding, body, _LIGHT_WEIGHT)
    return None if request is None else receiver.decode(signal, request)


def _store_whole(receiver: Receiver, signal: Signal, encoding: Encoding, body: bytearray) -> Message | None:
    request = _parse_whole(signal, encoding, body, signal.part_weight)
    return None if request is None else receiver.export(signal, request)


def _store_part(receiver: Receiver, signal: Signal, encoding: Encoding, part: Part) -> dict[str, int]:
    with decoding(signal):
        request = encoding.parse(encoding.joined(part.groups, signal.descriptor), signal.request)
    return receiver.store_part(signal, request, part.cut, part.left_out)


def _store_in_parts(receiver: Receiver, signal: Signal, encoding: Encoding, body: bytearray) -> Message:
    refused = Counter[str]()
    with decoding(signal):
        _check_limits(signal, encoding, body)
    parts = Splitter(encoding, signal.descriptor, signal.is_dense).parts(body, signal.part_weight)
    while True:
        with decoding(signal):
            if not (part := next(parts, None)):
                return signal.reply(refused)
        refused.update(receiver.capacity.storing.submit(_store_part, receiver, signal, encoding, part).result())


async def receive(receiver: Receiver, signal: Signal, encoding: Encoding, body: bytearray) -> Received:
    """Store what can be stored, and return the answer.

    Raises:
        Unavailable: The client should send it again.
        TooLarge: Nothing was stored.
        Undecodable: It is not OTLP.
    """
    if len(body) <= TIERS[0].largest:
        decode = partial(_decode_if_light, receiver, signal, encoding, body)
        if decoded := await receiver.batcher.store(decode, len(body)):
            return Received(signal.reply(decoded.refused), receiver.pace.pause_for(decoded.terminal))
    loop, capacity, reply = asyncio.get_running_loop(), receiver.capacity, None
    if len(body) <= signal.part_weight:
        reply = await loop.run_in_executor(capacity.storing, _store_whole, receiver, signal, encoding, body)
    if reply is None:
        reply = await loop.run_in_executor(capacity.splitting, _store_in_parts, receiver, signal, encoding, body)
    return Received(reply, receiver.pace.pause_s)
