"""What Vibe's tools change, which is the same in each form of its log."""

import re
from collections.abc import Iterator

from agenttrail.events import Kind
from agenttrail_shippers import diffs
from agenttrail_shippers.bodies import plan_fields
from agenttrail_shippers.values import Record, mappings, text

_BLOCK = re.compile(r"^<{5,} SEARCH\r?\n(.*?)^={5,}\r?\n(.*?)^>{5,} REPLACE", re.MULTILINE | re.DOTALL)


def effects(tool: str, arguments: Record) -> Iterator[tuple[Kind, Record]]:
    """Yield the kind and the fields of each event that follows from a call that succeeded."""
    name, edit = tool.rpartition(".")[2], None
    if name == "search_replace" and isinstance(blocks := arguments.get("content"), str):
        edit = diffs.replaced(text(arguments.get("file_path")), _BLOCK.findall(blocks))
    elif name in ("edit", "search_replace", "write_file"):
        edit = diffs.requested(arguments)
    elif name == "todo" and arguments.get("action") == "write":
        steps = [(text(each.get("content")), text(each.get("status"))) for each in mappings(arguments.get("todos"))]
        yield "plan", plan_fields(steps)
    if edit:
        yield "diff", edit.fields()
