"""What the file says, whichever form it takes. All its text is masked, and none of it is escaped yet."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

Role = Literal["prompt", "reply", "thought", "call", "note"]
Form = Literal["words", "markdown", "code", "diff"]
Fact = tuple[str, str]  # A name and its value.


class Block(NamedTuple):
    form: Form
    text: str
    name: str = ""  # Such as "Output". Only a block that has one may be folded.
    is_aside: bool = False  # The entry's first line says the most of it, so it is folded however short.


@dataclass
class Entry:
    """One event, one call with all that belongs to it, or one changed file."""

    role: Role
    label: str
    ts: str = ""
    gist: str = ""  # A command or a path, which is shown as code.
    trouble: str = ""  # Such as "failed".
    remarks: list[str] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    leads_to: list["Section"] = field(default_factory=list)


@dataclass
class Section:
    name: str  # It is ours, and never a user's text.
    title: str = ""
    facts: list[Fact] = field(default_factory=list)
    note: str = ""
    entries: list[Entry] = field(default_factory=list)

    @property
    def anchor(self) -> str:
        """The one that GitHub and editors give a heading with this name."""
        return self.name.lower().replace(" ", "-")


class Document(NamedTuple):
    key: str
    title: str
    facts: list[Fact]
    sections: list[Section]
    footer: str
