"""Sign a browser in with the access token, or with a link token, which works only once.

A used link leaves an empty file in the data folder. Only one process can create that file, even on a full disk. The
oldest files are deleted when there are too many, and never by the clock, so a wrong clock cannot revive a link.
"""

import os
import secrets
import threading
import time
from contextlib import suppress
from pathlib import Path

from agenttrail.errors import AgenttrailError
from agenttrail_collector.auth.access import LINK_LIFE_S, Access

_MAX_USED_LINKS = 1000
_CLOCK_SLACK_S = 60
_HANDOVER_LIFE_S = 60
_WRONG = "That is not this collector's token. It may have been replaced, or be one that can only send or scrape."
_USED = "That link has been used, and it works only once."
_EXPIRED = "That link has expired."


class SignInRefused(AgenttrailError):
    """Its message is shown on the signed-out page."""


def _expiry(link_name: str) -> int:
    seconds = link_name.partition(".")[0]
    return int(seconds) if seconds.isdecimal() else 0


class SignIn:
    def __init__(self, access: Access, home: Path) -> None:
        self._access = access
        self._folder = home / "used-links"
        self._handovers: dict[str, float] = {}
        self._lock = threading.Lock()
        with suppress(OSError):  # Making a folder takes disk space, so it is done before the disk can fill.
            self._folder.mkdir(mode=0o700, exist_ok=True)

    def key_for(self, given: str) -> str:
        """Return the browser's key in exchange for the token, or for a link token, which this uses up.

        Raises:
            SignInRefused: It is neither, or the link is used or expired.
        """
        if not self._access.is_token(given):
            self._use_link(given)
        return self._access.browser_key

    def start_handover(self, given: str) -> str:
        """Like `key_for`, but return a code that can stand in an address, and gives the key once, from this process."""
        self.key_for(given)
        code, now = secrets.token_hex(16), time.monotonic()
        with self._lock:
            self._handovers = {each: end for each, end in self._handovers.items() if end > now}
            self._handovers[code] = now + _HANDOVER_LIFE_S
        return code

    def finish_handover(self, code: str) -> str:
        with self._lock:
            end = self._handovers.pop(code, None)
        if end is None or end <= time.monotonic():
            raise SignInRefused(_USED if end is None else _EXPIRED)
        return self._access.browser_key

    def _use_link(self, given: str) -> None:
        if not (name := self._access.link_name(given)):
            raise SignInRefused(_WRONG)
        try:
            is_first_use = self._record(name)
        except OSError as error:
            raise SignInRefused(
                f"That link works once, and the collector cannot record its use: {error.strerror}. "
                "The link that `agenttrail open` prints still works."
            ) from error
        if not is_first_use:
            raise SignInRefused(_USED)
        # A link that was made while the clock was fast would otherwise last for as long as the clock was wrong.
        if not 0 < _expiry(name) - time.time() <= LINK_LIFE_S + _CLOCK_SLACK_S:
            raise SignInRefused(_EXPIRED)

    def _record(self, name: str) -> bool:
        """Return whether this is the link's first use. One older than all that are remembered counts as used."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        try:
            (self._folder / name).touch(mode=0o600, exist_ok=False)
        except FileExistsError:
            return False
        descriptor = os.open(self._folder, os.O_RDONLY)
        try:
            with suppress(OSError):  # Some file systems cannot sync a folder.
                os.fsync(descriptor)
        finally:
            os.close(descriptor)
        names = sorted(os.listdir(self._folder), key=lambda each: (_expiry(each), each))
        for old in names[:-_MAX_USED_LINKS]:
            with suppress(OSError):
                (self._folder / old).unlink()
        return name in names[-_MAX_USED_LINKS:]
