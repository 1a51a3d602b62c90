"""The general client, on this machine, where it passes over the environment's proxy."""

import ssl

import httpx2
import pytest
import trustme

from agenttrail.sending.client import http_client
from support.stack.receivers import Gateway


def test_a_private_authority_is_trusted_on_this_machine_too(tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")

    def send():
        with http_client(gateway.url, 60) as client:
            return client.post(f"{gateway.url}/v1/logs", content=b"").status_code

    with Gateway(tls=context) as gateway:
        with pytest.raises(httpx2.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            send()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        assert send() == 200
