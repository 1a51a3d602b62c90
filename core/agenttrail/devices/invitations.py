"""The secret in a pairing link, which works once and for five minutes.

Only a write to the data folder starts a pairing, and the folder gets only the secret's hash, as the name of a file.
Whoever deletes that file has used the link, and only one process can.
"""

import hashlib
import secrets
import time
from contextlib import suppress
from pathlib import Path

import msgspec

from agenttrail.database import private_folder
from agenttrail.devices.keys import Device, checked_name, is_public_key
from agenttrail.devices.registry import FOLDER, Devices, create_file
from agenttrail.errors import AgenttrailError

LIFE_S = 300
_PREFIX = "agt_pair_"  # Lets masking find the secret when a recorded terminal shows the link.
_SECRET_BYTES = 16
_CLOCK_SLACK_S = 60
_AGAIN = "Run `agenttrail pair` for a new one."


class _Invitation(msgspec.Struct, kw_only=True, frozen=True):
    """The stored form of `devices/HASH.invitation`."""

    format: int = 1
    name: str | None
    made_at: float

    @property
    def is_open(self) -> bool:
        """One that was made while the clock was fast would otherwise last for as long as the clock was wrong."""
        return -_CLOCK_SLACK_S <= time.time() - self.made_at < LIFE_S


def _path(home: Path, secret: str) -> Path:
    return home / FOLDER / f"{hashlib.sha256(secret.encode(errors='replace')).hexdigest()}.invitation"


def _read(path: Path) -> _Invitation | None:
    with suppress(OSError, ValueError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=_Invitation)
    return None


def invite(home: Path, name: str | None) -> str:
    """Return the secret for a new link. Without a name, the device suggests its own."""
    invitation = _Invitation(name=None if name is None else checked_name(name), made_at=time.time())
    secret = _PREFIX + secrets.token_hex(_SECRET_BYTES)
    private_folder(home)
    for path in (home / FOLDER).glob("*.invitation"):
        if (earlier := _read(path)) and not earlier.is_open:
            path.unlink(missing_ok=True)
    create_file(_path(home, secret), invitation)
    return secret


def accept(home: Path, secret: str, public_key: str, suggested_name: str) -> Device:
    """Use up the link, and trust the key. A request that is malformed leaves the link as it was."""
    path, gone = _path(home, secret), f"That pairing link has been used, or is not this collector's. {_AGAIN}"
    if not (invitation := _read(path)):
        raise AgenttrailError(gone)
    if not is_public_key(public_key):
        raise AgenttrailError("A device's key is an uncompressed P-256 point, in base64url without padding.")
    name = invitation.name or checked_name(suggested_name)
    try:
        path.unlink()
        if not invitation.is_open:
            raise AgenttrailError(f"That pairing link has expired. {_AGAIN}")
        return Devices(home).add(name, public_key)
    except FileNotFoundError:
        raise AgenttrailError(gone) from None
    except OSError as error:
        raise AgenttrailError(f"The collector cannot record the pairing: {error.strerror}. {_AGAIN}") from error
