"""Resolve where a sender sends, and with which token.

The destination is the remote collector that the user named, or else this data folder's own. Both kinds have a `url`
for showing, a `token`, and `verified_url()`, which is the only address that may be given data or the token.
"""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from agenttrail.config import text_setting
from agenttrail.errors import AgenttrailError
from agenttrail.sending.address import Address, is_loopback
from agenttrail.sending.credentials import send_token
from agenttrail.sending.own_collector import OwnCollector, leads_to_another_program
from agenttrail.sending.remote import SAVED_FOR_HOOKS

if TYPE_CHECKING:  # The senders beside an agent leave pydantic out, to stay small.
    from agenttrail.settings import Settings


@dataclass(frozen=True)
class Remote:
    """A URL that the user named. It may be any OTLP endpoint, and it can be on this machine."""

    url: str
    token: str | None = field(repr=False)

    def verified_url(self, must_run: bool = True) -> str:
        """The user chose this endpoint, so it is asked for no proof."""
        return self.url


Destination = Remote | OwnCollector


class _SavedRemote(msgspec.Struct, kw_only=True):
    """The stored form of `SAVED_FOR_HOOKS`."""

    format: int = 1
    url: str
    token: str | None = None


def resolve(home: Path, url: str | None, token: str | None, usual: Address | None = None) -> Destination:
    """Return the destination for these settings. The data folder's token never goes to another machine."""
    if not url:
        return OwnCollector(home, token, usual)
    return Remote(url.rstrip("/"), token or (send_token(home) if is_loopback(url) else None))


def destination_of(settings: "Settings") -> Destination:
    return resolve(settings.home, settings.url, settings.token, Address(settings.listen, settings.port))


def own_collector_of(settings: "Settings") -> OwnCollector:
    """Return this data folder's collector, even if senders have another destination."""
    return OwnCollector(settings.home, settings.token, Address(settings.listen, settings.port))


def read_destination(home: Path, url: str | None = None, token: str | None = None) -> Destination:
    """Like `destination_of`, for a process that has no `Settings`. The arguments outrank variables and config.toml."""
    return resolve(home, url or text_setting(home, "url"), token or text_setting(home, "token"))


def remote_for_hooks(home: Path) -> Remote | None:
    """Return the collector that the settings name, or else the one that `setup` saved, with the token given for it."""
    saved = None
    with suppress(OSError, ValueError, msgspec.DecodeError):
        content = (home / SAVED_FOR_HOOKS).read_bytes()
        saved = msgspec.json.decode(content.removeprefix(b"\xef\xbb\xbf"), type=_SavedRemote)
    if url := (text_setting(home, "url") or "").rstrip("/"):
        # A harness can be set to keep tokens out of its hooks' environment.
        return Remote(url, text_setting(home, "token") or (saved.token if saved and saved.url == url else None))
    return Remote(saved.url, saved.token) if saved and saved.url else None


def saved_form(remote: Remote) -> str:
    """Return what `setup` writes to `SAVED_FOR_HOOKS`."""
    return msgspec.json.encode(_SavedRemote(url=remote.url, token=remote.token)).decode()


def is_misdirected(home: Path, url: str) -> bool:
    """Say whether a harness, which asks for no proof, would reach a program there that the user did not name."""
    with suppress(AgenttrailError):  # Every command reports a config.toml that cannot be read.
        remote = remote_for_hooks(home)
        return not (remote and remote.url == url) and leads_to_another_program(home, url)
    return False
