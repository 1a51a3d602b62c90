"""Pair a browser, and sign it in with a key of its own that works for only as long as the device is trusted.

That key can do no more than any browser's. It never stands in for the device's signature.
"""

import hmac
from pathlib import Path

from agenttrail.devices.invitations import accept
from agenttrail.devices.keys import Device
from agenttrail.devices.registry import Devices
from agenttrail.sending.credentials import derive
from agenttrail_collector.auth.access import Access

_PREFIX = "agt_device_"


class DeviceSignIn:
    def __init__(self, access: Access, home: Path) -> None:
        self._access, self._home, self._devices = access, home, Devices(home)

    def pair(self, secret: str, public_key: str, suggested_name: str) -> Device:
        return accept(self._home, secret, public_key, suggested_name)

    def key_of(self, device_id: str) -> str:
        signature = derive(self._access.browser_key, "browser", device_id).rpartition("_")[2]
        return f"{_PREFIX}{device_id}_{signature}"

    def is_key(self, given: str) -> bool:
        if not given.isascii() or not given.startswith(_PREFIX):
            return False
        device_id = given.removeprefix(_PREFIX).partition("_")[0]
        return hmac.compare_digest(given, self.key_of(device_id)) and self._devices.find(device_id) is not None
