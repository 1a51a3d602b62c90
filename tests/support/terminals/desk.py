"""A terminal with a person at it, for programs that draw a whole screen."""

import codecs
import os
import select
import threading
import time

import avt
import pytest

from support.terminals.terminal import Terminal
from support.world import eventually

SIZE = (100, 30)
# Agents take a key within about 0.1 s of others for part of a paste. They have read the keys that they show,
# so this is enough however busy the machine is.
_AFTER_KEYS_S = 0.2
# Programs ask where the cursor is and what the terminal can do, and wait for the answers.
_ANSWERS = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62;22c"}


class Desk(Terminal):
    """It reads all the time, as a real terminal does, so the program never blocks while the test looks elsewhere."""

    def __init__(self, world, command, size=SIZE, **variables):
        super().__init__(world, command, size, **{"TERM": "xterm-256color"} | variables)
        self._closed = threading.Event()
        self._emulator, self._emulated = avt.Vt(*size, scrollback_limit=0), 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        while not self._closed.is_set():
            if select.select([self.master], [], [], 0.1)[0]:
                more = os.read(self.master, 2**16)
                self.output += more
                os.write(self.master, b"".join(answer for query, answer in _ANSWERS.items() if query in more))

    def drain(self):
        return self.output

    def screen(self):
        more = self.output[self._emulated :]
        self._emulated += len(more)
        self._emulator.feed_str(self._decoder.decode(more))
        return "\n".join(line.text.rstrip() for line in self._emulator.view())

    def until(self, check, facts=str):
        """Wait as `eventually` does. If that fails, show the screen and what `facts` returns."""
        try:
            return eventually(check)
        except AssertionError:
            pytest.fail(f"It never happened. {facts()}\n{self.screen()}")

    def sees(self, text):
        self.until(lambda: text in self.screen())

    def enter(self, text):
        """Put in a line that is not yet on the screen, and press Enter.

        The last character is typed, since Gemini CLI takes Enter for part of a paste until it has drawn again.
        """
        for keys, shown in ((f"\x1b[200~{text[:-1]}\x1b[201~", text[:-1]), (text[-1], text)):
            self.type(keys.encode())
            self.sees(shown)
            time.sleep(_AFTER_KEYS_S)
        self.type(b"\r")

    def close(self):
        self._closed.set()
        self._reader.join()
