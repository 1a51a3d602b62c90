"""Turn agents into lines of text. An agent's words enter only as `Text`, which has no markup, and without controls."""

from collections.abc import Sequence
from datetime import datetime

from rich.cells import cell_len
from rich.text import Text

from agenttrail.cleaning import one_line, printable
from agenttrail.repositories.names import short_name
from agenttrail_cli.listing import STATE_COLOURS
from agenttrail_cli.printing import plural, without_controls
from agenttrail_cli.top.agents import Agent
from agenttrail_collector.queries.usage.text import format_cost

NOBODY = "No agent is active. `agenttrail sessions` lists the earlier ones."
_HEADINGS = {"waiting": "Need you", "trouble": "Need you", "unread": "Unread"}
_ROOM_FOR_PLACES = 70  # In columns, as is the next.
_ROOM_FOR_FIGURES = 110
_LONGEST_LINE = 1000
_LONGEST_WORD = 15

Entry = str | Agent  # A heading, or an agent under it.


def plain(text: str) -> str:
    """Keep the line breaks, and nothing else that a terminal would act on."""
    return without_controls(printable(text))


def label(text: str | None) -> str:
    return one_line(plain(text or ""), _LONGEST_LINE)


def cut(line: Text, width: int, pad: bool = False) -> Text:
    line.truncate(max(1, width), overflow="ellipsis", pad=pad)
    return line


def grouped(agents: Sequence[Agent]) -> list[Entry]:
    """Few lines are in view, so as on a phone's wall, those with news leave their repositories for the top."""
    groups: dict[tuple[bool, str], list[Agent]] = {}
    for agent in agents:
        news = _HEADINGS.get(agent.status["group"])
        groups.setdefault((not news, news or agent.session["repository"] or "No repository"), []).append(agent)
    entries: list[Entry] = []
    for (_, heading), members in groups.items():
        entries += [heading, *members]
    return entries


def matches(agent: Agent, wanted: str) -> bool:
    session, status = agent
    names = (session["agent"], session["repository"], session["branch"], session["host"], session["harness"])
    said = (session["ticket"], session["title"], status["state"], status["group"] == "unread" and "unread")
    text = " ".join(each for each in (*names, *said, _doing(agent)) if each).casefold()
    return all(word in text for word in wanted.casefold().split())


def counts(agents: Sequence[Agent]) -> Text:
    groups = [agent.status["group"] for agent in agents]
    needy, unread = groups.count("waiting") + groups.count("trouble"), groups.count("unread")
    need = f"{needy} need{'s' if needy == 1 else ''} you", "bold yellow" if needy else ""
    return Text.assemble(need, f" · {unread} unread · {plural(len(agents), 'agent')}")


def _age(since: str, now: float) -> str:
    """It has no seconds, so that an idle list is seldom drawn."""
    minutes = int(now - datetime.fromisoformat(since).timestamp()) // 60
    if minutes < 100:
        return f"{minutes}m" if minutes > 0 else "<1m"
    return f"{minutes // 60}h" if minutes < 48 * 60 else f"{minutes // (24 * 60)}d"


def _state(agent: Agent) -> Text:
    state = agent.status["state"]
    is_unread = agent.status["group"] == "unread" and state != "failed"
    return Text("unread", "bold cyan") if is_unread else Text(state, STATE_COLOURS[state])


def _reason(agent: Agent) -> str:
    return ("Subagent: " if agent.status["relation"] == "subagent" else "") + label(agent.status["state_reason"])


def _reply(agent: Agent) -> str:
    """Return the end of the reply with which its turn ended, unless another turn has begun."""
    return plain(agent.session["last_reply"] or "").strip() if agent.status["state"] in ("idle", "ended") else ""


def _doing(agent: Agent) -> str:
    return label(_reply(agent)) or _reason(agent)


def _end(text: str, width: int) -> str:
    """A reply is cut at its start, since its end is where an agent asks what to do next."""
    if cell_len(text) <= width:
        return text
    start = next((at for at in range(max(0, len(text) - width), len(text)) if cell_len(text[at:]) < width), len(text))
    space = text.find(" ", start - 1, start + _LONGEST_WORD)  # Some languages have none.
    return "…" + text[max(start, space + 1) :]


def _context(agent: Agent) -> str:
    tokens, window = agent.session["context_tokens"], agent.session["context_window"]
    return "" if tokens is None else f"{tokens / window:.0%}" if window else f"{tokens / 1000:.0f}k"


class Table:
    """The columns are as wide as all the agents need, so that they stay put as the list is scrolled or filtered."""

    def __init__(self, agents: Sequence[Agent], width: int, now: float) -> None:
        self._width, self._now = width, now
        self._with_host = len({agent.session["host"] for agent in agents} - {None}) > 1
        self._name_width = min(max((cell_len(label(each.session["agent"])) for each in agents), default=0), width // 5)
        widest_place = max((cell_len(self._place(agent)) for agent in agents), default=0)
        self._place_width = min(widest_place, width // 5) if width >= _ROOM_FOR_PLACES else 0

    def _place(self, agent: Agent) -> str:
        session = agent.session
        repository = short_name(session["repository"] or "") if agent.has_news else ""  # Or its heading names it.
        return label(
            " ".join(each for each in (repository, session["branch"], self._with_host and session["host"]) if each)
        )

    def line(self, entry: Entry, is_chosen: bool = False) -> Text:
        if isinstance(entry, str):
            return cut(Text(label(entry), "bold"), self._width)
        session, status = entry
        cells = [Text(">" if is_chosen else " "), cut(Text(label(session["agent"])), self._name_width, pad=True)]
        cells += [cut(_state(entry), 7, pad=True), Text(f"{_age(status['state_since'], self._now):>3}")]
        if self._place_width:
            cells.append(cut(Text(self._place(entry), "dim"), self._place_width, pad=True))
        if self._width >= _ROOM_FOR_FIGURES:
            cells.append(Text(f"{_context(entry):>4} {format_cost(session['cost_usd']):>8}", "dim"))
        line = Text(" ").join(cells).append(" ")
        line.append(_end(_doing(entry), self._width - line.cell_len) if _reply(entry) else _doing(entry))
        cut(line, self._width, pad=is_chosen)
        return Text(line.plain, "reverse") if is_chosen else line


def title(agent: Agent) -> Text:
    session = agent.session
    about = " · ".join(filter(None, map(label, (session["harness"], session["ticket"], session["title"]))))
    return Text.assemble((label(session["agent"]), "bold"), " ", _state(agent), f" {about}")


def facts(agent: Agent) -> Text:
    """How to reach it comes first, since the line may be cut."""
    session, context = agent.session, _context(agent)
    cost = "" if session["cost_usd"] is None else format_cost(session["cost_usd"])
    where = session["reach"], session["host"], short_name(session["repository"] or ""), session["branch"]
    return Text(" · ".join(filter(None, map(label, (*where, context and f"context {context}", cost)))), "dim")


def summary(agent: Agent) -> tuple[str, bool]:
    """Return the whole of what its line says, and whether that is a reply."""
    return _doing(agent), bool(_reply(agent))
