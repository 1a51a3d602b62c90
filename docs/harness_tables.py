"""Write the tables of harnesses in docs/agents.md from their descriptors. `make docs` runs this."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from agenttrail_shippers.descriptor import Coverage, Harness
from agenttrail_shippers.harnesses import all_harnesses

PAGE = Path(__file__).with_name("agents.md")
_HEADINGS = {
    "checked_against": "Checked against",
    "tokens": "Tokens",
    "tool_durations": "Tool durations",
    "approvals": "Approvals",
    "fatal_errors": "Fatal API errors",
    "retried_errors": "Retried API errors",
    "turn_end": "End of a turn",
    "session_end": "End of a session",
    "lacks": "Lacks",
}


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (headings, ["---"] * len(headings), *rows))


def _answer(value: bool | str | tuple[str, ...]) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    return value if isinstance(value, str) else ", ".join(value).capitalize()


def _as_code(words: Iterable[str]) -> str:
    return ", ".join(f"`{word}`" for word in words)


def coverage_table(harnesses: Iterable[Harness]) -> str:
    rows = ([each.title, *map(_answer, each.coverage)] for each in harnesses if each.coverage)
    return _table(["Harness", *(_HEADINGS[name] for name in Coverage._fields)], rows)


def places_table(harnesses: Iterable[Harness]) -> str:
    rows = (
        [each.title, _as_code(each.places) or "See below", _as_code(each.variables), _as_code([each.key])]
        for each in harnesses
        if each.logs
    )
    return _table(["Source", "Usual places", "Variables that move them", "Key under `[folders]`"], rows)


def with_tables(page: str) -> str:
    """Return the page with a fresh table after each of its two markers."""
    harnesses = sorted(all_harnesses(), key=lambda each: (not each.command, each.title.lower()))
    for name, table in {"coverage": coverage_table(harnesses), "places": places_table(harnesses)}.items():
        before, marker, after = page.partition(f"<!-- `make docs` writes this table of {name}. -->\n\n")
        if not marker:
            raise SystemExit(f"{PAGE} has lost the comment that marks its table of {name}.")
        page = before + marker + table + re.sub(r"\A(?:\|.*\n)*", "", after)
    return page


if __name__ == "__main__":
    PAGE.write_text(with_tables(PAGE.read_text()))
