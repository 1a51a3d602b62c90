"""The light client reads each kind of reply as a general one would."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx2
import pytest

from agenttrail.sending.local_client import LocalClient, is_plain_loopback
from support.world import PATIENCE_S, eventually

OK = b"HTTP/1.1 200 OK\r\n"
SIZED = OK + b"Content-Length: 4\r\n\r\nbody"


@contextmanager
def answering(*replies):
    """Yield a client, and the URL of a server that gives these replies on one connection and then closes it."""

    def serve():
        with listener.accept()[0] as connection:
            for reply in replies:
                connection.recv(2**16)
                connection.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        pool.submit(serve)
        with closing(LocalClient(PATIENCE_S, "token")) as client:
            yield client, f"http://127.0.0.1:{listener.getsockname()[1]}/v1/logs"


@pytest.mark.parametrize(
    "reply",
    [
        SIZED,
        b"HTTP/1.1 100 Continue\r\n\r\n" + SIZED,
        OK + b"Transfer-Encoding: chunked\r\n\r\n1\r\nb\r\n3\r\nody\r\n0\r\n\r\n",
        b"HTTP/1.0 200 OK\r\n\r\nbody",
    ],
)
def test_a_reply_is_read_to_its_end(reply):
    with answering(reply) as (client, url):
        response = client.request("POST", url, content=b"records")

    assert (response.status_code, response.content) == (200, b"body")


@pytest.mark.parametrize("reply", [b"", OK, SIZED[:-1], b"HTTP/1.1 100 Continue\r\n\r\n", b"SSH-2.0\r\n"])
def test_less_than_a_whole_reply_is_a_failure_of_the_network(reply):
    with answering(reply) as (client, url):
        with pytest.raises(httpx2.TransportError):
            client.request("POST", url)
        assert not client.is_connected()


def test_the_connection_is_kept_until_the_other_end_closes_it():
    with answering(SIZED, SIZED) as (client, url):
        client.request("POST", url)
        assert client.is_connected()
        client.request("POST", url)
        eventually(lambda: not client.is_connected())


def test_it_is_used_only_for_a_bare_address_of_this_machine():
    plain = ["http://127.0.0.1:4318", "http://localhost:1", "http://[::1]:4318"]
    others = ["https://localhost:1", "http://a:b@localhost:1", "http://localhost:1/otlp", "http://localhost:x"]

    assert [*filter(is_plain_loopback, [*plain, *others, "http://example.com:4318", "http://["])] == plain
