"""What the fields of Qwen Code's records mean."""

import re
from typing import NamedTuple

from agenttrail.events import Status, Tokens
from agenttrail_shippers.bodies import arguments_text
from agenttrail_shippers.harnesses.gemini_cli.records import parts_text
from agenttrail_shippers.values import Record, count, mapping, mappings, nested, number, text

# The names of the input, output, cached, thought and total counts.
IN_TELEMETRY = tuple(f"{name}_token_count" for name in ("input", "output", "cached_content", "thoughts", "total"))
IN_MESSAGES = tuple(f"{name}TokenCount" for name in ("prompt", "candidates", "cachedContent", "thoughts", "total"))

_SHELL = "run_shell_command"
_SHELL_TRAILER = re.compile(
    r"\nError: (.*)\nExit Code: (?:(-?\d{1,9})|\(none\))\nSignal: .*(?:\n\w[\w ]*: .*){0,2}\s*\Z"
)
_CANCELLED = "[Operation Cancelled]"
_REFUSED = "User did not allow"


class Outcome(NamedTuple):
    status: Status
    output: str
    exit_code: int | None


def tokens(counts: Record, names: tuple[str, ...]) -> Tokens | None:
    """The input includes what was cached. The output includes thoughts, unless the total shows that it does not."""
    given, output, cached, thoughts, total = (count(counts.get(name)) for name in names)
    if not (given or output):  # A provider that reports nothing is logged with zeros.
        return None
    return Tokens(max(0, given - cached), output + (thoughts if total == given + output + thoughts else 0), cached)


def input_text(record: Record) -> str:
    return text(nested(record, ("systemPayload", "displayText"))) or parts_text(nested(record, ("message", "parts")))


def _shell_output(output: str) -> tuple[str, int | None]:
    """Return what a command printed and its exit code, from the report that the model is given."""
    trailer = _SHELL_TRAILER.search(output, max(0, len(output) - 2000))
    if not (trailer and output.startswith("Command: ")):
        return output, None
    printed = output[: trailer.start()].partition("\nOutput: ")[2]
    shown = (each for each in (printed, trailer[1]) if each not in ("(empty)", "(none)"))
    return "\n".join(shown), int(trailer[2]) if trailer[2] else None


def outcome(reply: Record, result: Record) -> Outcome:
    """Take a `functionResponse` and its `toolCallResult`. A subagent's result has no status."""
    response, display = mapping(reply.get("response")), mapping(result.get("resultDisplay"))
    error = text(response.get("error"))
    output = error or text(response.get("output", arguments_text(response)))
    output, exit_code = _shell_output(output) if reply.get("name") == _SHELL else (output, None)
    if (shown_code := number(display.get("exitCode"))) is not None:
        exit_code = int(shown_code)
    statuses = (result.get("status"), display.get("status"))  # The second is that of a subagent which the call ran.
    if "cancelled" in statuses or error.startswith(_CANCELLED):
        return Outcome("denied" if _REFUSED in error else "cancelled", output, exit_code)
    if result.get("errorType") == "execution_denied":
        return Outcome("denied", output, exit_code)
    failed = error or "error" in statuses or "failed" in statuses or (exit_code and "executionStatus" not in result)
    return Outcome("error" if failed else "ok", output, exit_code)


def plan_steps(arguments: Record) -> list[tuple[str, str]]:
    return [(text(todo.get("content")), text(todo.get("status"))) for todo in mappings(arguments.get("todos"))]
