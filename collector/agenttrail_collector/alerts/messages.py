"""What a notice says, whichever target it goes to."""

from collections.abc import Mapping
from typing import NamedTuple

from agenttrail.cleaning import MAX_NAME, in_written_order, one_line
from agenttrail_collector.alerts.attention import FINISHED, News

_FIELDS = ("key", "session_id", "harness", "agent", "ticket", "host", "state", "state_since")


class Message(NamedTuple):
    """The headline and the detail hold agents' text, which each target has to keep from becoming markup."""

    about: str
    headline: str
    detail: str
    link: str  # It holds no credential.
    session: Mapping[str, object] | None = None


def message(news: News, base_url: str, with_text: bool) -> Message:
    row = news.row
    labels = ", ".join(filter(None, (row["harness"], row["ticket"], row["host"])))
    verb = "has" if news.about in ("failed", "stalled", FINISHED) else "is"
    detail = " ".join((row["last_reply"] or "").split()) if news.about == FINISHED else row["state_reason"]
    link = f"{base_url}/?session={row['key']}"
    session = {name: row.get(name) for name in _FIELDS}
    session |= {"state_reason": (with_text and row["state_reason"]) or None, "url": link}
    who = in_written_order(one_line(f"{row['agent']} ({labels})", MAX_NAME))
    return Message(news.about, f"{who} {verb} {news.about}", detail if with_text else "", link, session)


def trial(base_url: str) -> Message:
    return Message("test", "A test from agenttrail", "Notices will arrive here.", f"{base_url}/")


def without_mentions(text: str) -> str:
    """Chat services act on a bare `@channel`, `@everyone` or `@name`."""
    return text.replace("@", "@\N{ZERO WIDTH SPACE}")
