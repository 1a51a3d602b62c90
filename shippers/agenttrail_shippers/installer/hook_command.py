"""The shell command that `setup` installs as a hook, and how to know one again."""

import os
import re
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from agenttrail_shippers.harnesses import all_harnesses

# A harness may report a failed hook, or take it for a denial. So when our program is gone, the command still prints
# nothing and succeeds. It also reads the payload, because a closed pipe counts as a failure too.
_GUARD_OPENS = "{ "
_GUARD_CLOSES = " || cat; } >/dev/null 2>&1 || true"
_WORD = r"""(?:'[^']*'|"[^"]*"|[^\s;&|'"])+"""
_NAMES = "|".join(re.escape(harness.name) for harness in all_harnesses() if harness.hooks)
_CALL = re.compile(
    rf"(?:AGENTTRAIL_HOME={_WORD} )?(?P<program>{_WORD})(?P<module> -P -m agenttrail_cli)?"
    rf" hook (?:{_NAMES})(?: 2>/dev/null \|\| true)?"
)


class Installed(NamedTuple):
    program: str
    guarded: bool  # Release 0.1.0 wrote the bare call.


def launcher(home: Path) -> str:
    """Return what runs `agenttrail hook`. A harness may have another PATH and other variables than this shell."""
    script = Path(sys.argv[0]).absolute()
    program = [str(script)] if script.name == "agenttrail" else [sys.executable, "-P", "-m", "agenttrail_cli"]
    moved = os.environ.get("AGENTTRAIL_HOME") or os.environ.get("XDG_DATA_HOME")
    return (f"AGENTTRAIL_HOME={shlex.quote(str(home))} " if moved else "") + shlex.join([*program, "hook"])


def command(launcher: str, harness: str) -> str:
    return f"{_GUARD_OPENS}{launcher} {harness}{_GUARD_CLOSES}"


def recognise(command: str) -> Installed | None:
    """Return None unless the command does nothing but call our hook. One that does more is the user's."""
    guarded = command.startswith(_GUARD_OPENS) and command.endswith(_GUARD_CLOSES)
    call = _CALL.fullmatch(command[len(_GUARD_OPENS) : -len(_GUARD_CLOSES)] if guarded else command)
    if not call:
        return None
    try:
        program = shlex.split(call["program"])[0]
    except ValueError:
        return None
    return Installed(program, guarded) if call["module"] or os.path.basename(program) == "agenttrail" else None


def faults(commands: Iterable[str]) -> list[str]:
    """Say what is wrong with those of a file's commands that are ours."""
    installed = [found for each in commands if (found := recognise(each))]
    gone = [
        f"its hooks run {program}, which is no longer there"
        for program in sorted({each.program for each in installed})
        if os.path.isabs(program) and not os.access(program, os.X_OK)
    ]
    if all(each.guarded for each in installed):
        return gone
    return [*gone, "its hooks fail when agenttrail is moved or removed, and that can block the agent"]
