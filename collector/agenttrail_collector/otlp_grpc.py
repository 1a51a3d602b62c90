"""OTLP/gRPC."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import grpc
from google.protobuf.message import DecodeError

from agenttrail.errors import Unavailable
from agenttrail_collector.access import Access
from agenttrail_collector.ingest import SIGNALS, Receiver, Signal, TooMany, undecodable
from agenttrail_collector.limits import MAX_CONNECTIONS, MAX_REQUEST_BYTES

_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    ("grpc.max_allowed_incoming_connections", MAX_CONNECTIONS),
    ("grpc.so_reuseport", 0),  # By default two servers share a port, and each gets some of the data.
]


def _export(
    receiver: Receiver, access: Access, signal: Signal, bodies: Iterator[bytes], context: grpc.ServicerContext
) -> bytes:
    """The one message is taken as a stream, so that it is not read, or waited for, until the token is checked."""
    role = access.bearer_role(str(dict(context.invocation_metadata()).get("authorization", "")))
    if role not in ("owner", "sender"):
        context.abort(
            grpc.StatusCode.UNAUTHENTICATED, "Send `authorization: Bearer TOKEN`; `agenttrail env` prints one."
        )
    try:
        return receiver.export(signal, signal.parse(next(bodies, b""))).SerializeToString()
    except DecodeError as error:
        context.abort(grpc.StatusCode.INVALID_ARGUMENT, undecodable(signal, error))
    except TooMany as error:
        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, str(error))
    except Unavailable as error:
        context.abort(grpc.StatusCode.UNAVAILABLE, str(error))


def start_grpc(receiver: Receiver, access: Access, address: str) -> tuple[grpc.Server, int]:
    """Start serving at HOST:PORT, and return the server and its port.

    Raises:
        RuntimeError: The address cannot be bound.
    """
    handlers = [
        grpc.method_handlers_generic_handler(
            signal.service, {"Export": grpc.stream_unary_rpc_method_handler(partial(_export, receiver, access, signal))}
        )
        for signal in SIGNALS.values()
    ]
    server = grpc.server(ThreadPoolExecutor(4, "otlp-grpc"), handlers, options=_OPTIONS)
    port = server.add_insecure_port(address)
    server.start()
    return server, port
