"""Which credentials there are, and what each may do."""

import hmac
import secrets
import time
from typing import Literal

from agenttrail.sending.credentials import derive

Role = Literal["owner", "sender", "scraper", "browser"]
INGEST_PATHS = ("/v1/", "/api/ingest")
LINK_LIFE_S = 300
_BROWSER_CHANGES = ("bookmarks", "forget", "control")  # The last takes only what a paired device has signed.


def _equal(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def may(role: Role, method: str, path: str) -> bool:
    """Return whether the role may make this request. Opening a WebSocket is a GET."""
    if role == "owner":
        return True
    if path.startswith(INGEST_PATHS):
        return role == "sender"
    if path.startswith("/api/"):
        is_marking = method == "POST" and path.startswith("/api/sessions/") and path.endswith(("/read", "/dismiss"))
        return role == "browser" and (method == "GET" or is_marking or path.split("/")[2] in _BROWSER_CHANGES)
    return role == "scraper" and path == "/metrics"


class Access:
    def __init__(self, token: str) -> None:
        self._token = token
        self.send_token = derive(token, "send")
        self.scrape_token = derive(token, "scrape")
        self.browser_key = derive(token, "browser")
        # Release 0.1.0 signed browsers in with a cookie of this name. It opens nothing, and the guard removes it.
        self.old_cookie_name = f"agenttrail_{derive(token, 'cookie', 'name')[-8:]}"

    def bearer_role(self, authorization: str) -> Role | None:
        scheme, _, given = authorization.partition(" ")
        if scheme.lower() != "bearer":
            return None
        tokens: dict[Role, str] = {"owner": self._token, "sender": self.send_token, "scraper": self.scrape_token}
        return next((role for role, token in tokens.items() if _equal(given.strip(), token)), None)

    def is_token(self, given: str) -> bool:
        return _equal(given, self._token)

    def is_browser_key(self, given: str) -> bool:
        return _equal(given, self.browser_key)

    def link_token(self) -> str:
        """Return a token for a link that works once, because other users can read a browser's command line."""
        name = f"{int(time.time()) + LINK_LIFE_S}.{secrets.token_hex(4)}"
        return f"{name}.{self._signature(name)}"

    def link_name(self, given: str) -> str | None:
        """Return the name in a link token that we signed, which is its expiry, a dot and a random part."""
        name, _, signature = given.rpartition(".")
        return name if given.isascii() and _equal(signature, self._signature(name)) else None

    def _signature(self, name: str) -> str:
        """The prefix shuts out the links of release 0.1.0, which kept no record of which had been used."""
        return derive(self._token, "link", f"recorded:{name}")
