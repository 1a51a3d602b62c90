"""The JSON files beside a spool's segments: its header, and the notes with which another process can take over.

The fields' names are the stored format. A field that is added needs a default, since earlier releases did not write it.

The text is parsed and written by `json`, because msgspec refuses the lone surrogates that stand for bytes which are
not UTF-8, and a command or a path may hold those.
"""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from agenttrail.errors import AgenttrailError
from agenttrail_pty.spool import layout
from agenttrail_shippers.values import json_object

PROBLEM = "problem.json"
CHECKPOINT = "checkpoint.json"
LINKS = "links.json"
UNLINKED_ACTIONS = "actions.json"

_Note = TypeVar("_Note", bound=msgspec.Struct)


class UnreadableSpool(AgenttrailError):
    """The spool is damaged or comes from a newer release. It is kept untouched."""


class Header(msgspec.Struct, kw_only=True):
    """What was run, where and when. `SpoolWriter` writes it without this type, so that the relay starts quickly."""

    id: str
    started_at: float
    command: list[str]
    cwd: str
    agent: str | None = None
    ticket: str | None = None
    protocol: str | None = None  # "acp" for an ACP connection, and None for a terminal.
    rules: int | None = None  # The writer's `layout.RULES`. 0.1.0 wrote none.
    uptime: float | None = None  # The machine's uptime at `started_at`. 0.1.0 wrote none.


class Problem(msgspec.Struct, omit_defaults=True):
    """Why a spool could not be delivered."""

    message: str
    refuses_everything: bool = False  # The endpoint refused even an empty request.


class ActionRecord(msgspec.Struct):
    """What a paired device wrote to the program. Its texts are masked."""

    showing: str
    device: str
    action: Literal["answer", "reply", "interrupt"]
    detail: str
    body: str | None = None
    is_partial: bool = False  # Its Enter was withheld.


class SpooledAction(msgspec.Struct):
    record: ActionRecord
    ago_s: float  # How long before its entry it was written.


def read_note(path: Path, kind: type[_Note]) -> _Note | None:
    """Return the note, or None if it is missing or a crash has left it cut short.

    Raises:
        UnreadableSpool: The file is whole, but a field is missing or has the wrong type.
    """
    try:
        fields = json_object(path.read_bytes())
        return msgspec.convert(fields, kind) if fields else None
    except FileNotFoundError:
        return None
    except msgspec.ValidationError as error:
        raise UnreadableSpool(f"{path} is damaged: {error}") from None


def write_note(path: Path, note: msgspec.Struct) -> None:
    """Replace the note in one step. A failure is ignored, because delivery can go on without the note."""
    draft = path.with_suffix(".draft")
    with suppress(OSError):
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            file.write(json.dumps(msgspec.to_builtins(note)))
        draft.replace(path)


def read_header(folder: Path) -> Header | None:
    """Return the header, or None if it is missing or cut short.

    Raises:
        UnreadableSpool: The spool has another format, or the header is whole but damaged.
    """
    try:
        found = json_object((folder / layout.HEADER).read_bytes()).get("format")
    except FileNotFoundError:
        return None
    if not isinstance(found, int):
        return None
    if found != layout.FORMAT:
        raise UnreadableSpool(
            f"{folder} uses spool format {found}, but this release reads {layout.FORMAT}. "
            "Upgrade agenttrail to deliver it."
        )
    return read_note(folder / layout.HEADER, Header)


def read_problem(folder: Path) -> Problem | None:
    with suppress(OSError, UnreadableSpool):
        return read_note(folder / PROBLEM, Problem)
    return None
