"""Which devices are trusted: those in the data folder, or for a remote bridge those that `env --control` printed.

Each device is a file that is read whenever it is needed, so a revocation holds at once in every process. Revoking
renames the file, which needs no disk space, and leaves a mark that outranks the variable.
"""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from urllib.parse import quote, unquote

import msgspec

from agenttrail.database import private_folder
from agenttrail.devices.keys import LONGEST_NAME, Device, is_device_id
from agenttrail.errors import AgenttrailError, NotFound

FOLDER = "devices"
VARIABLE = "AGENTTRAIL_DEVICES"
_NUMBERED_NAME = LONGEST_NAME - 5


class Pairing(msgspec.Struct, kw_only=True, frozen=True):
    """The stored form of `devices/ID.json`."""

    format: int = 1
    name: str
    public_key: str
    paired_at: float

    @property
    def device(self) -> Device:
        return Device(self.name, self.public_key)


def create_file(path: Path, content: msgspec.Struct) -> None:
    """A file that is only partly written cannot be decoded, so it counts as absent."""
    private_folder(path.parent)
    path.touch(mode=0o600)
    path.write_bytes(msgspec.json.encode(content))


class Devices:
    def __init__(self, home: Path) -> None:
        self._folder = home / FOLDER

    def find(self, device_id: str) -> Device | None:
        pairing = self._read(device_id)
        return pairing.device if pairing else None

    def pairings(self) -> list[Pairing]:
        """Return the devices, oldest first."""
        found = (self._read(path.stem) for path in self._folder.glob("*.json"))
        return sorted(filter(None, found), key=lambda pairing: pairing.paired_at)

    def add(self, name: str, public_key: str) -> Device:
        """Trust the key. If another device has the name, this one's gets a number."""
        taken = {pairing.name for pairing in self.pairings()}
        names = (f"{name[:_NUMBERED_NAME]} {number}" if number > 1 else name for number in count(1))
        free = next(each for each in names if each not in taken)
        pairing = Pairing(name=free, public_key=public_key, paired_at=time.time())
        if self.find(pairing.device.id) or self.is_revoked(pairing.device.id):
            raise AgenttrailError("That key has been paired before. A browser makes a new one for each pairing.")
        create_file(self._folder / f"{pairing.device.id}.json", pairing)
        return pairing.device

    def revoke(self, name_or_id: str) -> list[Device]:
        """Stop trusting the device with this id, or else each one with this name."""
        devices = [pairing.device for pairing in self.pairings()]
        chosen = [each for each in devices if each.id == name_or_id]
        chosen = chosen or [each for each in devices if each.name == name_or_id]
        if not chosen:
            raise NotFound(f"No device has the name or id {name_or_id!r}. `agenttrail pair --list` lists them.")
        for device in chosen:
            with suppress(FileNotFoundError):  # Another command has just revoked it.
                (self._folder / f"{device.id}.json").replace(self._folder / f"{device.id}.revoked")
        return chosen

    def is_revoked(self, device_id: str) -> bool:
        return is_device_id(device_id) and os.path.exists(self._folder / f"{device_id}.revoked")

    def _read(self, device_id: str) -> Pairing | None:
        if is_device_id(device_id):
            with suppress(OSError, ValueError, msgspec.DecodeError):
                pairing = msgspec.json.decode((self._folder / f"{device_id}.json").read_bytes(), type=Pairing)
                return pairing if pairing.format == 1 and pairing.device.id == device_id else None
        return None


def as_variable(devices: Iterable[Device]) -> str:
    """Return the value of `VARIABLE`. It needs no quotes, in a shell or in a file for `docker --env-file`."""
    return ",".join(f"{device.public_key}:{quote(device.name, safe='')}" for device in devices)


def _from_variable(text: str) -> list[Device]:
    entries = (entry.strip().partition(":") for entry in text.split(","))
    return [Device(unquote(name), public_key) for public_key, _, name in entries if public_key and name]


def trusted_device(home: Path, device_id: str) -> Device | None:
    """Return the device, if a bridge may obey it. Where the variable is set, the folder can only take devices away."""
    devices = Devices(home)
    if (printed := os.environ.get(VARIABLE)) is None:
        return devices.find(device_id)
    if devices.is_revoked(device_id):
        return None
    return next((device for device in _from_variable(printed) if device.id == device_id), None)
