"""The order in which a person should look at the agents. The wall and `top` both follow it."""

from operator import itemgetter
from typing import Literal

from agenttrail_collector.alerts.attention import Need, finish_of, recent_rows, troubles
from agenttrail_collector.queries.sessions import Queries
from agenttrail_collector.sessions.rows import SessionRow
from agenttrail_collector.sessions.unread import UNREAD_SESSIONS

Group = Literal["waiting", "trouble", "unread", "rest"]
MOST_UNREAD = 200  # Older ones come up as these are read.


class InboxRow(Need):
    group: Group


def _unread(queries: Queries) -> list[SessionRow]:
    newest = queries.db.execute(f"{UNREAD_SESSIONS} ORDER BY ended_at DESC LIMIT ?", [MOST_UNREAD])
    numbers = [number for (number,) in newest]
    rows = [row for row in queries.sessions(only=numbers) if row["unread"]] if numbers else []
    return sorted(rows, key=itemgetter("turn_ended_at", "key"), reverse=True)


def _is_active_agent(row: SessionRow) -> bool:
    return row["relation"] != "subagent" and (row["terminal_live"] or row["open_until"] is None)


def inbox(queries: Queries, now: float, with_rest: bool = False) -> list[InboxRow]:
    """Return a row for each agent: the waiting, other trouble, the unread, and if asked the other active ones."""
    recent, by_family = recent_rows(queries, now), dict[str, InboxRow]()

    def add(row: SessionRow, group: Group, notice: int | None) -> None:
        by_family.setdefault(row["root_key"], {**row, "notice": notice, "group": group})

    for each in troubles(queries.db, recent, now):
        add(each.row, "waiting" if each.about == "waiting" else "trouble", each.notice)
    for row in _unread(queries):
        finish = finish_of(queries.db, row)
        add(row, "unread", finish.notice if finish else None)
    for row in filter(_is_active_agent, reversed(recent)) if with_rest else ():
        add(row, "rest", None)
    return [*by_family.values()]
