"""The Markdown that a model wrote: show it as HTML that loads nothing, or say whether it can be passed on as it is."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from html import escape

from markdown_it import MarkdownIt
from markdown_it.token import Token
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

_LONGEST_PARSED = 100_000
_LONGEST_HIGHLIGHTED = 10_000  # Some lexers take quadratic time.
_DEEPEST = 20  # The parser drops what is nested deeper.
_WEB_ADDRESS = re.compile(r"https?://|mailto:", re.IGNORECASE)
# What begins HTML, an image, a link or a link's definition, in any dialect.
_ACTIVE = re.compile(r"<[A-Za-z/!?]|!\[|\]\(|\]:")
_ACTIVE_BLOCK = re.compile(r"\n[ \t]*<|\A\[.*\]:", re.DOTALL)
_FORMATTER = HtmlFormatter(nowrap=True)


@lru_cache(maxsize=100)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


def _highlighted(code: str, language: str, _attributes: str) -> str:
    lexer = _lexer(language) if language and len(code) <= _LONGEST_HIGHLIGHTED else None
    return highlight(code, lexer, _FORMATTER) if lexer else ""


class _Parser(MarkdownIt):
    """HTML, and a link to anything but the web, stay text. So do links' definitions, which would not show."""

    def __init__(self, with_tables: bool) -> None:
        super().__init__("commonmark", {"html": False, "breaks": True, "highlight": _highlighted})
        self.options["maxNesting"] = _DEEPEST
        self.enable(["strikethrough", "table"] if with_tables else []).disable(["image", "reference"])

    def validateLink(self, url: str) -> bool:
        return bool(_WEB_ADDRESS.match(url))


_WITH_TABLES = _Parser(with_tables=True)
_WITHOUT_TABLES = _Parser(with_tables=False)


def _parsed(parser: _Parser, text: str) -> list[Token] | None:
    if len(text) > _LONGEST_PARSED:
        return None
    tokens = parser.parse(text)
    return None if any(token.level >= _DEEPEST - 1 for token in tokens) else tokens


def _all(tokens: Sequence[Token]) -> Iterator[Token]:
    for token in tokens:
        yield token
        yield from token.children or ()


def _is_active(token: Token) -> bool:
    """Outside code, the parser leaves all that is active as text, but for a link to the web.

    Other parsers look for a line of HTML or a link's definition first, so a span of code does not hide those.
    """
    if token.type == "inline":
        return bool(_ACTIVE_BLOCK.search(token.content))
    return token.type == "text" and bool(_ACTIVE.search(token.content))


def is_harmless(text: str) -> bool:
    """Say whether it has no HTML, image or link but to the web, except in code. A table can end a span of code."""
    if not _ACTIVE.search(text):
        return True
    if "![" in text:
        return False
    for parser in (_WITH_TABLES, _WITHOUT_TABLES):
        tokens = _parsed(parser, text)
        if tokens is None or any(map(_is_active, _all(tokens))):
            return False
    return True


def as_html(text: str) -> str:
    """An image becomes a link to it. Headings go below the page's own."""
    if (tokens := _parsed(_WITH_TABLES, text)) is None:
        return f'<div class="words">{escape(text)}</div>'
    for token in _all(tokens):
        if token.type in ("heading_open", "heading_close"):
            token.tag = f"h{min(6, int(token.tag[1]) + 2)}"
        elif token.type == "link_open":
            token.attrSet("rel", "noreferrer")
        elif alignment := token.attrs.pop("style", None):  # The page's policy allows no such attribute.
            token.attrSet("class", str(alignment).removeprefix("text-align:"))
    html: str = _WITH_TABLES.renderer.render(tokens, _WITH_TABLES.options, {})
    return html
