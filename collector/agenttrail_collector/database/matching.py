"""What a search matches."""

import re
import unicodedata
from dataclasses import dataclass

from agenttrail.errors import AgenttrailError

MAX_QUERY = 500
_TERM = re.compile(r'"([^"]+)"(?!\S)|(\S+)')


def folded(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFC", text.casefold())


def searchable(tool: str | None, detail: str, body: str | None) -> str:
    return f"{body or ''}\n{detail}\n{tool or ''}"


@dataclass(frozen=True)
class Query:
    """Terms that must all occur. Double quotes around several words make them one term."""

    terms: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Query":
        if len(text) > MAX_QUERY:
            raise AgenttrailError(f"A search can be {MAX_QUERY} characters long at most.")
        if not (terms := tuple(folded(quoted or plain) for quoted, plain in _TERM.findall(text))):
            raise AgenttrailError("There is nothing to search for. Give a word or a phrase.")
        return cls(terms)

    def missing_from(self, text: str) -> tuple[str, ...]:
        text = folded(text)
        return tuple(term for term in self.terms if term not in text)

    def matches(self, text: str) -> bool:
        return not self.missing_from(text)

    def excerpt(self, text: str) -> str:
        """Return the text from a little before the first term."""
        line = next((line for line in text.split("\n") if self.terms[0] in folded(line)), text)
        start = max(0, folded(line).find(self.terms[0]) - 60)
        return ("…" if start else "") + line[start:]
