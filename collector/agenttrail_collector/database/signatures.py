"""A block's signature: a Bloom filter that tells a search which blocks it need not read.

It has a section for each length of n-gram from one to five bytes, in which an n-gram of the folded text sets one bit.
Trigrams alone would rule out little, because a block holds most of the common ones. The longer n-grams count only
inside a word, since those that reach across two are many and are seldom asked for. All of this is part of the store's
format.
"""

import os
import string
import struct
from itertools import accumulate

_BITS_A_GRAM = {1: 16, 2: 6, 3: 2.5, 4: 1.75, 5: 1.75}  # By length. A short term has few, so each must tell more.
_MOST_BITS = 50_000  # Of a section. Noise, such as base64, would otherwise cost more than it is worth.
_IN_WORDS_FROM = 4
_WORD_BYTES = f"{string.ascii_lowercase}{string.digits}_".encode() + bytes(range(0x80, 0xFF))
_IS_IN_WORD = bytes(byte in _WORD_BYTES for byte in range(256))
_MULTIPLIER = 0x9E3779B1
_HASH_BITS = 32
_SLOT_BITS = 17
_SECTION_SIZES = struct.Struct(f"<{len(_BITS_A_GRAM)}H")  # In bytes.
_MOST_PROBES = 40


def signature(folded: bytes) -> bytes:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Otherwise importing numpy starts a thread for each core.
    import numpy as np  # It takes 0.1 s, which only a process that fills a block should pay.

    sections = {}

    def add_section(length: int, hashes: "np.ndarray") -> "np.ndarray":
        """Return the slots of the n-grams, each once."""
        seen = np.zeros(2**_SLOT_BITS, bool)
        seen[np.right_shift(hashes, _HASH_BITS - _SLOT_BITS, dtype=np.intp)] = True
        slots = np.flatnonzero(seen)
        bits = np.zeros(8 * (int(min(len(slots) * _BITS_A_GRAM[length], _MOST_BITS)) // 8 + 1), bool)
        bits[slots * len(bits) >> _SLOT_BITS] = True
        sections[length] = np.packbits(bits, bitorder="little").tobytes()
        return slots

    padded = folded + bytes(4)
    fours = np.ndarray(len(folded) + 1, "<u4", padded, strides=(1,)) * np.uint32(_MULTIPLIER)
    in_word = np.frombuffer(padded.translate(_IS_IN_WORD), bool)
    four_in_word = in_word[:-3] & in_word[1:-2] & in_word[2:-1] & in_word[3:]
    add_section(5, (fours[:-1] * np.uint32(_MULTIPLIER) + fours[1:]) * (four_in_word[:-1] & four_in_word[1:]))
    add_section(4, fours * four_in_word)  # Those that do not count all share the first slot.
    # The low bytes of a product depend only on the low bytes of its factors, so a shift gives a shorter n-gram's hash.
    add_section(3, fours[:-1] << 8)
    pairs = add_section(2, fours[:-1] << 16)  # Their slots hold their whole hashes, and are far fewer.
    add_section(1, pairs.astype(np.uint32) << (_HASH_BITS - _SLOT_BITS + 8))
    in_order = [sections[length] for length in _BITS_A_GRAM]
    return _SECTION_SIZES.pack(*map(len, in_order)) + b"".join(in_order)


def _hash(gram: bytes) -> int:
    if len(gram) == 5:
        return _hash(gram[:-1]) * _MULTIPLIER + _hash(gram[1:])
    return int.from_bytes(gram, "little") * _MULTIPLIER << (_HASH_BITS - 8 * len(gram))


class Probe:
    """Tests signatures for the n-grams of a folded term."""

    def __init__(self, term: bytes) -> None:
        grams = {term[at : at + size] for size in _BITS_A_GRAM for at in range(len(term) - size + 1)}
        counted = (gram for gram in grams if len(gram) < _IN_WORDS_FROM or not gram.translate(None, _WORD_BYTES))
        self._slots = [
            (len(gram) - 1, _hash(gram) % (1 << _HASH_BITS) >> (_HASH_BITS - _SLOT_BITS))
            for gram in sorted(sorted(counted), key=len, reverse=True)[:_MOST_PROBES]
        ]

    def may_occur_in(self, stored: bytes) -> bool:
        sizes = _SECTION_SIZES.unpack_from(stored)
        starts = [*accumulate(sizes, initial=_SECTION_SIZES.size)]
        for section, slot in self._slots:
            bit = slot * sizes[section] * 8 >> _SLOT_BITS
            if not stored[starts[section] + (bit >> 3)] >> (bit & 7) & 1:
                return False
        return True
