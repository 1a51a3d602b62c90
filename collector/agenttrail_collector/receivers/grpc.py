"""OTLP/gRPC, which is three unary calls over HTTP/2.

grpcio's server hands over a message only once it has read, inflated and twice copied all of it, so it can bound neither
the bytes in flight nor a slow sender. Here a message is charged to the same budget as an HTTP body, as it arrives.
"""

import asyncio
import logging
import socket
import struct
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from urllib.parse import quote

from google.rpc import code_pb2 as codes
from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error
from h2.settings import SettingCodes

from agenttrail.errors import Unavailable
from agenttrail_collector.auth.access import Access
from agenttrail_collector.receivers.bodies import WINDOW_BITS, Body, MemoryBudget, TooLarge
from agenttrail_collector.receivers.intake import Undecodable, decoding, receive
from agenttrail_collector.receivers.limits import (
    FIRST_REQUEST_S,
    MAX_CONNECTIONS,
    MAX_REQUEST_BYTES,
    size_limit_message,
)
from agenttrail_collector.receivers.otlp_protobuf import Protobuf
from agenttrail_collector.receivers.pipeline import SIGNALS, Receiver, Signal

logger = logging.getLogger(__name__)

_METHODS = {f"/{signal.service}/Export": signal for signal in SIGNALS.values()}
_PREFIX = struct.Struct(">?I")  # Before a message: whether it is compressed, and its size.
_HEADERS = [(":status", "200"), ("content-type", "application/grpc"), ("grpc-accept-encoding", "gzip,deflate")]
_CODES = {Undecodable: codes.INVALID_ARGUMENT, TooLarge: codes.RESOURCE_EXHAUSTED}
_WINDOW_BYTES = 4 * 2**20  # It costs no memory, since a connection is read no faster than its bodies take the bytes.
_READ_BYTES = 2**16


class _Call:
    """The one message of a call, while it arrives."""

    def __init__(self, budget: MemoryBudget, signal: Signal, encoding: str) -> None:
        self.signal, self._budget, self._encoding = signal, budget, encoding
        self._prefix, self._remaining = b"", 0
        self._body: Body | None = None

    async def add(self, data: bytes) -> None:
        if not self._body:
            wanted = _PREFIX.size - len(self._prefix)
            self._prefix, data = self._prefix + data[:wanted], data[wanted:]
            if len(self._prefix) < _PREFIX.size:
                return
            compressed, self._remaining = _PREFIX.unpack(self._prefix)
            if self._remaining > MAX_REQUEST_BYTES:
                raise TooLarge(size_limit_message(MAX_REQUEST_BYTES))
            self._body = Body(self._budget, self._encoding if compressed else "identity")
        self._remaining -= len(data)
        with decoding(self.signal):
            if self._remaining < 0:
                raise ValueError("A second message follows.")
            await self._body.add(data)

    def finish(self) -> bytearray:
        with decoding(self.signal):
            if self._remaining or (self._prefix and not self._body):
                raise ValueError("The message was cut short.")
            return self._body.finish() if self._body else bytearray()

    def close(self) -> None:
        if self._body:
            self._body.close()


class _Connection:
    def __init__(
        self, receiver: Receiver, access: Access, writer: asyncio.StreamWriter, work: set[asyncio.Task[None]]
    ) -> None:
        self._receiver, self._access, self._writer, self._work = receiver, access, writer, work
        self._h2 = H2Connection(H2Configuration(client_side=False, header_encoding="latin-1"))
        self._arriving: dict[int, _Call] = {}
        self._replies: dict[int, bytes] = {}  # What the client's window has not yet let through.
        self._was_called = False

    def _flush(self) -> None:
        for stream, reply in list(self._replies.items()):
            del self._replies[stream]
            with suppress(H2Error):  # The client has given the call up.
                while reply and (size := min(self._h2.local_flow_control_window(stream), 2**14)) > 0:
                    self._h2.send_data(stream, reply[:size])
                    reply = reply[size:]
                if reply:
                    self._replies[stream] = reply
                else:
                    self._h2.send_headers(stream, [("grpc-status", str(codes.OK))], end_stream=True)
        if not self._writer.is_closing():
            self._writer.write(self._h2.data_to_send())

    def _discard(self, stream: int) -> None:
        if call := self._arriving.pop(stream, None):
            call.close()

    def _refuse(self, stream: int, code: int, reason: str) -> None:
        self._discard(stream)
        status = [("grpc-status", str(code)), ("grpc-message", quote(reason, safe=" ,:;`()"))]
        with suppress(H2Error):  # The client has given the call up, or has nothing more to send.
            self._h2.send_headers(stream, [*_HEADERS, *status], end_stream=True)
            self._h2.reset_stream(stream)

    @contextmanager
    def _refusing(self, stream: int) -> Iterator[None]:
        try:
            yield
        except (Undecodable, TooLarge, Unavailable) as error:
            self._refuse(stream, _CODES.get(type(error), codes.UNAVAILABLE), str(error))
        except Exception:  # A fault of our own costs only this call.
            logger.exception("A gRPC call failed.")
            self._refuse(stream, codes.UNKNOWN, "The collector failed, and its log says why.")

    def _begin(self, stream: int, headers: dict[str, str]) -> None:
        self._was_called, encoding = True, headers.get("grpc-encoding", "identity")
        if not (signal := _METHODS.get(headers.get(":path", ""))):
            self._refuse(stream, codes.UNIMPLEMENTED, "This collector serves only OTLP's three Export methods.")
        elif self._access.bearer_role(headers.get("authorization", "")) not in ("owner", "sender"):
            reason = "Send `authorization: Bearer TOKEN`; `agenttrail env` prints one."
            self._refuse(stream, codes.UNAUTHENTICATED, reason)
        elif encoding not in ("identity", *WINDOW_BITS):
            self._refuse(stream, codes.UNIMPLEMENTED, "Send the message plain, or with gzip or deflate.")
        else:
            self._arriving[stream] = _Call(self._receiver.capacity.memory, signal, encoding)

    async def _answer(self, stream: int, call: _Call) -> None:
        try:
            with self._refusing(stream):
                received = await receive(self._receiver, call.signal, Protobuf(), call.finish())
                reply = received.reply.SerializeToString()
                with suppress(H2Error):  # The client has given the call up.
                    self._h2.send_headers(stream, _HEADERS)
                    self._replies[stream] = _PREFIX.pack(False, len(reply)) + reply
        finally:
            call.close()
        self._flush()

    async def _handle(self, event: events.Event) -> None:
        if isinstance(event, events.RequestReceived):
            self._begin(event.stream_id, {str(name): str(value) for name, value in event.headers})
        elif isinstance(event, events.DataReceived):
            if call := self._arriving.get(event.stream_id):
                with self._refusing(event.stream_id):
                    await call.add(event.data)
            self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, events.StreamEnded) and (call := self._arriving.pop(event.stream_id, None)):
            self._work.add(task := asyncio.create_task(self._answer(event.stream_id, call)))
            task.add_done_callback(self._work.discard)
        elif isinstance(event, events.StreamReset):
            self._discard(event.stream_id)

    async def serve(self, reader: asyncio.StreamReader) -> None:
        self._h2.initiate_connection()
        self._h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: _WINDOW_BYTES})
        self._h2.increment_flow_control_window(_WINDOW_BYTES)
        self._flush()
        try:
            while data := await asyncio.wait_for(
                reader.read(_READ_BYTES), None if self._was_called else FIRST_REQUEST_S
            ):
                for event in self._h2.receive_data(data):
                    await self._handle(event)
                self._flush()
                await self._writer.drain()
        except (H2Error, OSError):
            self._flush()
        finally:
            for stream in list(self._arriving):
                self._discard(stream)


class GrpcServer:
    """Serves on a thread of its own from the moment that it is made."""

    def __init__(self, receiver: Receiver, access: Access, listener: socket.socket) -> None:
        self._receiver, self._access = receiver, access
        self._connections = 0
        self._work: set[asyncio.Task[None]] = set()
        self._grace_s: Future[float] = Future()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(listener)], name="otlp-grpc", daemon=True)
        self._thread.start()

    async def _connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._connections += 1
        try:
            if self._connections <= MAX_CONNECTIONS:
                with suppress(asyncio.CancelledError):  # The server is stopping.
                    await _Connection(self._receiver, self._access, writer, self._work).serve(reader)
        finally:
            self._connections -= 1
            writer.close()

    async def _serve(self, listener: socket.socket) -> None:
        server = await asyncio.start_server(self._connected, sock=listener, backlog=MAX_CONNECTIONS)
        grace_s = await asyncio.wrap_future(self._grace_s)
        server.close()
        if self._work:
            await asyncio.wait(self._work, timeout=grace_s)

    def stop(self, grace_s: float) -> None:
        """Give the calls that have arrived that long to be answered, and return once the server has stopped."""
        self._grace_s.set_result(grace_s)
        self._thread.join()
