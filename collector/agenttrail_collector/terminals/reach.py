"""The command that takes a person to an agent's pane.

Any sender can write the pane, and a person pastes the command into a shell. So it is built from parts of a known shape,
and with any other part there is no command.
"""

import re
import shlex
from collections.abc import Mapping

_TMUX_PANE = re.compile(r"%\d{1,9}", re.ASCII)
_NAME = r"\w[\w.+@-]{0,99}"
_NAMED_SOCKET = re.compile(rf"(?:/private)?/tmp/tmux-\d+/({_NAME})", re.ASCII)
_SOCKET = re.compile(r"/[\w./+@ -]{1,200}", re.ASCII)
_SESSION = re.compile(r"\w[\w.+@ -]{0,99}", re.ASCII)
_WINDOW = re.compile(r"\d{0,4}", re.ASCII)


def _tmux(pane: str, socket: str) -> list[str] | None:
    if named := _NAMED_SOCKET.fullmatch(socket):
        server = [] if named[1] == "default" else ["-L", named[1]]
    elif not socket or _SOCKET.fullmatch(socket):
        server = ["-S", socket] if socket else []
    else:
        return None
    return ["tmux", *server, "attach", "-t", pane]


def attach_command(pane: Mapping[str, str]) -> str | None:
    words, window = None, pane.get("window", "")
    if _TMUX_PANE.fullmatch(pane.get("tmux", "")):
        words = _tmux(pane["tmux"], pane.get("socket", ""))
    elif _SESSION.fullmatch(pane.get("screen", "")) and _WINDOW.fullmatch(window):
        words = ["screen", "-x", pane["screen"], *(["-p", window] if window else [])]
    elif _SESSION.fullmatch(pane.get("zellij", "")):
        words = ["zellij", "attach", pane["zellij"]]
    return shlex.join(words) if words else None
