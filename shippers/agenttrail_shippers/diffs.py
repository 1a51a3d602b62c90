"""What an edit did to one file, from each of the forms in which harnesses log that."""

import re
from collections.abc import Iterable, Iterator
from difflib import unified_diff
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from agenttrail.event_data import EventData
from agenttrail_shippers.values import Record, mappings, text

_MOST_LINES_COMPARED = 2000
_CONTEXT_LINES = 3
_LINE_NUMBER = re.compile(r"(?<=[-+])\d+")
_HUNK_HEADER = re.compile(r"^@@.*\n?", re.MULTILINE)
_PATCHED_FILE = re.compile(
    r"^\*\*\* (Add|Update|Delete) File: (.*?)\r?$\n?(?:\*\*\* Move to: (.*?)\r?\n)?", re.MULTILINE
)
_NO_NEWLINE = "\n\\ No newline at end of file"
_PATHS = ("file_path", "filePath", "path")
_PAIRS = (("old_string", "new_string"), ("old_str", "new_str"), ("old_text", "new_text"), ("before", "after"))
_CONTENTS = ("content", "file_text")


class Edit(NamedTuple):
    """It is saved as a list."""

    path: str
    hunks: str  # In unified form. A header has no numbers if the log does not say where in the file the lines are.
    change: Literal["created", "deleted"] | None = None
    renamed_from: str | None = None
    partial: bool = False  # The log lacks what was overwritten or deleted, or how often a text was replaced.

    def as_new(self, is_new: bool) -> "Edit":
        """Take the word of a result on whether the file that was written is new."""
        return self._replace(change="created", partial=False) if is_new else self

    def fields(self) -> dict[str, Any]:
        """Return the fields of its event."""
        signs = [line[:1] for line in self.hunks.split("\n")]
        added, removed = signs.count("+"), signs.count("-")
        data = EventData(path=self.path, added=added, removed=removed, change=self.change)
        data |= EventData(renamed_from=self.renamed_from, partial=self.partial or None)
        return {"detail": f"{self.path} +{added} -{removed}", "body": self.hunks.removesuffix("\n"), "data": data}


def _prefixed(sign: str, content: str) -> str:
    return "\n".join(sign + line for line in content.removesuffix("\n").split("\n")) if content else ""


def written(path: str, content: str, is_new: bool = False) -> Edit:
    """Unless the file is new, what it held before is not known."""
    return Edit(path, _prefixed("+", content), partial=True).as_new(is_new)


def deleted(path: str, content: str | None) -> Edit:
    return Edit(path, _prefixed("-", content or ""), "deleted", partial=content is None)


def _equal_lines(one: list[str], other: list[str]) -> int:
    """Return how many lines both begin with."""
    differences = (index for index, (left, right) in enumerate(zip(one, other, strict=False)) if left != right)
    return next(differences, min(len(one), len(other)))


def _hunks(before: list[str], after: list[str]) -> str:
    # Comparing can take quadratic time, so the lines that both begin and end with are set aside first.
    head = max(0, _equal_lines(before, after) - _CONTEXT_LINES)
    tail = max(0, _equal_lines(before[head:][::-1], after[head:][::-1]) - 2 * _CONTEXT_LINES)
    before, after = before[head : len(before) - tail], after[head : len(after) - tail]
    if max(len(before), len(after)) > _MOST_LINES_COMPARED and _differ_widely(before, after):
        return "\n".join([*(f"-{line}" for line in before), *(f"+{line}" for line in after)])
    return "\n".join(
        _LINE_NUMBER.sub(lambda number: str(int(number[0]) + head), line) if line.startswith("@@") else line
        for line in list(unified_diff(before, after, lineterm=""))[2:]
    )


def _differ_widely(before: list[str], after: list[str]) -> bool:
    """The work of comparing grows with the lines times the places where they differ."""
    places = len({*pairwise(before)} ^ {*pairwise(after)})
    return max(len(before), len(after)) * max(places, _MOST_LINES_COMPARED // 20) > _MOST_LINES_COMPARED**2


def _lines_of_file(content: str) -> list[str]:
    *lines, unfinished = content.split("\n")
    return [*lines, unfinished + _NO_NEWLINE] if unfinished else lines


def rewritten(path: str, old: str | None, new: str) -> Edit | None:
    """Compare a file's whole contents. With no `old` it is new."""
    if old is None:
        return written(path, new, is_new=True)
    return Edit(path, _hunks(_lines_of_file(old), _lines_of_file(new))) if old != new else None


def _replacement(old: str, new: str) -> str:
    """What follows a text's last line feed is a part of the file's next line."""
    before, after = old.split("\n"), new.split("\n")
    if before[-1] == after[-1] == "":
        del before[-1], after[-1]
    return _HUNK_HEADER.sub("@@\n", _hunks(before, after))


def replaced(path: str, pairs: Iterable[tuple[str, str]], everywhere: bool = False) -> Edit | None:
    """Take the texts that were replaced somewhere in a file, each with its replacement."""
    hunks = "\n".join(filter(None, (_replacement(old, new) for old, new in pairs)))
    return Edit(path, hunks, partial=everywhere) if hunks else None


def requested(arguments: Record) -> Edit | None:
    """Return what a call to a tool that writes or edits asks for, by the names that such arguments usually have."""
    path = next(filter(None, (text(arguments.get(name)) for name in _PATHS)), "")
    edits = mappings(arguments.get("edits")) or mappings(arguments.get("content")) or [arguments]
    pairs = [(text(each.get(old)), text(each.get(new))) for each in edits for old, new in _PAIRS if new in each]
    if len(pairs) == 1 and not pairs[0][0]:  # Only a file that is not there yet can have nothing replaced.
        return written(path, pairs[0][1], is_new=True)
    if pairs:
        return replaced(path, pairs, any(each.get("replace_all") or each.get("allow_multiple") for each in edits))
    content = next((arguments[name] for name in _CONTENTS if isinstance(arguments.get(name), str)), None)
    return None if content is None else written(path, content)


def unified(path: str, patch: str, is_new: bool = False) -> Edit | None:
    """Take one file's unified diff, with or without its headers."""
    headers, found, rest = f"\n{patch}".partition("\n@@")
    hunks = f"@@{rest}" if found else ""
    if "\n+++ /dev/null" in headers or "\ndeleted file" in headers:
        return Edit(path, hunks, "deleted")
    is_new = is_new or "\n--- /dev/null" in headers or "\ncreate file" in headers or rest.startswith(" -0,0 ")
    return Edit(path, hunks).as_new(is_new) if hunks or is_new else None


def _sides(hunk: str) -> tuple[str, str]:
    lines = [line for line in hunk.removesuffix("\n").split("\n") if line[:1] in "+- "]
    old, new = ("".join(f"{line[1:]}\n" for line in lines if line[:1] != other) for other in "+-")
    return old, new


def patched(patch: str) -> Iterator[Edit]:
    """Take a text that starts with `*** Begin Patch`, which several harnesses give to a tool named `apply_patch`."""
    parts = _PATCHED_FILE.split(patch.partition("\n*** End Patch")[0])
    for verb, path, moved_to, lines in zip(parts[1::4], parts[2::4], parts[3::4], parts[4::4], strict=True):
        if verb == "Delete":
            yield deleted(path, None)
        elif verb == "Add":
            yield written(path, _sides(lines)[1] if lines else "", is_new=True)
        else:
            edit = replaced(path, map(_sides, _HUNK_HEADER.split(lines))) or Edit(path, "")
            yield edit._replace(path=moved_to, renamed_from=path) if moved_to else edit
