"""A block's signature: a Bloom filter that tells a search which blocks it need not read.

It has a section for each length of n-gram from one to four bytes, in which every n-gram of the folded text sets one
bit. Trigrams alone would rule out little, because a block holds most of the common ones. All of this is part of the
store's format.
"""

import os
import struct
from collections.abc import Iterable

_BITS_A_GRAM = {1: 16, 2: 6, 3: 3, 4: 1.5}  # By length. A short term has few n-grams, so each must tell more.
_MULTIPLIER = 0x9E3779B1
_WORD_BITS = 32
_SLOT_BITS = 17
_SECTION_SIZES = struct.Struct("<4H")  # In bytes.
_SAMPLE = 1024
_MOSTLY_NEW = 0.8
_MOST_PROBES = 40


def signature(folded: bytes) -> bytes:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Otherwise importing numpy starts a thread for each core.
    import numpy as np  # It takes 0.1 s, which only a process that fills a block should pay.

    words = np.ndarray(len(folded), "<u4", folded + bytes(3), strides=(1,))
    hashes = words * np.uint32(_MULTIPLIER)  # The low bytes of a product depend only on the low bytes of the word.
    if len(set(hashes[:_SAMPLE].tolist())) < _SAMPLE * _MOSTLY_NEW:  # Sorting repeats out beats setting slots again.
        hashes.sort()
        hashes = hashes[np.append(True, hashes[1:] != hashes[:-1])]
    sections: list[bytes] = []
    for length, bits_a_gram in reversed(_BITS_A_GRAM.items()):
        seen = np.zeros(2**_SLOT_BITS, bool)
        seen[(hashes >> (_WORD_BITS - _SLOT_BITS)).astype(np.intp)] = True
        slots = np.flatnonzero(seen)
        bits = np.zeros(8 * (int(min(len(slots) * bits_a_gram, len(seen))) // 8 + 1), bool)
        bits[slots * len(bits) >> _SLOT_BITS] = True
        sections.insert(0, np.packbits(bits, bitorder="little").tobytes())
        if 8 * length <= _SLOT_BITS:  # A slot holds the whole hash of so short an n-gram, and slots are far fewer.
            hashes = slots.astype(np.uint32) << (_WORD_BITS - _SLOT_BITS)
        hashes <<= 8  # This leaves the hashes of the n-grams that are one byte shorter.
    return _SECTION_SIZES.pack(*map(len, sections)) + b"".join(sections)


def _slot(gram: bytes) -> int:
    hashed = int.from_bytes(gram, "little") * _MULTIPLIER << (_WORD_BITS - 8 * len(gram))
    return hashed % (1 << _WORD_BITS) >> (_WORD_BITS - _SLOT_BITS)


class Probe:
    """Tests signatures for the n-grams of some folded terms."""

    def __init__(self, terms: Iterable[bytes]) -> None:
        grams = {term[at : at + size] for term in terms for size in _BITS_A_GRAM for at in range(len(term) - size + 1)}
        longest_first = sorted(sorted(grams), key=len, reverse=True)[:_MOST_PROBES]
        self._slots = [(len(gram) - 1, _slot(gram)) for gram in longest_first]

    def may_occur_in(self, stored: bytes) -> bool:
        sizes = _SECTION_SIZES.unpack_from(stored)
        for section, slot in self._slots:
            bit = slot * sizes[section] * 8 >> _SLOT_BITS
            if not stored[_SECTION_SIZES.size + sum(sizes[:section]) + bit // 8] >> bit % 8 & 1:
                return False
        return True
