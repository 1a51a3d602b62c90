"""Where Claude Code keeps its files: the person's own homes, and one for each agent session of Claude Desktop."""

import re
import sys
from pathlib import Path

from agenttrail_shippers.source import Machine

DESKTOP_SESSIONS = "local-agent-mode-sessions"
# A session's folder below that one. Beside its home, it holds the files that the agent works on.
DESKTOP_SESSION = r"[^/]+/[^/]+/(?:agent/)?local_[^/]+/"
_DESKTOP_NAMES = ("Claude", "Claude-3p")  # The second is for a third party's API.
_TOWARDS_LOGS = re.compile(rf"(?:[^/]+/){{1,2}}(?:agent/)?|{DESKTOP_SESSION}(?:\.claude/(?:projects/.*)?)?")


def own_homes(machine: Machine) -> list[Path]:
    """Some releases of 1.0 used the XDG folder."""
    if machine.environ.get("CLAUDE_CONFIG_DIR"):
        return [machine.folder("CLAUDE_CONFIG_DIR", machine.home)]
    usual = machine.home / ".config"
    homes = (machine.home / ".claude", usual / "claude", machine.folder("XDG_CONFIG_HOME", usual) / "claude")
    return list(dict.fromkeys(homes))


def desktop_folders(machine: Machine) -> list[Path]:
    """Return the folders of Claude Desktop's agent sessions, on Linux and on macOS."""
    places = [machine.folder("XDG_CONFIG_HOME", machine.home / ".config")]
    if sys.platform == "darwin":
        places.append(machine.home / "Library/Application Support")
    return [place / name / DESKTOP_SESSIONS for place in places for name in _DESKTOP_NAMES]


def is_desktop_home(folder: str) -> bool:
    return folder.endswith("/.claude") and f"/{DESKTOP_SESSIONS}/" in folder


def may_hold_logs(folder: str) -> bool:
    _, in_desktop, below = folder.rpartition(f"/{DESKTOP_SESSIONS}/")
    return not in_desktop or bool(_TOWARDS_LOGS.fullmatch(f"{below}/"))
