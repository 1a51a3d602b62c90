"""Shorten a JSON line of any length in flat memory, by cutting the middle out of its long strings.

The result is still JSON, so a tool result with 80 MB of output keeps its id, status, opening and ending.
"""

import re

_HEAD = 500_000
_TAIL = 16_000
_MAX_LINE = 16 * 2**20
_STRING_BODY = re.compile(rb'(?:[^"\\]++|\\.)*+', re.DOTALL)
# Cutting just after one of these splits no escape, no character and no secret.
_BREAKS = (b" ", b",", b";", b"\\n")
_NEAR = 4000
# For text with no break near the cut: all the escapes that are whole, and a place that is surely inside none.
_WHOLE_ESCAPES = re.compile(rb"(?:[^\\]++|\\u[0-9a-fA-F]{4}|\\[^u])*+")
_FRESH_START = re.compile(rb"[^\\](?=\\)|[^\\]{6}")


class Shortener:
    def __init__(self) -> None:
        self._line = bytearray()
        self._string: bytearray | None = None  # The string that is open: its head, then its latest bytes.
        self._dropped = 0
        self._carry = b""
        self.cut = False

    def feed(self, chunk: bytes) -> None:
        chunk, self._carry, position = self._carry + chunk, b"", 0
        while position < len(chunk) and len(self._line) <= _MAX_LINE:
            if self._string is None:
                end = chunk.find(b'"', position) + 1
                self._line += chunk[position : end or None]
                if not end:
                    return
                self._string, self._dropped, position = bytearray(), 0, end
                continue
            body = _STRING_BODY.match(chunk, position)
            end = body.end() if body else position
            self._string += chunk[position:end]
            if (excess := len(self._string) - _HEAD - _TAIL) > 0:
                del self._string[_HEAD : _HEAD + excess]
                self._dropped += excess
            if chunk[end : end + 1] != b'"':
                self._carry = chunk[end:]  # A backslash, whose escape the next chunk completes.
                return
            self._line += self._closed(self._string) + b'"'
            self._string, position = None, end + 1

    def _closed(self, string: bytearray) -> bytearray:
        if not self._dropped:
            return string
        self.cut = True
        heads = [at + len(mark) for mark in _BREAKS if (at := string.rfind(mark, _HEAD - _NEAR, _HEAD)) >= 0]
        tails = [at + len(mark) for mark in _BREAKS if (at := string.find(mark, _HEAD, _HEAD + _NEAR)) >= 0]
        whole, opening = _WHOLE_ESCAPES.match(string, 0, _HEAD), _FRESH_START.search(string, _HEAD + 1)
        head = max(heads, default=whole.end() if whole else 0)
        tail = min(tails, default=opening.end() if opening else len(string))
        return string[:head] + b"\\n[cut: %d bytes]\\n" % (self._dropped + tail - head) + string[tail:]

    def line(self) -> bytes | None:
        """Return the shortened line, or None if even that is too long."""
        return bytes(self._line) if len(self._line) <= _MAX_LINE else None
