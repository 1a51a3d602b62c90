"""Ids that come from a fact, so that reading it twice gives the same one."""

from hashlib import blake2b


def digest(*parts: object, size: int = 8) -> str:
    """Return `size` bytes of BLAKE2b, as hex, over the parts joined by NUL."""
    text = "\0".join(map(str, parts))
    return blake2b(text.encode(errors="surrogatepass"), digest_size=size).hexdigest()


def digest_number(*parts: object) -> int:
    """Return a digest as a whole number that JSON holds exactly. Masking never takes it for a secret."""
    return int.from_bytes(blake2b(repr(parts).encode(errors="surrogatepass"), digest_size=8).digest()) >> 11
