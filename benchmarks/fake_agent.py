"""A stand-in for an agent's interface: it repaints a spinner and an input box, and adds lines above them.

Usage: fake_agent.py NUMBER FRAMES. Each added line holds a mark, which is a word made of the agent's number, the line's
number and the time in ms. The pauses are of fixed length, so whatever delays a write lengthens the run.
"""

import random
import sys
import time

FRAME_S = 0.1
FRAMES_A_LINE = 3
MARK = r"m(\d+)x(\d+)x(\d{13})z"
_WORDS = ("cart", "total", "reads", "the", "quantity", "test", "passes", "edit", "price", "module", "import", "tax")
_RULE = f"\x1b[38;5;244m{'─' * 98}\x1b[0m"


def mark(number: int, line: int, at: float | None = None) -> str:
    return f"m{number}x{line}x{int((at or time.time()) * 1000)}z"


def made_at(mark: str) -> int:
    return int(mark.rpartition("x")[2].removesuffix("z"))


def painted(number: int, frame: int, rng: random.Random, at: float) -> str:
    rows = []
    if frame % FRAMES_A_LINE == 0:
        words = " ".join(rng.choices(_WORDS, k=8))
        rows.append(f"\x1b[32m●\x1b[0m {mark(number, frame // FRAMES_A_LINE, at)} {words}")
    spinner = f"\x1b[38;5;174m{'·✢✶✻✽'[frame % 5]} Working…\x1b[0m ({frame * FRAME_S:.0f}s · {frame * 7} tokens)"
    rows += [spinner, _RULE, "> ", _RULE, "\x1b[2m  esc to interrupt\x1b[0m"]
    back = "\r\x1b[4A\x1b[J" if frame else ""
    return "\x1b[?2026h" + back + "\n".join(rows) + "\x1b[?2026l"


def play(number: int, frames: int) -> None:
    rng = random.Random(number)
    for frame in range(frames):
        sys.stdout.buffer.write(painted(number, frame, rng, time.time()).encode())
        sys.stdout.buffer.flush()
        time.sleep(FRAME_S)


if __name__ == "__main__":
    play(*map(int, sys.argv[1:]))
