"""Follow the terminal modes that a program turns on, so that those it leaves on can be turned off."""

import re

_SWITCH = re.compile(rb"\x1b(?:\[\?([\d;]{1,60})([hl])|\[([<>=])(\d{0,4})(?:;(\d{0,4}))?([um])|([=>c]))")
_ALTERNATE_SCREENS = (b"47", b"1047", b"1049")
# Cursor keys, the mouse, focus reports, bracketed paste, synchronized output, and theme and size reports.
_TURNED_OFF = (
    b"1",
    b"9",
    b"1000",
    b"1002",
    b"1003",
    b"1004",
    b"1005",
    b"1006",
    b"1015",
    b"1016",
    b"2004",
    b"2026",
    b"2031",
    b"2048",
)
_LONGEST_SEQUENCE = 70  # No sequence that `_SWITCH` matches is longer.


class Modes:
    def __init__(self) -> None:
        self._tail = b""  # The end of the last output, if it may be the start of a sequence.
        self._reset()

    def _reset(self) -> None:
        self._undo: dict[bytes, bytes] = {}
        self._screen = b""  # The mode by which the alternate screen was entered.
        # The depth of the stack of kitty keyboard modes, on the main screen (False) and the alternate one (True).
        self._keyboards = {False: 0, True: 0}

    def feed(self, data: bytes) -> None:
        if not self._tail and b"\x1b" not in data:
            return
        data, end = self._tail + data, 0
        for match in _SWITCH.finditer(data):
            self._switch(*match.groups())
            end = match.end()
        start = data.rfind(b"\x1b", max(end, len(data) - _LONGEST_SEQUENCE))
        self._tail = data[start:] if start >= 0 else b""

    def _set(self, name: bytes, on: bool, undo: bytes) -> None:
        if on:
            self._undo[name] = undo
        else:
            self._undo.pop(name, None)

    def _switch(
        self, modes: bytes, value: bytes, lead: bytes, first: bytes, second: bytes, final: bytes, single: bytes
    ) -> None:
        for mode in (modes or b"").split(b";"):
            if mode in _ALTERNATE_SCREENS:
                self._screen = mode if value == b"h" else b""
            elif mode in _TURNED_OFF:
                self._set(mode, value == b"h", b"\x1b[?%bl" % mode)
            elif mode == b"25":
                self._set(mode, value == b"l", b"\x1b[?25h")
        alternate = bool(self._screen)
        if final == b"u" and lead == b"=":
            self._set(b"kitty", bool(int(first or 0)) and not self._keyboards[alternate], b"\x1b[=0u")
        elif final == b"u":
            self._keyboards[alternate] = max(0, self._keyboards[alternate] + (1 if lead == b">" else -int(first or 1)))
        elif final == b"m" and lead == b">" and first == b"4":
            self._set(b"other keys", bool(int(second or 0)), b"\x1b[>4m")
        elif single == b"c":
            self._reset()
        elif single:
            self._set(b"keypad", single == b"=", b"\x1b>")

    @property
    def pastes(self) -> bool:
        """Whether the program has asked for bracketed paste."""
        return b"2004" in self._undo

    def undo(self) -> bytes:
        """Return what turns off all that is still on. After a program that tidied up, that is nothing."""
        pops = {screen: b"\x1b[<%du" % depth if depth else b"" for screen, depth in self._keyboards.items()}
        leave = pops[True] + b"\x1b[?%bl" % self._screen if self._screen else b""
        return leave + pops[False] + b"".join(self._undo.values())
