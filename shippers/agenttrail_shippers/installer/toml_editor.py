"""Keep one table for telemetry at the end of a TOML settings file, and leave every other character as it is.

tomlkit is given only that table. Given the whole file, it would move the user's arrays of tables together.
"""

import re
import tomllib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import tomlkit
from tomlkit.exceptions import ParseError

from agenttrail_shippers.installer.plan import OWN_TELEMETRY, Additions, Plan, Release, Target
from agenttrail_shippers.values import Record, mapping, nested, text

_COMMENT = "Added by `agenttrail setup`."
_NEXT_TABLE = re.compile(r"^(?=[ \t]*\[)|\Z", re.MULTILINE)


def _newline(content: str) -> str:
    return "\r\n" if "\r\n" in content else "\n"


def _inline(value: object) -> object:
    """Keep an object on its key's line. tomlkit would otherwise give it a header of its own."""
    if not isinstance(value, dict):
        return value
    pairs = ", ".join(tomlkit.dumps(value).splitlines())
    return tomlkit.value(f"{{ {pairs} }}")


@dataclass(frozen=True)
class TomlEditor:
    """An `Editor`. The harness may write more after our table, so a comment marks its start and none its end."""

    table: tuple[str, ...]  # Its keys from the top. All of its parent is ours, so a sibling is the user's telemetry.
    telemetry: Callable[[Target], Record]
    url_key: str
    url_path: str  # What follows the collector's URL in that key's value.
    telemetry_since: Release
    telemetry_harm: str  # What an older release does with it.

    def plan(
        self, before: str, added: Additions, target: Target | None, environ: Mapping[str, str], release: Release
    ) -> Plan:
        settings, bare = tomllib.loads(before), self._without_ours(before)
        if not target or target.refusal:
            return Plan(bare)
        *outer, parent, _ = self.table
        if parent in mapping(nested(tomllib.loads(bare), outer)):
            return Plan(before, note=OWN_TELEMETRY.format(".".join([*outer, parent])))
        if release < self.telemetry_since:
            return Plan(bare, left_out=["telemetry"])
        after = bare + (("\n" if bare else "") + self._render(target)).replace("\n", _newline(before))
        try:
            return Plan(before if tomllib.loads(after) == settings else after)
        except tomllib.TOMLDecodeError:  # An inline table cannot be added to.
            return Plan(before, note=OWN_TELEMETRY.format(".".join(outer)))

    def has_hooks(self, content: str) -> bool:
        """It installs none."""
        return False

    def hook_faults(self, content: str) -> list[str]:
        return []

    def harms(self, content: str, added: Additions, release: Release) -> list[str]:
        is_harmful = release < self.telemetry_since and self._opening(content)
        return [f"our telemetry settings: {self.telemetry_harm}"] if is_harmful else []

    def telemetry_url(self, content: str, added: Additions) -> str:
        ours = tomllib.loads(self._split(content, opening)[0]) if (opening := self._opening(content)) else {}
        return text(ours.get(self.url_key)).removesuffix(self.url_path)

    @property
    def _header(self) -> str:
        return f"[{'.'.join(self.table)}]"

    def _render(self, target: Target) -> str:
        values = {key: _inline(value) for key, value in self.telemetry(target).items()}
        return f"# {_COMMENT}\n{self._header}\n{tomlkit.dumps(values)}"

    def _opening(self, content: str) -> re.Match[str] | None:
        """Find our comment and header, with the line break that `plan` put before them."""
        return re.search(rf"(?:\r?\n)?# {re.escape(_COMMENT)}\r?\n{re.escape(self._header)}(?:\r?\n)?", content)

    def _split(self, content: str, opening: re.Match[str]) -> list[str]:
        """Return the body of our table, and all that follows it."""
        return _NEXT_TABLE.split(content[opening.end() :], maxsplit=1)

    def _without_ours(self, content: str) -> str:
        if not (opening := self._opening(content)):
            return content
        body, following = self._split(content, opening)
        with suppress(ParseError):  # Only a value of the user's can have a line that looks like a header.
            table = tomlkit.parse(body)
            for key in self.telemetry(Target("", "", "")):
                table.pop(key, None)
            if not table:
                head, rest = content[: opening.start()], table.as_string() + following
                return head + (_newline(opening[0]) if rest and head and not head.endswith("\n") else "") + rest
        raise ValueError(f"{self._header} has been added to by hand")
