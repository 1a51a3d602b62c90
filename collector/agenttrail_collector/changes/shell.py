"""Split a shell script into its simple commands, and say what its exit status proves about each.

Nothing is run or expanded. Loops, conditions and functions are read as plain lists whose status proves nothing.
"""

import re
from dataclasses import dataclass, field
from posixpath import basename

_HERE_DOCUMENT = re.compile(
    r"""(?<!<)<<-?[ \t]*(['"\\]?)([A-Za-z_][\w.-]{0,40})['"]?([^\n]{0,2000})\n(?s:(.*?))(?:^[ \t]*\2$|\Z)""",
    re.MULTILINE,
)
_SUBSTITUTION = r"""\$\((?:[^()]|\([^()]*+\))*+\)"""
_TOKEN = re.compile(
    rf"""[ \t\r]+ | \\\n | \#[^\n]*
    | (?P<redirection>(?:\d*|&)(?:>>|<<<|[<>][&|]?)(?!\())
    | (?P<operator>&&|\|\||\|&|[|;&\n()])
    | (?P<word>(?:[^\s|;&()<>'"\\$]++ | {_SUBSTITUTION} | \$ | \\.
        | '[^']*+' | "(?:[^"\\$]++|{_SUBSTITUTION}|\$|\\.)*+")++)
    | (?P<unclosed>.)""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)""", re.DOTALL)
_ESCAPED = re.compile(r"""\\(["\\$`])""")
_ASSIGNMENT = re.compile(r"\w+=")
_KEYWORDS = frozenset(("if", "then", "elif", "else", "while", "until", "do", "!", "for", "case", "function"))
_SHELLS = frozenset(("sh", "bash", "zsh", "dash", "pwsh", "powershell"))
_SCRIPT_OPTION = re.compile(r"-[a-z]*c|-Command")
# Programs that run the rest of their arguments, each with its options that take a value.
_WRAPPERS = {
    "env": "-u -C",
    "sudo": "-u -g",
    "time": "-f -o",
    "timeout": "-s -k",
    "nice": "-n",
    "nohup": "",
    "exec": "",
    "stdbuf": "",
    "xvfb-run": "-s",
    "npx": "-p --package",
    "bunx": "",
    "uvx": "--with --from --python -p",
    "cross-env": "",
    "uv run": "--with --python -p --project --directory --extra --group --package --env-file",
    "poetry run": "",
    "pipenv run": "",
    "pdm run": "",
    "pipx run": "",
    "pixi run": "-e",
    "conda run": "-n -p",
    "coverage run": "--source --rcfile",
    "bundle exec": "",
    "npm exec": "",
    "pnpm exec": "",
    "pnpm dlx": "",
    "mise exec": "",
    "docker exec": "-e -w -u",
    "docker run": "-e -w -u -v -p --name --network",
    "docker compose": "-f -p -e -w -u",
    "docker-compose": "-f -p -e -w -u",
}
_OPERANDS = {"timeout": 1, "docker exec": 1, "docker run": 1, "docker compose": 2, "docker-compose": 2}
_HARMLESS = frozenset(("cd", "pushd", "export", "source", ".", "set", "echo", "true", "unset", "sleep", ""))
_MOST_NESTED = 3
_MOST_COMMANDS = 200


@dataclass
class Command:
    words: list[str] = field(default_factory=list)  # Without assignments, redirections and wrappers such as `env`.
    before: str = ";"  # The operators on each side. A line's end is `;`.
    after: str = ";"

    @property
    def program(self) -> str:
        return basename(self.words[0]).removesuffix(".exe") if self.words else ""


class Script:
    def __init__(self, text: str, depth: int = 0) -> None:
        self.commands: list[Command] = []
        self.is_whole = True  # No quotation is left open.
        self.is_plain = True  # It has no loop or condition.
        self.documents = [found[4] for found in _HERE_DOCUMENT.finditer(text)] if "<<" in text else []
        for command in self._split(_HERE_DOCUMENT.sub(r" \3", text) if self.documents else text):
            self._add(command, depth)
        del self.commands[:-_MOST_COMMANDS]
        if self.commands and self.commands[-1].after != "&":
            self.commands[-1].after = ";"
        self._pipes_fail = any(each.program == "set" and "pipefail" in each.words for each in self.commands)

    def _split(self, text: str) -> list[Command]:
        commands, is_target = [Command()], False
        for token in _TOKEN.finditer(text):
            if word := token["word"]:
                if not is_target and word not in ("{", "}"):
                    commands[-1].words.append(_QUOTED.sub(_unquoted, word))
                is_target = False
            elif (operator := token["operator"]) and commands[-1].words:
                if operator not in "()":
                    commands[-1].after = {"\n": ";", "|&": "|"}.get(operator, operator)
                    commands.append(Command(before=commands[-1].after))
            elif token["redirection"]:
                is_target = True
            elif token["unclosed"] in ("'", '"'):
                self.is_whole = False
                break
        return [each for each in commands if each.words]

    def _add(self, command: Command, depth: int) -> None:
        while command.words and command.words[0] in _KEYWORDS:
            self.is_plain = False
            del command.words[0]
        command.words = words = _unwrapped(command.words)
        is_shell = command.program in _SHELLS and depth < _MOST_NESTED
        at = next((at for at, word in enumerate(words[:-1]) if _SCRIPT_OPTION.fullmatch(word)), 0) if is_shell else 0
        if at and (inner := Script(words[at + 1], depth + 1)).commands:
            inner.commands[0].before, inner.commands[-1].after = command.before, command.after
            self.commands += inner.commands
            self.documents += inner.documents
            self.is_plain &= inner.is_plain
        else:
            self.commands.append(command)

    def filters(self, at: int) -> list[Command]:
        """Return the commands through which that one's output is piped."""
        end = next(index for index in range(at, len(self.commands)) if self.commands[index].after != "|")
        return self.commands[at + 1 : end + 1]

    def _later(self, at: int) -> list[Command] | None:
        """Return the commands after that one's pipeline, or None if its own status is lost before them."""
        piped = self.filters(at)
        if not self.is_plain or self.commands[-1].after == "&" or (piped and not self._pipes_fail):
            return None
        return self.commands[at + len(piped) + 1 :]

    def success_proves(self, at: int) -> bool:
        """Say whether the command at that index must have run and succeeded, if the script did."""
        later = self._later(at)
        return later is not None and self.commands[at].before != "||" and all(c.before in ("&&", "|") for c in later)

    def failure_proves(self, at: int) -> bool:
        """Say whether the command at that index must be what failed, if the script did."""
        if (later := self._later(at)) is None:
            return False
        first = next(index for index in range(at, -1, -1) if not index or self.commands[index].before in (";", "&"))
        is_chained = all(each.before == "&&" for each in later)
        return is_chained and all(each.program in _HARMLESS for each in (*self.commands[first:at], *later))


def _unquoted(found: re.Match[str]) -> str:
    return found[1] or _ESCAPED.sub(r"\1", found[2] or "") or found[3] or ""


def _unwrapped(words: list[str]) -> list[str]:
    at = 0
    while at < len(words):
        program = basename(words[at])
        name = program if program in _WRAPPERS else " ".join([program, *words[at + 1 : at + 2]])
        if _ASSIGNMENT.match(words[at]):
            at += 1
        elif name in _WRAPPERS:
            at, operands = at + len(name.split()), _OPERANDS.get(name, 0)
            while at < len(words) and (operands or words[at].startswith("-")):
                operands -= not words[at].startswith("-")
                at += 2 if words[at] in _WRAPPERS[name].split() else 1
        else:
            break
    return words[at:]
