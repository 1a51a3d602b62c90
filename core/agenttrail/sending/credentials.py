"""The access token, and the narrower ones derived from it."""

import hmac
import os
import secrets
from contextlib import suppress
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Literal

from agenttrail.database import private_folder
from agenttrail.errors import AgenttrailError

_PREFIX = "agt_"  # Lets masking find our own tokens when an agent prints one.


def kept_secret(path: Path) -> str:
    """Return the secret in this file, which the first call generates."""
    if not path.exists():
        private_folder(path.parent)
        with NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(_PREFIX + secrets.token_hex(24), file=draft, flush=True)
            os.link(draft.name, path)  # The file appears whole, and of two first starts only one wins.
    secret = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    if not secret:
        raise AgenttrailError(f"{path} is empty. Delete it, and a new token will be generated.")
    return secret


def access_token(home: Path, configured: str | None) -> str:
    """Return the configured token, or else the data folder's.

    A send-only token left in the shell by `agenttrail env` is passed over: it must never become the owner's.
    """
    if configured and not configured.startswith(f"{_PREFIX}send_"):
        return configured
    return kept_secret(home / "token")


def derive(
    token: str, purpose: Literal["send", "scrape", "cookie", "link", "proof", "browser"], subject: str = ""
) -> str:
    """Return a credential that is good for one purpose and does not reveal the token."""
    signature = hmac.new(token.encode(), f"{purpose}:{subject}".encode(), "sha256").hexdigest()[:48]
    return f"{_PREFIX}{purpose}_{signature}"


def send_token(home: Path) -> str:
    """Return the send-only token of this data folder's collector."""
    return derive(access_token(home, None), "send")
