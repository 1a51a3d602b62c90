"""Turn a typed message into keys that can do nothing but fill an input box."""

import re

from agenttrail.errors import AgenttrailError

# A terminal on Linux takes this much in one write. One that gathers lines takes 1,024 bytes a line on macOS.
_MOST_PASTED_BYTES = 8000
_MOST_TYPED_BYTES = 1000
_LINE_BREAK = re.compile("\r\n?|[\u2028\u2029]")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")  # With no escape and no C1, a paste cannot be ended early.
_TAB = "    "


def most_bytes(pastes: bool) -> int:
    return _MOST_PASTED_BYTES if pastes else _MOST_TYPED_BYTES


def checked_reply(given: str, pastes: bool) -> str:
    text = _LINE_BREAK.sub("\n", given).replace("\t", _TAB).strip("\n")
    if not text.strip():
        raise AgenttrailError("The reply is empty.")
    if _CONTROL.search(text):
        raise AgenttrailError("A reply cannot hold control characters.")
    if "\n" in text and not pastes:
        raise AgenttrailError("This program takes no pastes, so a reply can have only one line.")
    if len(text.encode()) > most_bytes(pastes):
        raise AgenttrailError(f"A reply to this program can be {most_bytes(pastes):,} bytes at most.")
    return text


def keys_for(text: str, pastes: bool) -> str:
    return f"\x1b[200~{text}\x1b[201~" if pastes else text
