"""Text from logs and paths cannot reorder or overwrite what a command prints."""

import subprocess

from support.harnesses.logs import Claude
from support.world import COMMAND, PATIENCE_S

CONTROLS = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\r\f\v"
TEXT = f"left{CONTROLS}right שלום"


def printed(world, *arguments, **variables):
    """Read bytes, since text mode would turn a carriage return into a line feed."""
    process = world.spawn([*COMMAND, *arguments], variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return process.communicate(timeout=PATIENCE_S)[0].decode()


def test_no_command_prints_a_bidirectional_control_or_moves_the_cursor_and_json_keeps_them(world):
    world.environ["AGENTTRAIL_RETENTION"] = "3650d"
    world.settings["retention"] = "3650d"
    log = Claude(world.home, folder=f".claude/projects/{TEXT}").user(0, TEXT, cwd=f"/work/{TEXT}")
    log.call(1, "t", TEXT, {"command": TEXT}).line("a new kind", 2)
    world.sync()

    outputs = {command: printed(world, *command.split()) for command in ("sessions", "events", "search left", "doctor")}
    outputs["an error"] = printed(world, "report", "--output", f"/dev/null/{TEXT}\x1b[2J")

    assert {command: sorted(set(CONTROLS + "\x1b") & set(text)) for command, text in outputs.items()} == {
        command: [] for command in outputs
    }
    assert [command for command, text in outputs.items() if "right שלום" not in text] == []
    assert [(row["tool"], row["body"]) for row in world.json("events") if row["kind"] == "tool_call"] == [
        (TEXT, f"command: {TEXT}")
    ]
