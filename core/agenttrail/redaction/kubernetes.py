"""The values of a Kubernetes Secret, in YAML or JSON, which are secrets whatever their names."""

import re
from base64 import b64decode
from collections.abc import Iterator

from agenttrail.redaction.rule import Rule, Span, compiled
from agenttrail.redaction.values import is_placeholder

_LANDMARK = r"""\b(?:kind\\*"?: ?\\*["']?(\w+)|(data|stringData)\\*"?:(?: ?(\{)|[ \r|?]*\n)|apiVersion)"""
_GUTTER = re.compile(r"[ \t\d→:│┃|+-]*+")
_ENTRY = re.compile(r"""[\w."'-]++: ++["']?+([^\s"'|>][^\n"']*+)""")
_CONTINUED = re.compile(r"(.+)")  # A line of a value that has several.
_JSON_ENTRY = re.compile(r"""[\s\d→│+]*+\\*+"[\w.-]++\\*+": ?\\*+"([^"\\]*+)\\*+",?""")
_BASE64 = re.compile(r"(?:[A-Za-z0-9+/]{4})++(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?")
_BLOCK_START = re.compile(r"""\b(?:data|stringData)\\*+"?:(?![ "']++\w)""")  # It ends the block before it.
_NEXT_FIELD = re.compile(r"(?:kind|type|metadata|apiVersion|immutable):")


def _yaml_values(text: str, position: int) -> Iterator[Span]:
    """Yield the values of the block that starts at `position`, up to a line that is indented less."""
    depth = 0
    while position < len(text):
        end = text.find("\n", position)
        line = text[position : end if end >= 0 else len(text)]
        column = gutter.end() if (gutter := _GUTTER.match(line)) else 0
        depth = depth or column
        if not depth or column < depth or _NEXT_FIELD.match(line, column) or _BLOCK_START.search(line):
            return
        if entry := (_ENTRY if column <= depth + 1 else _CONTINUED).match(line, column):
            start = position + entry.start(1)
            yield start, start + len(entry[1].rstrip(" \r│┃"))
        position += len(line) + 1


def _json_values(text: str, position: int) -> Iterator[Span]:
    while entry := _JSON_ENTRY.match(text, position):
        yield entry.span(1)
        position = entry.end()


def _is_encoded_text(value: str) -> bool:
    if len(value) < 8 or not _BASE64.fullmatch(value):
        return False
    plain = b64decode(value)
    return plain.isascii() and plain.decode().strip().isprintable()


def _objects(text: str, ascii_text: bytes) -> Iterator[tuple[bytes | None, list[Span]]]:
    """Yield each object's kind and values. A field that comes a second time begins the next object."""
    fields: dict[str, bytes] = {}
    values: list[Span] = []
    for landmark in compiled(_LANDMARK).finditer(ascii_text):
        if landmark[2]:
            values += (_json_values if landmark[3] else _yaml_values)(text, landmark.end())
            continue
        field = "kind" if landmark[1] else "apiVersion"
        if field in fields:
            yield fields.get("kind"), values
            fields, values = {}, []
        fields[field] = landmark[1]
    yield fields.get("kind"), values


def _find(text: str, ascii_text: bytes) -> Iterator[Span]:
    """kubectl prints `data` before `kind`. Until the kind is known, base64 that decodes to text is a secret."""
    for kind, values in _objects(text, ascii_text):
        for start, end in values:
            value = text[start:end]
            if _is_encoded_text(value) if kind is None else kind == b"Secret" and value and not is_placeholder(value):
                yield start, end


RULE = Rule(r"""\bkind\\*"?: ?\\*["']?Secret\b|apiVersion\\*"?: ?\\*"?v1""", _find)
