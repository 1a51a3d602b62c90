"""A device with its private key, which signs as a browser does."""

import base64

from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from agenttrail.devices.invitations import accept, invite
from agenttrail.devices.keys import Device


def base64url(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


class Phone:
    def __init__(self, name="phone"):
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.public_key = base64url(self._key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint))
        self.device = Device(name, self.public_key)
        self.id = self.device.id

    def pair(self, data_folder):
        self.device = accept(data_folder, invite(data_folder, self.device.name), self.public_key, "")
        return self

    def sign(self, message):
        numbers = utils.decode_dss_signature(self._key.sign(message, ec.ECDSA(SHA256())))
        return base64url(b"".join(number.to_bytes(32) for number in numbers))
