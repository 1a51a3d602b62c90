"""Measure how long `agenttrail hook` keeps a harness waiting, and how soon its event is in the API."""

import json
import shutil
import subprocess
import time
from collections.abc import Iterator

from agenttrail_shippers.hooks import spool
from scratch import Server, Tool, wait_for
from table import Row, delays

_ROUNDS = 20
_RETURNS_MS = 50
_SHOWS_MS = 1000


def fire(tool: Tool, session: str, padding: int = 0) -> float:
    """Return the milliseconds that a harness would wait."""
    payload = {"session_id": session, "hook_event_name": "PermissionRequest", "tool_name": "Bash"}
    stdin = json.dumps(payload | {"tool_input": {"command": "make" + " " * padding}}).encode()
    command, began = tool.command("hook", "claude-code"), time.perf_counter()
    subprocess.run(command, input=stdin, env=tool.environment(), capture_output=True, check=True)
    return (time.perf_counter() - began) * 1000


def until_shown(collector: Server, tool: Tool, session: str) -> tuple[float, float]:
    began = time.perf_counter()
    returned = fire(tool, session)
    wait_for(lambda: collector.api.get("/events", params={"session": session}).is_success, "a hook", pause=0.01)
    return returned, (time.perf_counter() - began) * 1000


def hooks() -> Iterator[Row]:
    """Each sender that a hook starts ends when its data folder goes."""
    down = Tool()
    yield delays("A hook returns, no collector", [fire(down, "s") for _ in range(_ROUNDS)], 50, _RETURNS_MS)
    yield delays("A hook returns, 1 MB payload", [fire(down, "s", 10**6) for _ in range(_ROUNDS)], 50, _RETURNS_MS)
    for number in range(spool.CAP_FILES):
        (down.data / spool.FOLDER / f"{number:020}-0-0{spool.SUFFIX}").touch()
    yield delays("A hook returns, full spool", [fire(down, "s") for _ in range(_ROUNDS)], 50, _RETURNS_MS)
    with (local := Tool()).serving() as collector:
        remote = {"AGENTTRAIL_URL": f"http://{collector.address}", "AGENTTRAIL_TOKEN": collector.token}
        remote_tools = [Tool(settings=remote) for _ in range(5)]
        cases = {
            "local collector": [local] * _ROUNDS,
            "remote collector, first hook": remote_tools,
            "remote collector, later hooks": remote_tools[:1] * _ROUNDS,
        }
        for name, tools in cases.items():
            times = [until_shown(collector, tool, f"{name} {at:03}") for at, tool in enumerate(tools)]
            yield delays(f"A hook returns, {name}", [returned for returned, _ in times], 50, _RETURNS_MS)
            yield delays(f"Hook to API, {name}", [shown for _, shown in times], 50, _SHOWS_MS)
    for tool in (down, *remote_tools):
        shutil.rmtree(tool.data)
