"""What the fields of Gemini CLI's messages and calls mean."""

import re

from agenttrail.events import Status, Tokens
from agenttrail_shippers import diffs
from agenttrail_shippers.bodies import arguments_text
from agenttrail_shippers.diffs import Edit
from agenttrail_shippers.values import Record, count, items, mapping, mappings, text

INTERRUPTION = "[The previous response was interrupted before it completed.]"  # No model wrote it.
_EXIT_CODE = re.compile(
    r"^Exit Code: (-?\d{1,9})(?:\n(?:Signal|Background PIDs|Process Group PGID): .*)*\s*\Z", re.MULTILINE
)
_WRAPPING = re.compile(r"\A<untrusted_context>\n|\n</untrusted_context>\s*\Z")
_PROCESS_GROUP = re.compile(r"\nProcess Group PGID: \S+\s*\Z")


def parts_text(content: object) -> str:
    """Flatten a string or a list of parts. An attachment leaves its type in brackets."""
    if isinstance(content, str):
        return content
    pieces = []
    for part in items(content) or [content]:
        fields = mapping(part)
        if attached := mapping(fields.get("inlineData") or fields.get("fileData")):
            pieces.append(f"[{text(attached.get('mimeType')) or 'file'}]")
        elif not fields.get("thought"):
            pieces.append(text(part) or text(fields.get("text")))
    return "\n".join(filter(None, pieces))


def is_tool_output(content: object) -> bool:
    """Say whether a user's message only takes results back to the model. The oldest chats have them as text."""
    has_part = any("functionResponse" in part for part in mappings(content))
    return has_part or text(content).startswith("[Function Response: ")


def tokens(counts: Record) -> Tokens:
    """The log's input includes what was cached, and its output leaves out thoughts."""
    given, cached = count(counts.get("input")) + count(counts.get("tool")), count(counts.get("cached"))
    return Tokens(max(0, given - cached), count(counts.get("output")) + count(counts.get("thoughts")), cached)


def outcome(tool: str, output: str) -> tuple[str, int | None]:
    """Return a tool's output without its wrapping, and the exit code, which only a command that failed has."""
    output = _WRAPPING.sub("", output)
    if tool != "run_shell_command":
        return output, None
    code = _EXIT_CODE.search(output[-1000:])
    return _PROCESS_GROUP.sub("", output).removeprefix("Output: "), int(code[1]) if code else None


def result(call: Record) -> tuple[Status, str, int | None]:
    """Return a finished call's status, output and exit code."""
    responses = [
        mapping(mapping(part["functionResponse"]).get("response"))
        for part in mappings(call.get("result"))
        if "functionResponse" in part
    ]
    replies = "\n".join(text(each.get("error") or each.get("output")) or arguments_text(each) for each in responses)
    output, code = outcome(text(call.get("name")), replies or parts_text(call.get("result")))
    if call.get("status") == "cancelled":
        return "denied" if "User denied execution" in output else "cancelled", output, code
    return "error" if code or call.get("status") == "error" else "ok", output, code


def edit(tool: str, arguments: Record, shown: Record, output: str) -> Edit | None:
    """Older releases show only the file's name, and a converted log shows nothing."""
    if "fileDiff" in shown:
        path = text(shown.get("filePath") or arguments.get("file_path") or shown.get("fileName"))
        return diffs.unified(path, text(shown["fileDiff"]), is_new=shown.get("isNewFile") is True)
    asked = diffs.requested(arguments) if tool in ("replace", "write_file") else None
    return asked and asked.as_new(output.startswith("Successfully created"))
