"""Mark the calls that only put a question to a person, and say in words what they ask."""

import re
from functools import lru_cache

from agenttrail.cleaning import safe_line, safe_text
from agenttrail.event_data import EventData
from agenttrail.events import TEXT_NOT_SENT, TimelineEvent
from agenttrail_shippers.harnesses import all_harnesses

MAY_ASK = ("tool_call", "permission_request")
_PLAN_TOOL = re.compile(r"exit_?plan|plan_?exit")
_WORDS = re.compile(r'(?:^|")(?:question|prompt|message|summary|reason|plan\w*)"?:\s+(?:"((?:[^"\\]|\\.)+)|(.+))', re.M)
_STRUCTURE = re.compile(r"\s*(?:[\w.-]+:\s+)?[\[{]")
_MOST_SEARCHED = 10_000


@lru_cache(maxsize=512)
def _only_asks(harness: str, tool: str) -> bool:
    """An agent that has no descriptor may have any harness's tools."""
    own = [each for each in all_harnesses() if each.name == harness and each.command]
    return any(re.search(each.question_tools, tool.lower()) for each in own or all_harnesses() if each.question_tools)


def _words(event: TimelineEvent) -> str:
    """Return the call's headline. Without one, look for a sentence in its input."""
    if event.detail:
        return "" if event.detail == TEXT_NOT_SENT else safe_text(event.detail)
    given = safe_text(event.body or "")[:_MOST_SEARCHED]
    if found := _WORDS.search(given):
        return (found[1] or found[2]).replace('\\"', '"')
    return "" if _STRUCTURE.match(given) else given.strip().partition("\n")[0]


def mark_question(event: TimelineEvent) -> None:
    """Add to a call, or to a request about it, that a person is asked. Do it before the event is cleaned."""
    if not event.tool or not _only_asks(event.session.harness, event.tool):
        return
    words = _words(event).strip()
    if _PLAN_TOOL.search(event.tool.lower()):
        title = safe_line(words.lstrip("# ").partition("\n")[0])
        data = EventData(waiting=True, about=f"its plan: {title}" if title else "its plan")
    else:
        data = EventData(waiting=True, asks=safe_line(words) or None)
    event.data = {**event.data, **data}
