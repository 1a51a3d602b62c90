"""Write a document as Markdown in which no text of the session's can become HTML, an image or a part of the outline."""

import re
from collections.abc import Iterator, Sequence

from agenttrail_viewer.session_file.document import Block, Document, Entry, Fact, Section
from agenttrail_viewer.session_file.prose import is_harmless
from agenttrail_viewer.session_file.wording import clocks

_BACKTICKS = re.compile(r"`+")
# An underscore inside a word is no markup, and neither are the brackets of a mask unless a link's address follows.
_MARKUP = re.compile(r"[\\`*<&~|#]|\$(?![\d])|(?<![^\W_])_|_(?![^\W_])|\[(?!masked\](?![(:]))")
_STARTS_A_BLOCK = re.compile(r"^(?:[^\w\n]|\d+[.)])", re.MULTILINE)


def _escaped(line: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", line)


def _backticks(text: str, fewest: int) -> str:
    """Return more of them than the text has in a row."""
    return "`" * max([fewest, *(len(run) + 1 for run in _BACKTICKS.findall(text))])


def _code(line: str) -> str:
    marks, gap = _backticks(line, 1), " " if "`" in line else ""
    return f"{marks}{gap}{line}{gap}{marks}"


def _fenced(text: str, language: str) -> str:
    fence = _backticks(text, 3)
    return f"{fence}{language}\n{text}\n{fence}"


def _quoted(text: str) -> str:
    """Whatever a quotation leaves open, such as a fence, ends with it."""
    return "\n".join(f"> {line}" if line else ">" for line in text.split("\n"))


def _block(block: Block) -> str:
    """The text is never changed: it is fenced if it would not show as it should."""
    if block.form == "markdown":
        return quoted if is_harmless(quoted := _quoted(block.text)) else _fenced(block.text, "markdown")
    if block.form == "words" and not (_MARKUP.search(block.text) or _STARTS_A_BLOCK.search(block.text)):
        return _quoted(re.sub(r"(?<=\S)\n(?=\S)", "  \n", block.text))
    return _fenced(block.text, "diff" if block.form == "diff" else "text")


def _entry(entry: Entry, clock: str) -> Iterator[str]:
    label = _escaped(entry.label)
    name = f"### {label}" if entry.role == "prompt" else f"**{label}**"
    parts = (
        f"{name} {_code(entry.gist)}" if entry.gist else name,
        entry.trouble and f"**{entry.trouble}**",
        *map(_escaped, entry.remarks),
        *map(_link, entry.leads_to),
        clock,
    )
    yield " · ".join(filter(None, parts))
    for block in entry.blocks:
        if block.name not in ("", entry.label):
            yield f"*{_escaped(block.name)}*"
        yield _block(block)


def _link(section: Section) -> str:
    return f"[{section.name}](#{section.anchor})"


def _facts(facts: Sequence[Fact]) -> str:
    return "\n".join(f"- **{name}:** {_escaped(value)}" for name, value in facts)


def _paragraphs(document: Document) -> Iterator[str]:
    yield f"# {_escaped(document.title)}"
    yield _facts(document.facts)
    yield " · ".join(map(_link, document.sections))
    for section in document.sections:
        yield f"## {section.name}"
        yield _facts([("Title", section.title), *section.facts] if section.title else section.facts)
        yield section.note
        for entry, clock in zip(section.entries, clocks(entry.ts for entry in section.entries), strict=True):
            yield from _entry(entry, clock)
    yield "---"


def render(document: Document) -> Iterator[str]:
    yield from (f"{paragraph}\n\n" for paragraph in _paragraphs(document) if paragraph)
    yield f"{document.footer}\n"
