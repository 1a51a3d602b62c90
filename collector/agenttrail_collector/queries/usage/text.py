"""Rows of `usage` as text: CSV, and the words that the CLI, MCP and the report share."""

import csv
import io
import json
from collections.abc import Mapping, Sequence

from agenttrail.cleaning import one_line
from agenttrail.times import kept_for
from agenttrail_collector.queries.usage.rows import Amounts, Dimension, SessionName
from agenttrail_collector.queries.usage.sums import Usage

_FORMULA_STARTS = ("=", "+", "-", "@")
_MODELS_NAMED = 30


def _cell(value: object) -> object:
    """A spreadsheet keeps a cell as text after an apostrophe. Spaces and controls may be dropped on the way there."""
    if isinstance(value, float):
        return f"{value:.9f}".rstrip("0").rstrip(".")
    if isinstance(value, str):
        first_seen = next((each for each in value if each.isprintable() and each != " "), "")
        return f"'{value}" if first_seen in _FORMULA_STARTS or value.startswith(("\t", "\r")) else value
    return value


def as_csv(rows: Sequence[Mapping[str, object]], by: Sequence[Dimension]) -> str:
    """A null is an empty cell."""
    about_session = SessionName.__annotations__ if "session" in by else ()
    names = [*dict.fromkeys([*by, *about_session, *Amounts.__annotations__])]
    text = io.StringIO()
    csv.writer(text).writerows([names, *([_cell(row[name]) for name in names] for row in rows)])
    return text.getvalue()


def format_cost(amount: float | None, unpriced_responses: int = 0) -> str:
    """A small sum that leaves out some costs keeps its digits, since "≥ <$0.01" would say nothing."""
    if amount is None:
        return "no price" if unpriced_responses else "-"
    if unpriced_responses:
        return f"≥ ${amount:.{4 if 0 < amount < 0.01 else 2}f}"
    return "<$0.01" if 0 < amount < 0.005 else f"${amount:.2f}"


def as_line(row: Mapping[str, object]) -> str:
    return " ".join(f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in row.items())


def on_unpriced(usage: Usage) -> str:
    """Name the models that have no price, or return an empty text if all have one."""
    if not (models := usage.unpriced_models()):
        return ""
    names = ", ".join(
        one_line(model, 80) if model else "responses that name no model" for model in models[:_MODELS_NAMED]
    )
    more = f" and {len(models) - _MODELS_NAMED:,} more" if len(models) > _MODELS_NAMED else ""
    advice = " Add a model under [prices] in config.toml." if any(models) else ""
    return f"Costs leave out what has no known price: {names}{more}.{advice}"


def why_none(usage: Usage) -> str:
    if usage.is_any_kept():
        return f"No usage matches. Totals are kept {kept_for(usage.retention_s)}."
    return (
        "No usage is stored. `agenttrail sync` or `agenttrail up` reads the logs, "
        "and `agenttrail doctor` shows where they are looked for."
    )
