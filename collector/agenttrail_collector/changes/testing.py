"""Recognise a command that runs tests, and tell how they went.

The exit status decides where it must be the tests' own. Otherwise, as behind `| tail`, only the runner's summary does.
"""

import re
from posixpath import basename
from typing import Literal, NamedTuple

from agenttrail.cleaning import one_line
from agenttrail_collector.changes.calls import Ending
from agenttrail_collector.changes.shell import Command, Script

Result = Literal["passed", "failed", "running", "unknown"]

# Each command that `runs_tests` knows has one of these in it.
MAY_TEST = re.compile(
    r"test|Test|spec|check|verify|jest|mocha|tox|nox|ava\b|unit|pest|bats|prove|behave|cypress|e2e|ginkgo"
)
_RUNNER = re.compile(
    r"py\.?test(?:-?\d)?|unittest|doctest|nosetests|tox|nox|behave|jest|vitest|mocha|ava|rspec|phpunit|pest|ctest|bats"
    r"|prove|gotestsum|ginkgo|busted"
)
_INTERPRETER = re.compile(r"(?:python|pypy)[\d.]*|py|node|tsx|ruby|php|perl|bash|sh|zsh")
_TEST_FILE = re.compile(
    r"(?:run[-_]?)?tests?\.\w+|run[-_]?tests|test[-_][\w-]+\.(?:py|rb|sh)|[\w.-]+[._-](?:tests?|spec)\.(?:py|rb|sh|[cm]?[jt]s)"
)
_TASK = re.compile(r"(?:[\w:-]*[:_-])?(?:tests?|e2e|specs?)(?:[:_-][\w:-]*)?|test[A-Z]\w*|[\w:]*[a-z]Tests?")
_OTHER_TASK = re.compile(r"(?i)(?:^|[:_-])(?:build|compile|lint|clean|setup|install|format|gen|generate|deps)")
_TASK_RUNNERS = frozenset("make gmake just task rake gradle gradlew mvn mvnw sbt ninja".split())  # noqa: SIM905
# These take one subcommand, which may follow `run`.
_TOOLS = frozenset(
    """npm pnpm yarn bun deno cargo go dotnet swift mix dart flutter bazel bazelisk stack cabal lein zig meson composer
    rails hatch turbo nx ng playwright forge dune crystal manage.py artisan django-admin setup.py""".split()  # noqa: SIM905
)
_OTHER_WORDS_FOR_TEST = {
    "cargo": "nextest",
    "make": "check",
    "gradle": "check",
    "gradlew": "check",
    "mvn": "verify",
    "mvnw": "verify",
    "cypress": "run",
    "dune": "runtest",
}
_TAKE_A_VALUE = frozenset("-C -f -w -F --prefix --filter --workspace --cwd --dir --manifest-path -x -X -W -pl".split())  # noqa: SIM905
_RUNS_NOTHING = frozenset("--help -h --version --collect-only --co --list --listTests --no-run --dry-run".split())  # noqa: SIM905

_SOME = r"\b[1-9]\d*"
_FAILED = re.compile(
    rf"""^(?:[= ]*(?:\d+\ \w+,\ )*{_SOME}\ (?:failed|errors?)(?:,\ \d+\ \w+)*(?:\ in\ [\d.]+\ ?s.*|[= ]*)  # pytest
    | FAILED\ \((?:failures|errors|unexpected).*  # unittest
    | \ *(?:Tests?|Test\ Suites|Test\ Files):?\ .*{_SOME}\ failed.*  # Jest, Vitest
    | \ *{_SOME}\ fail(?:ing)?\b\ * | [\#\u2139]\ fail\ {_SOME}  # Mocha, Bun, Node
    | test\ result:\ FAILED.* | error:\ test\ (?:run\ )?failed.* | FAIL(?:\t.*)? | FAILED\ \|.*  # Cargo, Go, Deno
    | \d+\ (?:examples?|tests?|runs?),.*{_SOME}\ (?:failures?|errors?).*  # RSpec, ExUnit, Minitest
    | FAILURES! | ERRORS! | Failed!\ +-.* | .{{0,12}}Tests\ run:.*(?:Failures|Errors):\ {_SOME}.*
    | .{{0,8}}BUILD\ FAIL(?:URE|ED).* | \d+%\ tests\ passed,\ {_SOME}\ tests\ failed.*
    )\r?$""",
    re.VERBOSE | re.MULTILINE,
)
# A line that speaks for a whole run.
_PASSED = re.compile(
    rf"""^(?:[= ]*{_SOME}\ passed(?:,\ \d+\ \w+)*(?:\ in\ [\d.]+\ ?s.*|[= ]*) | OK(?:\ \(.*\))?
    | \ *Tests:?\ .*{_SOME}\ passed.* | \ *0\ fail | [\#\u2139]\ fail\ 0 | ok\ \|\ \d+\ passed.*
    | {_SOME}\ (?:examples?|tests?|runs?),.*\ 0\ failures.* | .{{0,8}}BUILD\ SUCCESS.* | 100%\ tests\ passed.*
    )\r?$""",
    re.VERBOSE | re.MULTILINE,
)
# A line that speaks for a part, so that it proves something only if the end of the output is there too.
_PART_PASSED = re.compile(r"^(?:test result: ok.*|ok +\t.*| *\d+ pass(?:ing|ed) \(.*|Passed! +-.*)\r?$", re.MULTILINE)
_FAILED_TEST = re.compile(r"^(?:FAILED \S+::|--- FAIL: |FAIL: \w+ \(|not ok \d).*", re.MULTILINE)
_KEEP_THE_END = ("tail", "tee", "cat")
_OUTPUT_READ = 20_000
_LONGEST_LINE = re.compile(r"^(.{300}).+", re.MULTILINE)


class Verdict(NamedTuple):
    result: Result
    summary: str | None = None


def _operands(words: list[str]) -> list[str]:
    pairs = zip(["", *words], words, strict=False)
    return [word for before, word in pairs if not word.startswith(("-", "+")) and before not in _TAKE_A_VALUE]


def _is_task(word: str) -> bool:
    return bool(_TASK.fullmatch(word)) and not _OTHER_TASK.search(word)


def runs_tests(command: Command) -> bool:
    program, arguments = command.program, command.words[1:]
    if not _RUNS_NOTHING.isdisjoint(arguments):
        return False
    operands = _operands(arguments)
    if _INTERPRETER.fullmatch(program) or program == "-m":  # The latter is what `coverage run -m` leaves.
        if "--test" in arguments:
            return True
        if not operands or "-c" in arguments[:1] or "-e" in arguments[:1] or "-n" in arguments[:1]:
            return False
        program, operands = basename(operands[0]), operands[1:]
    if _RUNNER.fullmatch(program) or _TEST_FILE.fullmatch(program):
        return True
    if program in _TASK_RUNNERS or program == "xcodebuild":
        return any(_is_task(word) or word == _OTHER_WORDS_FOR_TEST.get(program) for word in operands)
    operands = operands[2:] if operands[:1] == ["workspace"] else operands
    if not operands or operands[0] == _OTHER_WORDS_FOR_TEST.get(program):
        return bool(operands)
    task = operands[1] if operands[0] in ("run", "run-script") and operands[1:] else operands[0]
    return program in _TOOLS and (_is_task(task) or bool(_RUNNER.fullmatch(task)))


def _summary(line: str) -> str:
    return one_line(line.strip("= \r"))


def verdict(script: Script, tests: list[int], ended: Ending) -> Verdict:
    """`tests` has the indexes of the script's commands that run tests."""
    if ended.exit == "running":
        return Verdict("running")
    output = _LONGEST_LINE.sub(r"\1", ended.output[-_OUTPUT_READ:])
    failed, passed = _FAILED.findall(output), _PASSED.findall(output)
    succeeded = ended.exit == "success" and all(map(script.success_proves, tests))
    if succeeded and (ended.has_exit_code or passed or not failed):
        return Verdict("passed", _summary(passed[-1]) if passed else None)
    if failed:
        return Verdict("failed", _summary(failed[-1]))
    if ended.exit == "failure" and any(map(script.failure_proves, tests)):
        return Verdict("failed")
    if _FAILED_TEST.search(output):
        return Verdict("failed")
    keeps_the_end = all(each.program in _KEEP_THE_END for at in tests for each in script.filters(at))
    if not passed and keeps_the_end and ended.exit == "success":
        passed = _PART_PASSED.findall(output)[-1:]
    return Verdict("passed", _summary(passed[-1])) if len(passed) >= len(tests) else Verdict("unknown")
