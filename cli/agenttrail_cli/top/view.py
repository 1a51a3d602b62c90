"""What `top` shows, and what each key does. Keys are taken strictly in turn, so typing ahead is safe."""

from collections.abc import Sequence
from typing import Literal

from rich.console import Console
from rich.text import Text

from agenttrail_cli.printing import without_controls
from agenttrail_cli.top import lines
from agenttrail_cli.top.agents import Agent, Follower, Snapshot
from agenttrail_collector.sessions.unread import DISMISSIBLE

Pane = Literal["reply", "screen"]

_OPENS: dict[str, Pane] = {"enter": "reply", "s": "screen"}
_LIST_KEYS = "↑↓ move  / filter  Enter reply  s screen  r read  d dismiss  q quit"
_FILTER_KEYS = "Enter keep  Esc clear"
_PANE_KEYS = {"reply": "↑↓ scroll  s screen  Esc back", "screen": "↑↓←→ scroll  Enter reply  Esc back"}
_NO_REPLY = "No reply is recorded."
_NO_SCREEN = "Its terminal is not recorded. Start an agent with `agenttrail run -- COMMAND` to see its screen here."
_ROOM_FOR_A_SUMMARY = 16  # In lines, as is the next.
_SUMMARY_LINES = 3
_FAR = 10**6
_PAN = 20  # In columns.
_LONGEST_FILTER = 200


def _distance(key: str, page: int) -> int:
    """Return how many lines down a key goes."""
    downwards = {"down": 1, "j": 1, "pagedown": page, "space": page, "end": _FAR, "G": _FAR}
    upwards = {"up": 1, "k": 1, "pageup": page, "home": _FAR, "g": _FAR}
    return downwards.get(key, 0) - upwards.get(key, 0)


def _within(value: int, most: int) -> int:
    return max(0, min(value, most))


def _wrapped(text: str, width: int) -> list[Text]:
    return [*Text(text).wrap(Console(width=width), max(2, width), overflow="fold")]


def _filled(shown: Sequence[Text], height: int) -> list[Text]:
    return [*shown, *[Text()] * height][: max(0, height)]


class _Opened:
    """One agent's reply or screen. It opens at the end, which is where a question stands."""

    def __init__(self, agent: Agent, pane: Pane) -> None:
        self.agent, self.pane = agent, pane
        self.up, self.left = 0, 0  # How far it is scrolled from its last line, and from its first column.
        self.page = 1
        self._source: object = None
        self._content: list[Text] = []

    def _lay_out(self, source: str | list[str], width: int) -> list[Text]:
        if (source, width) != self._source:
            self._source = source, width
            if isinstance(source, str):
                self._content = _wrapped(lines.plain(source).strip(), width)
            else:
                self._content = [Text.from_ansi(without_controls(row).replace("\n", " ")) for row in source]
        return self._content

    def shown(self, snapshot: Snapshot, width: int, height: int) -> tuple[list[Text], str]:
        """Return the lines in view, and which they are if there are more."""
        if not (detail := snapshot.detail) or detail.key != self.agent.key:
            return [], ""
        source = (detail.reply or _NO_REPLY) if self.pane == "reply" else detail.screen
        content = self._lay_out(_NO_SCREEN if source is None else source, width)
        self.page, self.up = height, _within(self.up, len(content) - height)
        self.left = _within(self.left, max((row.cell_len for row in content), default=0) - width)
        end = len(content) - self.up
        start = max(0, end - height)
        where = f"lines {start + 1}-{end} of {len(content)}" if len(content) > height else ""
        return [row[self.left :] for row in content[start:end]], where


class View:
    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._snapshot: Snapshot | None = None
        self._wanted, self._is_typing = "", False
        self._entries: list[lines.Entry] = []
        self._listed: list[Agent] = []  # Those among the entries.
        self._at = 0  # The chosen agent's place among them.
        self._first_shown, self._page = 0, 1
        self._opened: _Opened | None = None
        self.is_closed = False

    @property
    def _chosen(self) -> Agent | None:
        return self._listed[self._at] if self._listed else None

    def _arrange(self) -> None:
        """The choice stays with its agent as the order changes, unless that would lead away from those with news.

        So it keeps its place if its agent has been dealt with, or has gone, or would scroll the list from its top.
        """
        chosen, agents = self._chosen, self._snapshot.agents if self._snapshot else []
        self._entries = lines.grouped([agent for agent in agents if lines.matches(agent, self._wanted)])
        self._listed = [entry for entry in self._entries if isinstance(entry, Agent)]
        at = next((at for at, agent in enumerate(self._listed) if chosen and agent.key == chosen.key), None)
        if at is None or (chosen and chosen.has_news and not self._listed[at].has_news):
            at = self._at
        on_first_page = sum(isinstance(entry, Agent) for entry in self._entries[: self._page])
        self._at = _within(at, (len(self._listed) if self._first_shown else on_first_page) - 1)

    def take(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._arrange()
        if opened := self._opened:
            opened.agent = next((each for each in snapshot.agents if each.key == opened.agent.key), opened.agent)

    def _mark(self, agent: Agent, dismiss: bool) -> None:
        """Only what was on the screen is marked, and not a turn that has ended since."""
        if agent.session["unread"] or (dismiss and agent.session["state"] in DISMISSIBLE):
            self._follower.mark(agent.session, dismiss)

    def _open(self, agent: Agent, pane: Pane) -> None:
        self._opened = _Opened(agent, pane)
        self._follower.open(agent.key)
        self._mark(agent, dismiss=False)

    def _filter(self, wanted: str) -> None:
        self._wanted, self._listed, self._at = wanted[:_LONGEST_FILTER], [], 0
        self._arrange()

    def _scroll_to_choice(self) -> None:
        row = next((at for at, entry in enumerate(self._entries) if entry is self._chosen), 0)
        first = max(min(self._first_shown, row - 1), row - self._page + 1)  # Its heading may be just above it.
        self._first_shown = _within(first, len(self._entries) - self._page)

    def _move(self, key: str) -> None:
        self._at = _within(self._at + _distance(key, self._page), len(self._listed) - 1)
        self._scroll_to_choice()

    def paste(self, text: str) -> None:
        if self._is_typing:
            self._filter(self._wanted + lines.label(text))

    def _press_in_filter(self, key: str, character: str | None) -> None:
        self._is_typing = key not in ("enter", "escape")
        if key in ("escape", "ctrl+u"):
            self._filter("")
        elif key == "backspace":
            self._filter(self._wanted[:-1])
        elif character and character.isprintable():
            self._filter(self._wanted + character)
        else:
            self._move(key)

    def _press_in_pane(self, opened: _Opened, key: str) -> None:
        if key in ("escape", "q", "backspace") or _OPENS.get(key) == opened.pane:
            self._opened = None
            self._follower.open(None)
        elif key in _OPENS:
            self._open(opened.agent, _OPENS[key])
        else:
            opened.up = max(0, opened.up - _distance(key, opened.page))
            opened.left = max(0, opened.left + {"right": _PAN, "l": _PAN, "left": -_PAN, "h": -_PAN}.get(key, 0))

    def press(self, key: str, character: str | None = None) -> None:
        if self._is_typing:
            self._press_in_filter(key, character)
        elif self._opened:
            self._press_in_pane(self._opened, key)
        elif key == "q":
            self.is_closed = True
        elif key == "slash":
            self._is_typing = True
        elif key == "escape" and self._wanted:
            self._filter("")
        elif self._chosen and key in _OPENS:
            self._open(self._chosen, _OPENS[key])
        elif self._chosen and key in ("r", "d"):
            self._mark(self._chosen, dismiss=key == "d")
        else:
            self._move(key)

    def _list(self, agents: list[Agent], width: int, height: int, now: float) -> list[Text]:
        if not (chosen := self._chosen):
            return _filled(
                _wrapped("No agent matches. Esc clears the filter." if agents else lines.NOBODY, width), height
            )
        below: list[Text] = []
        if height >= _ROOM_FOR_A_SUMMARY:
            text, is_reply = lines.summary(chosen)
            said = _wrapped(text, width)[-_SUMMARY_LINES if is_reply else 0 :]
            below = [Text("─" * width, "dim"), lines.title(chosen), *_filled(said, _SUMMARY_LINES), lines.facts(chosen)]
        self._page = max(1, height - len(below))
        self._scroll_to_choice()
        table, first = lines.Table(agents, width, now), self._first_shown
        shown = [table.line(entry, entry is chosen) for entry in self._entries[first : first + self._page]]
        return _filled(shown, self._page) + below

    def _list_footer(self) -> str:
        if self._is_typing:
            return f"/{self._wanted}_  {_FILTER_KEYS}"
        return _LIST_KEYS + (f"  {self._at + 1}/{len(self._listed)}" if self._listed else "")

    def draw(self, width: int, height: int, now: float) -> list[Text]:
        """Return exactly that many lines, none of them wider than that."""
        if not (snapshot := self._snapshot):
            return _filled([], height)
        head = [Text.assemble(("agenttrail  ", "bold"), lines.counts(snapshot.agents))]
        if self._wanted and not self._opened:
            head[0].append(f" · {len(self._listed)} with “{self._wanted}”")
        if snapshot.warning:
            head += _wrapped(lines.label(snapshot.warning), width)[:_SUMMARY_LINES]
            for line in head[1:]:
                line.stylize("bold red")
        room = height - len(head) - 1
        if opened := self._opened:
            shown, where = opened.shown(snapshot, width, max(1, room - 2))
            body = [lines.title(opened.agent), Text("─" * width, "dim"), *shown]
            footer = f"{_PANE_KEYS[opened.pane]}  {where}"
        else:
            body, footer = self._list(snapshot.agents, width, room, now), self._list_footer()
        drawn = [*head, *_filled(body, room), Text(footer, "" if self._is_typing else "dim")]
        return [lines.cut(line.copy(), width) for line in _filled(drawn, height)]
