"""Which credentials there are, and what each may do."""

import hmac
import secrets
import time
from typing import Literal

from agenttrail.sending.credentials import derive

Role = Literal["owner", "sender", "scraper", "browser"]
INGEST_PATHS = ("/v1/", "/api/ingest")
TICKET_LIFE_S = 300


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def may(role: Role, method: str, path: str) -> bool:
    """Return whether the role may make this request. Opening a WebSocket is a GET."""
    if role == "owner":
        return True
    if path.startswith(INGEST_PATHS):
        return role == "sender"
    if path.startswith("/api/"):
        return role == "browser" and (method == "GET" or path.split("/")[2] == "bookmarks")
    return role == "scraper" and path == "/metrics"


class Access:
    def __init__(self, token: str) -> None:
        self._token = token
        self.send_token = derive(token, "send")
        self.scrape_token = derive(token, "scrape")
        self.browser_key = derive(token, "browser")
        # Release 0.1.0 signed browsers in with a cookie of this name. It opens nothing now.
        self.old_cookie_name = f"agenttrail_{derive(token, 'cookie', 'name')[-8:]}"

    def bearer_role(self, authorization: str) -> Role | None:
        scheme, _, given = authorization.partition(" ")
        if scheme.lower() != "bearer":
            return None
        tokens: dict[Role, str] = {"owner": self._token, "sender": self.send_token, "scraper": self.scrape_token}
        return next((role for role, token in tokens.items() if _same(given.strip(), token)), None)

    def is_token(self, given: str) -> bool:
        return _same(given, self._token)

    def is_browser_key(self, given: str) -> bool:
        return _same(given, self.browser_key)

    def ticket(self) -> str:
        """Return a stand-in for the token that works once: other users can read a browser's command line."""
        name = f"{int(time.time()) + TICKET_LIFE_S}.{secrets.token_hex(4)}"
        return f"{name}.{self._signature(name)}"

    def ticket_name(self, given: str) -> str | None:
        """Return the name of a ticket that this token signed, which is its expiry, a dot and a random part."""
        name, _, signature = given.rpartition(".")
        return name if given.isascii() and _same(signature, self._signature(name)) else None

    def _signature(self, name: str) -> str:
        """Release 0.1.0 signed the bare name. It kept no record of its used tickets, so none of them is taken."""
        return derive(self._token, "link", f"recorded:{name}")
