"""Sum the totals. Nothing older than their retention is counted, even before it is deleted."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple, cast, get_args

import msgspec

from agenttrail.errors import AgenttrailError
from agenttrail.times import EARLIEST, microseconds
from agenttrail_collector.queries.events import KEPT
from agenttrail_collector.queries.sessions import Queries
from agenttrail_collector.queries.usage.choice import LABELS, UsageFilter
from agenttrail_collector.queries.usage.periods import BarPeriod, Period, Span, spans
from agenttrail_collector.queries.usage.rows import Amounts, Dimension, Label, SessionName, UsageRow, amounts
from agenttrail_collector.spending import totals
from agenttrail_collector.spending.totals import QUARTER_US, SUMS

PERIODS: tuple[Period, ...] = get_args(Period)
# Unlike `sum`, `total` cannot overflow, and it is exact up to nine million dollars.
_SUMMED = ", ".join(f"CAST(total({name}) AS INTEGER) AS sum_of_{name}" for name in SUMS)
_SPAN = "json_extract(span.value, '$[0]')", "json_extract(span.value, '$[1]')"
_WHOLE_RANGE = totals.rows_within()
# A ticket is given to a root session, and what its subagents spend is for that ticket too.
_ACCOUNTS = """(SELECT number, key, root_key, harness, agent, repository, branch, host,
    coalesce(ticket, (SELECT ticket FROM accounts AS root WHERE own.key != own.root_key AND root.key = own.root_key))
    AS ticket FROM accounts AS own)"""
_LISTED = "IN (SELECT value FROM json_each(?))"
_ALL = 2**62  # SQLite refuses a limit beyond 64 bits.
_NO_SUMS = [0] * len(SUMS)


class Group(NamedTuple):
    """The sums of one period's responses that have the same labels."""

    period: str
    labels: list[str | None]
    sums: list[int]


def period_among(by: Sequence[Dimension]) -> Period | None:
    periods = [name for name in PERIODS if name in by]
    if len(periods) > 1:
        raise AgenttrailError(f"Usage cannot be grouped by both {periods[0]} and {periods[1]}. Choose one.")
    return periods[0] if periods else None


class Usage:
    def __init__(self, queries: Queries, wanted: UsageFilter) -> None:
        self._queries, self._db, self._wanted = queries, queries.db, wanted
        self.retention_s = totals.retention_of(self._db)
        self._floor_us = microseconds(max(EARLIEST, queries.now - self.retention_s))
        self._since_us = max(wanted.since_us, self._floor_us)
        self._conditions = [*wanted.conditions(queries)]
        self._parameters = totals.range_of(self._db, self._since_us, wanted.before_us)
        self._parameters |= {each.name: each.value for each in self._conditions}

    def _chosen(self, columns: Sequence[str], source: str = _WHOLE_RANGE) -> str:
        """Return the FROM and WHERE of a query for the rows that pass the filter. Accounts are joined only if used."""
        uses_accounts = {*columns, *(each.name for each in self._conditions)} - {"model"}
        join = f"CROSS JOIN {_ACCOUNTS} ON number = account" if uses_accounts else ""
        return f"FROM ({source}) {join} WHERE {' AND '.join(each.test for each in self._conditions) or 'TRUE'}"

    def _fetch(self, select: str, **parameters: object) -> Any:
        """Fetch one JSON value. At each row Python would let other threads run, and under load wait its turn."""
        return msgspec.json.decode(self._db.execute(select, self._parameters | parameters).fetchone()[0])

    def _extent_us(self, since_us: int) -> tuple[int, int] | None:
        """Return a range that holds all the totals from then on, if there are any."""
        select = "SELECT (SELECT min(quarter) FROM totals WHERE quarter >= ?), (SELECT max(quarter) FROM totals)"
        first, last = self._db.execute(select, [since_us // QUARTER_US]).fetchone()
        return None if first is None else (first * QUARTER_US, (last + 1) * QUARTER_US)

    def is_any_kept(self) -> bool:
        """Say whether there are totals at all, whatever the filter."""
        return self._extent_us(self._floor_us) is not None

    def _spans(self, period: BarPeriod) -> list[Span]:
        """Return the periods of the range in which there can be totals."""
        first_us, end_us = self._extent_us(self._since_us) or (self._since_us, 0)
        return [*spans(period, first_us, min(end_us, self._wanted.before_us), self._wanted.zone)]

    def groups(self, period: BarPeriod | None, labels: Sequence[str], most: int | None = None) -> list[Group]:
        """Return the periods in order, and within each the `most` costliest, the costliest first."""
        columns = ["root_key" if name == "session" else name for name in labels]
        periods = self._spans(period) if period else [Span("", self._since_us, self._wanted.before_us + QUARTER_US)]
        grouping = f"GROUP BY {', '.join(columns)}" if columns else ""
        order = ", ".join(["sum_of_price DESC", "sum_of_output DESC", *columns])
        summed = f"""SELECT {", ".join([*columns, _SUMMED])} {self._chosen(columns, totals.rows_within(*_SPAN))}
            {grouping} ORDER BY {order} LIMIT :most"""
        row = f"json_array(span.key, json_array({', '.join(columns)}), json_array(sum_of_{', sum_of_'.join(SUMS)}))"
        # Each period is summed apart, which needs no sorting by time.
        select = f"""SELECT '[' || coalesce(group_concat((SELECT group_concat({row}) FROM ({summed})
            WHERE sum_of_responses)), '') || ']' FROM json_each(:spans) AS span"""
        quarters = [(each.since_us // QUARTER_US, each.before_us // QUARTER_US) for each in periods]
        found = self._fetch(select, spans=json.dumps(quarters), most=min(most or _ALL, _ALL))
        return [Group(periods[at].name, [value or None for value in values], sums) for at, values, sums in found]

    def rows(self, by: Sequence[Dimension], most: int | None = None) -> list[UsageRow]:
        """Return a row for each combination of these that has a response, in the order of `groups`."""
        period, labels = period_among(by), [name for name in dict.fromkeys(by) if name not in PERIODS]
        groups = self.groups(period, labels, most)[:most]
        values: list[dict[str, Any]] = [
            {period or "": each.period, **dict(zip(labels, each.labels, strict=True))} for each in groups
        ]
        rows: list[dict[str, Any]] = [{name: each[name] for name in by} for each in values]
        if "session" in by:
            names = self._session_names([row["session"] for row in rows])
            for row in rows:
                name = names[row["session"]]
                row.update({**name, **row, "session": name["session"]})
        return [cast(UsageRow, {**row, **amounts(group.sums)}) for row, group in zip(rows, groups, strict=True)]

    def _session_names(self, root_keys: Sequence[str]) -> dict[str, SessionName]:
        """A root that has spent nothing itself has no account. Unless it is stored, a subagent then stands for it."""
        keys = json.dumps(root_keys)
        accounts = f"""SELECT root_key, session_id, harness, agent FROM accounts WHERE root_key {_LISTED}
            ORDER BY key = root_key, key"""
        names = {
            root_key: SessionName(session=session_id, session_key=None, harness=harness, agent=agent, title=None)
            for root_key, session_id, harness, agent in self._db.execute(accounts, [keys])
        }
        kept = f"SELECT number FROM {KEPT} AND root_key {_LISTED}"
        stored = [number for (number,) in self._db.execute(kept, [self._queries.floor, keys])]
        rows = self._queries.sessions(only=stored) if stored else []
        for row in sorted(rows, key=lambda row: row["key"] == row["root_key"]):
            names[row["root_key"]] = SessionName(
                session=row["session_id"],
                session_key=row["key"],
                harness=row["harness"],
                agent=row["agent"],
                title=row["title"],
            )
        return names

    def total(self) -> Amounts:
        return amounts(next((each.sums for each in self.groups(None, [])), _NO_SUMS))

    def unpriced_models(self) -> list[str | None]:
        """Return the models of the responses that have no price. None stands for those that name no model."""
        models = self._fetch(f"SELECT json_group_array(DISTINCT model) {self._chosen([])} AND unpriced")
        return [model or None for model in sorted(models)]

    def choices(self) -> dict[Label, list[str]]:
        """Return the values that each label has among the responses that count."""
        of_accounts = [name for name in LABELS if name != "model"]
        lists = ", ".join(f"'{name}', json_group_array(DISTINCT {name})" for name in of_accounts)
        found = self._fetch(
            f"SELECT json_object({lists}) FROM accounts WHERE number IN (SELECT account {self._chosen([])})"
        )
        found["model"] = self._fetch(f"SELECT json_group_array(DISTINCT model) {self._chosen([])}")
        return {name: sorted(filter(None, found[name])) for name in LABELS}
