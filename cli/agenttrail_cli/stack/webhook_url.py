"""Refuse a webhook that Grafana could not reach from its container."""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address
from urllib.parse import urlsplit

from agenttrail.errors import AgenttrailError


def _means_this_machine(host: str) -> bool:
    address: IPv4Address | IPv6Address | None = None
    with suppress(OSError, ValueError):
        if ":" in host:
            address = IPv6Address(host).ipv4_mapped or IPv6Address(host)
        else:
            address = IPv4Address(socket.inet_aton(host))  # It also takes the short forms, such as 127.1.
    if address is None:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified


def check_webhook_url(url: str | None) -> None:
    """The error names only the host, since the rest of the URL is a secret."""
    try:
        host = urlsplit(url or "").hostname or ""
    except ValueError:
        raise AgenttrailError("AGENTTRAIL_WEBHOOK_URL: the host in brackets is no address.") from None
    if _means_this_machine(host):
        raise AgenttrailError(
            f"AGENTTRAIL_WEBHOOK_URL: Grafana runs in a container, where {host} is the container itself, so no alert "
            "would arrive. Have the webhook listen on an address that containers can reach, such as this machine's "
            "on its network, and give that in the variable or in webhook_url."
        )
