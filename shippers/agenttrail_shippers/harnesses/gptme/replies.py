"""Split a gptme reply into thoughts, prose and the tool calls written inside it, in any of its three formats."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from agenttrail_shippers import diffs
from agenttrail_shippers.bodies import arguments_text, headline
from agenttrail_shippers.diffs import Edit
from agenttrail_shippers.values import mapping, text

_BLOCK_TOOLS = frozenset(
    """append choice clarify complete elicit form gh hashline_edit ipython mcp memory morph patch patch_many progress
    read request_tool_change restart save shell tmux todo vent watch""".split()  # noqa: SIM905
)
_THINKING = re.compile(r"^<(think|thinking)>(.*?)(?:</\1>|\Z)", re.DOTALL | re.MULTILINE)
_SIGNATURE = re.compile(r"<!-- think-sig: \S* -->")
_FENCE = re.compile(r"^(`{3,})([^`\n]*)$", re.MULTILINE)
_OPENER = re.compile(
    r"^(?P<fence>`{3,})(?P<info>[^`\n]*)$|^@(?P<native>[\w.-]+)\((?P<id>[\w:.-]+)\):\s*(?=\{)|<(?P<xml>tool-use|function_calls)>",
    re.MULTILINE,
)
_XML_CALL = re.compile(r"<([\w.-]+)([^<>]*)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_XML_VALUE = re.compile(r"""=\s*(["'])(.*?)\1""")
_EDIT = re.compile(r"^<{7} ORIGINAL\n(.*?)^={7}\n(.*?)(?:^>{7} UPDATED|\Z)", re.DOTALL | re.MULTILINE)


@dataclass
class Prose:
    kind: Literal["thought", "message"]
    text: str


@dataclass
class Call:
    tool: str
    argument: str  # What follows the tool's name: a path, for the tools that write files.
    content: str
    body: str
    id: str = ""

    @property
    def edit(self) -> Edit | None:
        if self.tool in ("save", "append"):
            return diffs.written(self.argument, self.content)._replace(partial=self.tool == "save")
        return diffs.replaced(self.argument, _EDIT.findall(self.content)) if self.tool == "patch" else None


def enabled_tools(configured: Collection[str]) -> frozenset[str]:
    """Return the tags that make a fenced block a call, given the `tools` of the conversation's config."""
    names = frozenset(name.lstrip("+") for name in configured)
    if not configured or any(name.startswith("+") or "*" in name for name in configured):
        names |= _BLOCK_TOOLS
    return names | {"complete"} | ({"append"} if "save" in names else set()) | ({"py"} if "ipython" in names else set())


def _block_end(content: str, start: int, width: int) -> re.Match[str] | None:
    """Find the fence that closes a block. One with a tag opens a nested block."""
    depth = 1
    for fence in _FENCE.finditer(content, start):
        if len(fence[1]) >= width:
            depth += 1 if fence[2].strip() else -1
            if not depth:
                return fence
    return None


def _calls_at(content: str, opener: re.Match[str], tools: Collection[str], xml: bool) -> tuple[list[Call], int]:
    """Return the calls that begin at an opener, and where to read on."""
    start = opener.end()
    if opener["fence"]:
        tag, _, argument = opener["info"].strip().partition(" ")
        if not (end := _block_end(content, start, len(opener["fence"]))):
            return [], len(content)
        block = content[start + 1 : end.start()].removesuffix("\n")
        call = Call("ipython" if tag == "py" else tag, argument, block, block)
        return [call] if tag in tools and not xml else [], end.end()
    if opener["native"]:
        try:
            value, stop = json.JSONDecoder(strict=False).raw_decode(content, start)
        except ValueError:
            return [], start
        arguments = mapping(value)
        payload = text(arguments.get("patch") or arguments.get("content"))
        return [Call(opener["native"], headline(arguments), payload, arguments_text(arguments), opener["id"])], stop
    inside, closing, _ = content[start:].partition(f"</{opener['xml']}>")
    calls = []
    for tag, attributes, block in _XML_CALL.findall(inside) if closing and xml else ():
        words = [value for _, value in _XML_VALUE.findall(attributes)]
        tool = words.pop(0) if tag == "invoke" and words else tag
        calls.append(Call(tool, " ".join(words), block.strip(), block.strip()))
    return calls, start + len(inside) + len(closing) if calls or not closing else start


def split(content: str, tools: Collection[str], xml: bool) -> Iterator[Prose | Call]:
    content = content.replace("\r\n", "\n")
    for _, thought in _THINKING.findall(content):
        if thought := _SIGNATURE.sub("", thought).strip():
            yield Prose("thought", thought)
    content, prose_from, position = _THINKING.sub("", content), 0, 0
    while opener := _OPENER.search(content, position):
        calls, position = _calls_at(content, opener, tools, xml)
        if calls:
            if prose := content[prose_from : opener.start()].strip():
                yield Prose("message", prose)
            yield from calls
            prose_from = position
    if prose := content[prose_from:].strip():
        yield Prose("message", prose)
