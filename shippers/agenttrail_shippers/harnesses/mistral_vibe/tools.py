"""What Vibe's tools change, which is the same in each form of its log."""

import re
from collections.abc import Iterator

from agenttrail.events import Kind
from agenttrail_shippers.bodies import diff_fields, hunks_between, plan_fields
from agenttrail_shippers.values import Record, mappings, text

_BLOCK = re.compile(r"^<{5,} SEARCH\r?\n(.*?)^={5,}\r?\n(.*?)^>{5,} REPLACE", re.MULTILINE | re.DOTALL)
_HUNK_HEADER = re.compile(r"^@@ .*", re.MULTILINE)


def _replacements(pairs: list[tuple[str, str]]) -> str:
    """The log does not say where in its file a replaced text was, so these hunks have no line numbers."""
    return _HUNK_HEADER.sub("@@", "\n".join(filter(None, (hunks_between(old, new) for old, new in pairs))))


def effects(tool: str, arguments: Record) -> Iterator[tuple[Kind, Record]]:
    """Yield the kind and the fields of each event that follows from a call that succeeded."""
    name, hunks = tool.rpartition(".")[2], ""
    if name == "edit":
        hunks = _replacements([(text(arguments.get("old_string")), text(arguments.get("new_string")))])
    elif name == "search_replace":
        listed = [(text(each.get("old_str")), text(each.get("new_str"))) for each in mappings(arguments.get("content"))]
        hunks = _replacements(listed or _BLOCK.findall(text(arguments.get("content"))))
    elif name == "write_file":
        hunks = hunks_between("", text(arguments.get("content")))
    elif name == "todo" and arguments.get("action") == "write":
        steps = [(text(each.get("content")), text(each.get("status"))) for each in mappings(arguments.get("todos"))]
        yield "plan", plan_fields(steps)
    if hunks:
        yield "diff", diff_fields(text(arguments.get("file_path") or arguments.get("path")), hunks)
