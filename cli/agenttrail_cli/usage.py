"""`usage`: print what was spent."""

import sys
from collections.abc import Mapping, Sequence
from typing import Literal, cast, get_args

from rich.cells import cell_len

from agenttrail.cleaning import one_line
from agenttrail.errors import AgenttrailError
from agenttrail.settings import Settings
from agenttrail_cli.listing import print_rows, store_path
from agenttrail_cli.printing import note, plural
from agenttrail_collector.queries.sessions import reading
from agenttrail_collector.queries.usage.choice import UsageFilter
from agenttrail_collector.queries.usage.rows import Amounts, Dimension, UsageRow
from agenttrail_collector.queries.usage.sums import Usage
from agenttrail_collector.queries.usage.text import as_csv, format_cost, on_unpriced, why_none

Form = Literal["table", "json", "csv"]
_FIGURES = ("Input", "Output", "Cache read", "Cache write", "Cost")
_LABEL_CHARACTERS = 60
_TITLE_CHARACTERS = 40
_SESSIONS_SHOWN = 30


def dimensions(given: Sequence[str]) -> list[Dimension]:
    names = [*dict.fromkeys(name for each in given for name in each.split(","))]
    if unknown := [name for name in names if name not in get_args(Dimension)]:
        raise AgenttrailError(f"Usage cannot be grouped by {unknown[0]!r}. Use {', '.join(get_args(Dimension))}.")
    return cast(list[Dimension], names)


def _figures(row: Amounts) -> list[str]:
    tokens = row["input_tokens"], row["output_tokens"], row["cache_read_tokens"], row["cache_write_tokens"]
    return [*(f"{count:,}" for count in tokens), format_cost(row["cost_usd"], row["unpriced_responses"])]


def _label(row: Mapping[str, object], name: str) -> str:
    if name == "title":
        return one_line(str(row[name] or ""), _TITLE_CHARACTERS) if row["session_key"] else "(totals only)"
    return one_line(str(row[name] or "(none)"), _LABEL_CHARACTERS)


def _table(rows: Sequence[UsageRow], by: Sequence[Dimension], total: Amounts) -> str:
    """It is padded here, since Rich takes a millisecond a row and would cut figures to fit the window."""
    names = [*dict.fromkeys([*by, *(("agent", "title") if "session" in by else ())])]
    lines = [
        [*(name.title() for name in names), *_FIGURES],
        *([*(_label(row, name) for name in names), *_figures(row)] for row in rows),
        ["Total", *[""] * (len(names) - 1), *_figures(total)],
    ]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def padded(at: int, cell: str) -> str:
        padding = " " * (widths[at] - cell_len(cell))
        return cell + padding if at < len(names) else padding + cell

    head, *body, foot = ("  ".join(padded(*each) for each in enumerate(line)) for line in lines)
    return "\n".join([head, *body, "─" * cell_len(head), foot])


def _print_table(usage: Usage, by: Sequence[Dimension], limit: int | None) -> None:
    most = limit or (_SESSIONS_SHOWN if [*by] == ["session"] else None)
    if rows := usage.rows(by, most and most + 1):
        print(_table(rows[:most], by, usage.total()))
        if unpriced := on_unpriced(usage):
            print(f"\n{unpriced}")
    else:
        note(why_none(usage))
    if most and len(rows) > most:
        note(f"The total includes more than the {plural(most, 'row')} shown. Raise --limit to see them.")


def print_usage(
    settings: Settings, by: Sequence[Dimension], wanted: UsageFilter, form: Form, limit: int | None
) -> None:
    with reading(store_path(settings)) as queries:
        usage = Usage(queries, wanted)
        if form == "table":
            _print_table(usage, by, limit)
        elif form == "csv":
            sys.stdout.write(as_csv(usage.rows(by, limit), by))
        else:
            print_rows(usage.rows(by, limit), True, str, "")
