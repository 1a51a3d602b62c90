"""A device is a public key with a name. Its private key never leaves its browser.

Keys and signatures have the forms that WebCrypto gives for ECDSA with P-256 and SHA-256, in unpadded base64url.
"""

import base64
import hashlib
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from agenttrail.errors import AgenttrailError

if TYPE_CHECKING:  # A bridge that is never answered is spared the time and the memory.
    from cryptography.hazmat.primitives.asymmetric.ec import EllipticCurvePublicKey

LONGEST_NAME = 60
_ID_LENGTH = 16
_NUMBER_BYTES = 32
_KEY = re.compile(r"B[A-Za-z0-9_-]{85}[AQgw048EIMUYckos]")  # The one spelling of an uncompressed point's 65 bytes.
_SIGNATURE = re.compile(r"[A-Za-z0-9_-]{86}")


def _decode(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")


def _load(public_key: str) -> "EllipticCurvePublicKey | None":
    from cryptography.hazmat.primitives.asymmetric.ec import SECP256R1, EllipticCurvePublicKey

    try:
        return EllipticCurvePublicKey.from_encoded_point(SECP256R1(), _decode(public_key))
    except ValueError:
        return None


def is_public_key(text: str) -> bool:
    return bool(_KEY.fullmatch(text) and _load(text))


def is_device_id(text: str) -> bool:
    return bool(re.fullmatch(f"[0-9a-f]{{{_ID_LENGTH}}}", text))


def checked_name(given: str) -> str:
    """Return the name with single spaces, or raise if it could not be shown as it is."""
    name = " ".join(given.split())
    if not 0 < len(name) <= LONGEST_NAME or not name.isprintable():
        raise AgenttrailError(f"A device's name is 1 to {LONGEST_NAME} printable characters.")
    return name


@dataclass(frozen=True)
class Device:
    name: str
    public_key: str

    @property
    def id(self) -> str:
        return hashlib.sha256(self.public_key.encode(errors="replace")).hexdigest()[:_ID_LENGTH]

    def verifies(self, message: bytes, signature: str) -> bool:
        """Say whether this device signed the message.

        Anyone can turn a signature into another that is also valid, so tell a repeat by its message.
        """
        from cryptography.exceptions import InvalidSignature
        from cryptography.hazmat.primitives.asymmetric.ec import ECDSA
        from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature
        from cryptography.hazmat.primitives.hashes import SHA256

        if not _SIGNATURE.fullmatch(signature) or not (key := _load(self.public_key)):
            return False
        numbers = _decode(signature)
        r, s = int.from_bytes(numbers[:_NUMBER_BYTES]), int.from_bytes(numbers[_NUMBER_BYTES:])
        try:
            key.verify(encode_dss_signature(r, s), message, ECDSA(SHA256()))
        except InvalidSignature:
            return False
        return True
