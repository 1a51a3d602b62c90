"""Follow the to-do list, which the model keeps by sending SQL to a table called `todos`.

The statements are read and never run. Only the plain forms are understood: rows given as literals, and a change or a
deletion of all rows or of rows chosen by one column.
"""

import re
from collections.abc import Iterator

from agenttrail_shippers.parser import remember

Todos = dict[str, dict[str, str]]  # Each row's id, title and status, by its id.

_LITERAL = r"'(?:[^']|'')*+'"
_STATEMENT = re.compile(rf"(?:{_LITERAL}|--[^\n]*|[^;'])++")
_TOKEN = re.compile(rf"{_LITERAL}|--[^\n]*|\w+|\S")
# These match a statement in which each literal has become `#` and its number, with one space after every token.
_WRITE = re.compile(r"(?:insert|replace|update|delete) (?:or \w+ )?(?:into |from )?todos ")
_INSERT = re.compile(r"\( ([\w ,]+) \) values ((?:\( (?:[^()]|\([^()]*\))*+\) (?:, )?)++)")
_ROW = re.compile(r"\( ((?:[^()]|\([^()]*\))*+)\)")
_WHERE = re.compile(r"(id|title|status) (?:= #\d+ |in \( (?:#\d+ (?:, )?)+\) )")
_ASSIGNMENT = re.compile(r"(?:^set|,) (title|status) = (#\d+ (?=,|$))?")
_STATUSES = {"done": "completed"}
_COLUMNS = ("id", "title", "status")


class Unreadable(Exception):
    """A statement changes the list in a way that is not understood."""


class _Statement:
    def __init__(self, source: str) -> None:
        tokens = [token for token in _TOKEN.findall(source) if not token.startswith("--")]
        self._literals: dict[str, str] = {
            f"#{index}": token[1:-1].replace("''", "'") if token.startswith("'") else token
            for index, token in enumerate(tokens)
            if token.startswith("'") or token.isdecimal()
        }
        self.shape = "".join(
            f"#{index} " if f"#{index}" in self._literals else f"{token.lower()} " for index, token in enumerate(tokens)
        )

    def _value(self, expression: str) -> str:
        if expression.strip() not in self._literals:
            raise Unreadable
        return self._literals[expression.strip()]

    def inserted(self, rest: str) -> Iterator[dict[str, str]]:
        if not (found := _INSERT.fullmatch(rest)):
            raise Unreadable
        for row in _ROW.findall(found[2]):
            cells = zip(found[1].split(" , "), re.sub(r"\([^()]*\)", "", row).split(","), strict=False)
            yield {column: self._value(cell) for column, cell in cells if column in _COLUMNS}

    def chosen(self, condition: str, todos: Todos) -> list[str]:
        if not condition:
            return list(todos)
        if not (found := _WHERE.fullmatch(condition)):
            raise Unreadable
        wanted = set(map(self._value, re.findall(r"#\d+", condition)))
        return [key for key, row in todos.items() if row.get(found[1]) in wanted]

    def assigned(self, assignments: str) -> dict[str, str]:
        return {column: self._value(value) for column, value in _ASSIGNMENT.findall(assignments)}


def _apply(statement: _Statement, opening: str, todos: Todos) -> None:
    rest = statement.shape.removeprefix(opening)
    assignments, _, condition = rest.partition("where ")
    if opening.startswith("delete"):
        for key in statement.chosen(condition, todos):
            del todos[key]
    elif opening.startswith("update"):
        for key in statement.chosen(condition, todos):
            todos[key] |= statement.assigned(assignments)
    else:
        for row in statement.inserted(rest):
            key = row.get("id") or row.get("title", "")
            if key not in todos or "ignore" not in opening:
                remember(todos, key, {"status": "pending"} | row)


def follow(query: str, todos: Todos) -> bool:
    """Change the list as the query did, and return whether it wrote to the list at all.

    Raises:
        Unreadable: The list may be out of date from here on.
    """
    wrote = False
    for statement in map(_Statement, _STATEMENT.findall(query)):
        if opening := _WRITE.match(statement.shape):
            _apply(statement, opening[0], todos)
            wrote = True
    return wrote


def steps(todos: Todos) -> list[tuple[str, str]]:
    return [(row.get("title", key), _STATUSES.get(row["status"], row["status"])) for key, row in todos.items()]
