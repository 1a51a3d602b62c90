"""Build the HTTP client through which senders talk. `local_client.py` has a lighter one for OTLP on this machine."""

import ssl
from collections.abc import Mapping
from urllib.parse import urlsplit

import httpx2

from agenttrail.sending.address import is_loopback

_CONNECT_TIMEOUT_S = 5


def http_client(
    url: str,
    timeout_s: float,
    *,
    token: str | None = None,
    login: tuple[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
    tls: ssl.SSLContext | None = None,
) -> httpx2.Client:
    """Return a client for requests to `url`, which follows no redirect.

    The environment's proxy is not used for this machine, because a proxy would connect to its own loopback address.
    """
    if urlsplit(url).scheme == "https":
        tls = tls or httpx2.create_ssl_context()  # Without `trust_env`, the client would pass over SSL_CERT_FILE too.
    return httpx2.Client(
        headers={**({"Authorization": f"Bearer {token}"} if token else {}), **(headers or {})},
        auth=login,
        verify=tls or True,
        timeout=httpx2.Timeout(timeout_s, connect=min(timeout_s, _CONNECT_TIMEOUT_S)),
        trust_env=not is_loopback(url),
    )


def without_login(url: str) -> str:
    """Return the URL without the user and password that it may hold, so that it can be shown and stored."""
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
