"""Ids that come from a fact, so that reading it twice gives the same one."""

from hashlib import blake2b

_USUAL_SIZE = 8
_USUAL_HASH = blake2b(digest_size=_USUAL_SIZE)  # A copy of it is made sooner than a new one.


def digest(*parts: object, size: int = _USUAL_SIZE) -> str:
    """Return `size` bytes of BLAKE2b, as hex, over the parts joined by NUL."""
    hashed = _USUAL_HASH.copy() if size == _USUAL_SIZE else blake2b(digest_size=size)
    hashed.update("\0".join(map(str, parts)).encode("utf-8", "surrogatepass"))
    return hashed.hexdigest()


def digest_number(*parts: object) -> int:
    """Return a digest as a whole number that JSON holds exactly. Masking never takes it for a secret."""
    hashed = _USUAL_HASH.copy()
    hashed.update(repr(parts).encode("utf-8", "surrogatepass"))
    return int.from_bytes(hashed.digest()) >> 11
