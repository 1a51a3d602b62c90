"""Time searches of many kinds on an imported corpus, and check each answer against a plain scan of all events."""

import json
import random
import shlex
import statistics
import subprocess
import time
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from corpus import COMMON, LETTERS, WIDE, Week
from scratch import Server, Tool
from table import Row, under

_REQUESTS = 5
_HITS = 100
_LABELS = ("title", "session_id", "harness", "agent", "project", "host", "state", "models")


@dataclass
class _Search:
    name: str
    text: str
    filters: Mapping[str, str] = field(default_factory=dict)
    is_absent: bool = False
    latest_hits: deque[tuple[str, str]] = field(default_factory=lambda: deque(maxlen=_HITS))
    sessions: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.terms = shlex.split(self.text.casefold())

    def passes(self, row: Mapping[str, Any]) -> bool:
        same = all(row[name] == self.filters.get(name, row[name]) for name in ("kind", "harness"))
        return same and bool(self.filters.get("since", "") <= row["ts"] <= self.filters.get("until", row["ts"]))


def _days_ago(days: int) -> str:
    return datetime.fromtimestamp(time.time() - days * 86_400, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def _absent(week: Week, length: int) -> str:
    """Every three of `LETTERS` are in some word, so a term of three ends in a letter that only a few words have."""
    rng, words = random.Random(length), " ".join(week.vocabulary)
    while (term := "".join(rng.choices(LETTERS, k=length)) if length > 3 else f"{rng.choice(LETTERS)}wg") in words:
        pass
    return term


def _rare(tool: Tool, week: Week) -> str:
    """Many rare words are in no log, so this is the rarest that is in the title of a Codex session."""
    titles = (row["title"] for row in json.loads(tool.output("sessions", "--harness", "codex", "--json")))
    words = {word for title in titles for word in title.split()}
    return next(word for word in reversed(week.vocabulary) if word in words)


def _usual(week: Week, rare: str) -> list[_Search]:
    days = {"since": _days_ago(5), "until": _days_ago(3)}
    return [
        _Search("a frequent word", COMMON),
        _Search("the middle of a word", COMMON[2:-1].upper()),
        _Search("a rare word", rare),
        *(_Search(f"{length} absent letters", _absent(week, length), is_absent=True) for length in (3, 5, 10)),
        _Search("one letter", "e"),
        _Search("one absent letter", "ж", is_absent=True),
        _Search("CJK", WIDE),
        _Search("a phrase", '"has been updated"'),
        _Search("three terms", f"{COMMON} größe {week.vocabulary[2000]}"),
        _Search("a frequent word in prompts", COMMON, {"kind": "prompt"}),
        _Search("a rare word in one harness", rare, {"harness": "codex"}),
        _Search("a frequent word with every filter", COMMON, {"kind": "message", "harness": "claude-code", **days}),
    ]


def _hardest() -> list[_Search]:
    """Nearly every session has all the parts of these, so an index can rule out little."""
    return [
        _Search("frequent terms that are never in one event", "pytest updated", is_absent=True),
        _Search("an absent phrase of frequent words", f'"{" ".join([COMMON] * 5)}"', is_absent=True),
    ]


def _scan(tool: Tool, searches: list[_Search]) -> None:
    """The command prints one event on each line, in time order."""
    command = tool.command("events", "--json")
    with subprocess.Popen(command, env=tool.environment(), stdout=subprocess.PIPE) as events:
        for line in events.stdout or ():
            if (row := json.loads(line.strip(b"[],\n")))["kind"] != "usage":
                text = f"{row['body'] or ''}\n{row['detail']}\n{row['tool'] or ''}".casefold()
                for search in searches:
                    if all(map(text.__contains__, search.terms)) and search.passes(row):
                        search.latest_hits.appendleft((row["session_key"], row["id"]))
                        search.sessions.add(row["session_key"])
    if wrong := [search.name for search in searches if search.is_absent == bool(search.sessions)]:
        raise SystemExit(f"The corpus does not suit the search for {wrong[0]}.")


def _timed(server: Server, path: str, **parameters: Any) -> tuple[float, list[Any]]:
    answers = [server.api.get(path, params=parameters).raise_for_status() for _ in range(_REQUESTS)]
    return statistics.median(answer.elapsed.total_seconds() for answer in answers) * 1000, answers[0].json()["items"]


def _hits_ms(server: Server, search: _Search) -> float:
    took, rows = _timed(server, "/search", q=search.text, limit=_HITS, **search.filters)
    if [(row["session_key"], row["id"]) for row in rows] != [*search.latest_hits]:
        raise SystemExit(f"The search for {search.name} gave the wrong hits.")
    return took


def _sessions_ms(server: Server, search: _Search, labels: Mapping[str, str]) -> float:
    took, rows = _timed(server, "/sessions", q=search.text, limit=10_000)
    labelled = {key for key, text in labels.items() if search.terms[0] in text}
    if {row["key"] for row in rows} != search.sessions | labelled:
        raise SystemExit(f"The search for {search.name} gave the wrong sessions.")
    return took


def _slowest(measure: str, times: Mapping[str, float], limit_ms: float) -> Row:
    name = max(times, key=times.__getitem__)
    more = f", for {name}; median {statistics.median(times.values()):.0f} ms"
    return under(f"{measure}, the slowest of {len(times)}", times[name], limit_ms, "ms", more)


def any_search(tool: Tool, week: Week, limit_ms: float, prefix: str = "") -> Iterator[Row]:
    usual, hardest = _usual(week, _rare(tool, week)), _hardest()
    _scan(tool, usual + hardest)
    with tool.serving() as server:
        rows = server.get("/sessions", limit=10_000)["items"]
        labels = {row["key"]: "\n".join(str(row[name] or "") for name in _LABELS).casefold() for row in rows}
        one_term = [each for each in usual if len(each.terms) == 1 and not each.filters]
        times = {
            "Any search": {each.name: _hits_ms(server, each) for each in usual},
            "A search whose parts are everywhere": {each.name: _hits_ms(server, each) for each in hardest},
            "The timeline's search": {each.name: _sessions_ms(server, each, labels) for each in one_term},
        }
    for measure, each in times.items():
        yield _slowest(f"{prefix}{measure}".capitalize(), each, limit_ms)
