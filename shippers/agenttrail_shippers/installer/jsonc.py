"""Edit JSON that may have comments and trailing commas, and leave every other character as it is."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

Place = Sequence[str | int]  # Keys and indexes, from the top.

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_COMMENT = r"//[^\r\n]*|/\*(?s:.*?)\*/"
_TOKEN = re.compile(rf"(?P<comment>{_COMMENT})|{_STRING}|[\w.+-]+|\S")
_INDENT = re.compile(r"^[ \t]+(?=\")", re.MULTILINE)


@dataclass
class _Node:
    start: int  # Of its key, if it has one.
    opens: int  # Of the value itself.
    end: int = 0
    key: str | int = 0
    comma: int | None = None  # Where the comma after it is.
    members: list["_Node"] = field(default_factory=list)


def load(text: str) -> Any:
    """Raises json.JSONDecodeError, with the line as it is in `text`."""
    plain = _TOKEN.sub(lambda token: re.sub(r"[^\n]", " ", token[0]) if token["comment"] else token[0], text)
    return json.loads(re.sub(rf"({_STRING})|,(?=\s*[]}}])", lambda found: found[1] or " ", plain))


def _tree(text: str) -> _Node:
    tokens = [token for token in _TOKEN.finditer(text) if not token["comment"]][::-1]

    def value(start: int | None, key: str | int) -> _Node:
        first = last = tokens.pop()
        node = _Node(first.start() if start is None else start, first.start(), key=key)
        if first[0] in "[{":
            while tokens[-1][0] not in "]}":
                if tokens[-1][0] == ",":
                    comma = tokens.pop().start()
                    for member in node.members[-1:]:
                        member.comma = comma
                elif first[0] == "{":
                    name, _ = tokens.pop(), tokens.pop()
                    node.members.append(value(name.start(), json.loads(name[0])))
                else:
                    node.members.append(value(None, len(node.members)))
            last = tokens.pop()
        node.end = last.end()
        return node

    return value(None, 0)


def _find(text: str, place: Place) -> _Node:
    node = _tree(text)
    for key in place:
        node = next(member for member in reversed(node.members) if member.key == key)  # Of two, the last counts.
    return node


def _margin(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def add(text: str, place: Place, key: str | None, value: object) -> str:
    """Add a last member, on one line, to the object at `place`, or with no key, to the array there."""
    parent, newline = _find(text, place), "\r\n" if "\r\n" in text else "\n"
    last, inside = parent.members[-1] if parent.members else None, text[parent.opens + 1 : parent.end - 1]
    at, name = parent.opens + 1 + len(inside.rstrip()), "" if key is None else f"{json.dumps(key)}: "
    addition = name + json.dumps(value, ensure_ascii=False)
    if "\n" not in inside and (last or key is None):
        addition = f" {addition}" if last else addition
    else:
        step, outer = found[0] if (found := _INDENT.search(text)) else "  ", _margin(text, parent.opens)
        margin = _margin(text, last.start) if last else outer + step
        addition = newline + margin + addition + ("" if "\n" in inside else newline + outer)
    if last and last.comma is None:
        return f"{text[: last.end]},{text[last.end : at]}{addition}{text[at:]}"
    return text[:at] + addition + ("," if last else "") + text[at:]


def remove(text: str, place: Place) -> str:
    """Take out a member, and the comma and white space that `add` put in with it."""
    parent, node = _find(text, place[:-1]), _find(text, place)
    before = text[: node.start]
    after = text[node.end :] if node.comma is None else text[node.end : node.comma] + text[node.comma + 1 :]
    # A line break stays if it ends a comment that would otherwise swallow what follows.
    if after.lstrip(" \t")[:1] in "\r\n" or not [*_TOKEN.finditer(before)][-1][0].startswith("//"):
        before = before.rstrip()
    if len(parent.members) == 1 and len(before) == parent.opens + 1 and after.lstrip()[:1] in "]}":
        after = after.lstrip()
    elif node.comma is None and len(parent.members) > 1 and (comma := parent.members[-2].comma):
        before = before[:comma] + before[comma + 1 :]
    return before + after
