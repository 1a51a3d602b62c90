"""How a run proves that it is the run: its recording's id ends in the hash of a secret that only its bridge has.

Anyone who can send can connect as a bridge. Without the secret they can neither take over nor block a run's channel.
The relay imports this, so it uses only the standard library.
"""

import hashlib

_SUFFIX_LENGTH = 32


def id_suffix(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()[:_SUFFIX_LENGTH]


def proves(secret: str, run: str) -> bool:
    return run.endswith(f"-{id_suffix(secret)}")
