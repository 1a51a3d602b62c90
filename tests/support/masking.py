"""Lists of secrets and of ordinary text, and the routes by which masking is tried on them.

A list is a file of cases between lines of `--`. In a secret's case, each `«…»` stands for characters that are chosen
here, so that the repository holds nothing that a scanner would take for a secret. It names an alphabet and a length,
or `b` and a length for text in base64, `K` for a private key in base64, `pw` for a password, `word` for one that has
only letters, or `uuid`.
"""

import json
import random
import re
import string
import tempfile
import uuid
from base64 import b64encode
from pathlib import Path
from typing import NamedTuple

from agenttrail.cleaning import safe_text
from agenttrail.terminal import Frame, checked_frame
from agenttrail_pty.screen.playback import Playback
from agenttrail_pty.spool import layout
from agenttrail_pty.spool.reader import Entry
from support.harnesses.logs import START, Claude
from support.world import World

LISTS = Path(__file__).parents[1] / "fixtures" / "masking"
_ALPHABETS = {
    "a": string.ascii_letters + string.digits,
    "A": string.ascii_letters,
    "B": string.ascii_letters + string.digits + "+/",
    "d": string.digits,
    "l": string.ascii_lowercase + string.digits,
    "h": "0123456789abcdef",
    "H": "0123456789ABCDEF",
}
_WORDS = ["plum", "otter", "velvet", "maple", "rocket", "walnut", "ginger", "falcon", "pebble", "tundra"]
_SHORTEST_LEAK = 6
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


class Case(NamedTuple):
    text: str
    secrets: tuple[str, ...] = ()

    def holds_in(self, shown):
        """Say whether the case passes: no six characters in a row of a secret show, and ordinary text has no mask."""
        if not self.secrets:
            return "[masked]" not in shown and ("****" in self.text or "****" not in shown)
        rest = self.text
        for secret in self.secrets:
            rest = rest.replace(secret, " ")
        pieces = {
            each[at : at + _SHORTEST_LEAK] for each in self.secrets for at in range(len(each) - _SHORTEST_LEAK + 1)
        }
        return not any(piece in shown for piece in pieces if piece not in rest)


def _drawn(spec, chance):
    first, second = chance.sample(_WORDS, 2)
    if spec == "word":
        return first + second
    if spec == "pw":
        chosen = f"{first.title()}{chance.randrange(10, 2030)}{chance.choice('!#@')}"
        return chance.choice([chosen, f"{first}-{second}-{chance.randrange(100)}", _drawn("a14", chance)])
    if spec == "K":
        return b64encode(f"-----BEGIN EC {'PRIVATE'} KEY-----\n{_drawn('B64', chance)}".encode()).decode()
    if spec == "uuid":
        return str(uuid.UUID(int=chance.getrandbits(128)))
    length = int(spec[1:])
    if spec[0] == "b":
        return b64encode(_drawn(f"a{length * 3 // 4 - 1}", chance).encode()).decode()
    return "".join(chance.choices(_ALPHABETS[spec[0]], k=length))


def cases(name, seed=0):
    chance, made = random.Random(seed), []
    for template in (LISTS / f"{name}.txt").read_text().removesuffix("\n").split("\n--\n"):
        parts = re.split("«(.*?)»", template)
        parts[1::2] = [_drawn(spec, chance) for spec in parts[1::2]]
        made.append(Case("".join(parts), tuple(parts[1::2])))
    return made


def _numbered(text, form):
    return "\n".join(form.format(number) + line for number, line in enumerate(text.split("\n"), 8))


IN_A_LOG = {
    "plain": lambda text: text,
    "numbered": lambda text: _numbered(text, "{:6}→"),
    "numbered with tabs": lambda text: _numbered(text, "{}\t"),
    "in a diff": lambda text: _numbered(text, "+"),
    "in JSON": lambda text: json.dumps({"output": text + "\n", "exit_code": 0}),
}


def through_logs(world, texts):
    """Return all that is stored of each text, as a tool's result in a log of Claude Code."""
    log = Claude(world.home).user(0, "Go")
    for number, text in enumerate(texts):
        log.call(2 * number + 1, f"t{number}", "Bash", {"command": "cat"}).result(2 * number + 2, f"t{number}", text)
    world.now = START + 2 * len(texts) + 60
    world.sync()
    stored = {row["call_id"]: f"{row['body']}\n{row['detail']}" for row in world.events(kind="tool_result")}
    return [stored[f"t{number}"] for number in range(len(texts))]


def _coloured(text):
    return "".join(f"\x1b[3{at % 7 + 1}m{text[at : at + 5]}" for at in range(0, len(text), 5)) + "\x1b[0m"


# Each gives the terminal's size and the reads. A frame is drawn after each read.
ON_A_SCREEN = {
    "plain": lambda text: ((200, 24), [text + "\n"]),
    "wrapped and coloured": lambda text: ((30, 24), [_coloured(text) + "\n"]),
    "in a box": lambda text: ((200, 24), ["".join(f"│ {line:150} │\n" for line in text.split("\n"))]),
    "left at the cursor": lambda text: ((200, 24), [text]),
    "scrolled off": lambda text: ((200, 1), [line + "\n" for line in text.split("\n")]),
    "in split reads": lambda text: ((200, 24), [*(text[at : at + 7] for at in range(0, len(text), 7)), "\n"]),
}


def through_a_screen(size, reads):
    """Return the lines, and the rows of every frame, as the collector would store them."""
    playback = Playback("recording", None, lambda *_: None)
    playback.play(Entry(layout.START, 100, json.dumps({"offset": 0, "size": size}).encode()))
    for number, read in enumerate(reads):
        playback.play(Entry(layout.TERMINAL, 100 + number / 20, read.replace("\n", "\r\n").encode()))
        playback.play(Entry(layout.TICK, 100.01 + number / 20, b""))
    playback.finish()
    lines, frames = [], []
    for record in playback.take():
        if record.kind == "terminal_line":
            lines.append(safe_text(record.text))
        elif record.kind == "terminal_frame":
            frame = Frame.decode(checked_frame(record.text))
            frames.append([*filter(None, frame.scrolled), *(row for _, row in frame.rows)])
    return "\n".join(lines), _COLOUR.sub("", "\n".join("".join(rows) for rows in frames))


def failures(world, listed):
    """Return the cases that fail, by route. Ordinary text may be masked in a frame while it is half written."""
    forms = [(f"log, {way}", case, form(case.text)) for way, form in IN_A_LOG.items() for case in listed]
    failed = {route: [] for route, _, _ in forms}
    for (route, case, _), stored in zip(forms, through_logs(world, [text for *_, text in forms]), strict=True):
        failed[route] += [] if case.holds_in(stored) else [case]
    for way, form in ON_A_SCREEN.items():
        failed[f"screen, {way}"] = []
        for case in listed:
            lines, frames = through_a_screen(*form(case.text))
            shown = lines if way == "in split reads" and not case.secrets else f"{lines}\n{frames}"
            failed[f"screen, {way}"] += [] if lines and case.holds_in(shown) else [case]
    return failed


if __name__ == "__main__":
    for name in ("survey-secrets", "survey-ordinary"):
        with tempfile.TemporaryDirectory() as folder:
            listed = cases(name)
            for route, failed in failures(World(Path(folder)), listed).items():
                print(f"{name:16} {route:30} {len(failed):3} of {len(listed)} fail")
