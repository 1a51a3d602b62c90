"""Recognise the commits and the pull requests that a call made. One counts only if the log shows that it succeeded."""

import re

import msgspec

from agenttrail.cleaning import one_line
from agenttrail_collector.changes.calls import Ending
from agenttrail_collector.changes.shell import Command, Script

MAY_PUBLISH = re.compile(r"commit|cherry-pick|revert|create|pull|submit")
COMMIT_TOOL = re.compile(r"git_commit$")
PULL_REQUEST_TOOL = re.compile(r"create_(?:pull|merge)_request$|create_pr$")
_COMMITTING = ("commit", "cherry-pick", "revert")
_GIT_OPTIONS_WITH_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree")
_COMMITTED = re.compile(r"^(?:\w+: )?\[(detached HEAD|\S+) (?:\([^)\n]+\) )?([0-9a-f]{7,64})\] ?(.*)", re.MULTILINE)
_NOT_COMMITTED = re.compile(r"^(?:nothing (?:added )?to commit|no changes added to commit|fatal: )", re.MULTILINE)
_STATISTICS = re.compile(r"^ \d+ files? changed(?:, \d+ \w+\([-+]\))*$", re.MULTILINE)
_LOGGED = re.compile(r"^([0-9a-f]{7,64}) (?:\(HEAD.*?\) )?(.*)", re.MULTILINE)
_SHA = re.compile(r"\b[0-9a-f]{40}\b")
_MESSAGE_OPTION = re.compile(r"-[a-z]*m|--message")
_TITLE_OPTION = re.compile(r"-t|--title")
_OPENING = re.compile(r"(?:gh|tea|az repos) (?:pr|pulls?) create|glab mr create|hub pull-request|gt submit")
_ADDRESS = re.compile(r"https?://[\w.:-]+/[\w./~%-]+?/(?:pulls?|merge_requests|pull-requests|pullrequest)/(\d{1,9})\b")
_NOT_OPENED = re.compile(r"already exists|create failed")


class Commit(msgspec.Struct, omit_defaults=True):
    sha: str | None = None
    branch: str | None = None
    subject: str | None = None
    amends: bool = False


class PullRequest(msgspec.Struct, omit_defaults=True):
    url: str | None = None
    number: int | None = None
    title: str | None = None


def _git_arguments(command: Command) -> list[str]:
    """Return git's subcommand and what follows it."""
    words, at = command.words, 1
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in _GIT_OPTIONS_WITH_A_VALUE else 1
    return words[at:] if command.program == "git" else []


def _is_rehearsal(command: Command) -> bool:
    return any(word in ("--dry-run", "--help", "-h", "--web") for word in command.words)


def makes_commit(command: Command) -> bool:
    arguments = _git_arguments(command)
    return bool(arguments) and arguments[0] in _COMMITTING and not _is_rehearsal(command)


def opens_pull_request(command: Command) -> bool:
    return bool(_OPENING.match(" ".join([command.program, *command.words[1:4]]))) and not _is_rehearsal(command)


def _option(command: Command, name: re.Pattern[str]) -> str:
    for word, following in zip(command.words, [*command.words[1:], ""], strict=True):
        option, equals, value = word.partition("=")
        if name.fullmatch(option):
            return value if equals else following
    return ""


def _first_line(text: str) -> str | None:
    return one_line(text.strip().partition("\n")[0]) or None


def _subject(script: Script, command: Command) -> str | None:
    message = _option(command, _MESSAGE_OPTION)
    is_in_document = len(script.documents) == 1 and (message.startswith("$(cat") or "-" in command.words)
    return _first_line(script.documents[0] if is_in_document else "" if message.startswith("$") else message)


def commits(script: Script, ended: Ending) -> list[Commit]:
    committing = {at: each for at, each in enumerate(script.commands) if makes_commit(each)}
    if not committing:
        return []
    amends = any("--amend" in each.words for each in committing.values())
    if printed := _COMMITTED.findall(ended.output):
        return [
            Commit(sha, None if " " in branch else branch, _first_line(subject), amends and index == len(printed))
            for index, (branch, sha, subject) in enumerate(printed, 1)
        ]
    if _NOT_COMMITTED.search(ended.output):
        return []
    quiet = (_quiet_commit(script, at, ended) for at, each in committing.items() if "commit" in each.words)
    return [*filter(None, quiet)]


def _quiet_commit(script: Script, at: int, ended: Ending) -> Commit | None:
    """Judge a commit that printed nothing, or whose first line was cut off. A later `git log` may show it on top."""
    command, logged = script.commands[at], _LOGGED.search(ended.output)
    subject = _subject(script, command)
    sha = logged[1] if logged and logged[2] == subject else None
    is_only_git = sum(each.program == "git" and "add" not in each.words for each in script.commands) == 1
    is_proven = ended.exit == "success" and script.success_proves(at)
    is_made = is_proven or sha or (is_only_git and _STATISTICS.search(ended.output))
    return Commit(sha, None, subject, "--amend" in command.words) if is_made else None


def commit_by_tool(ended: Ending) -> list[Commit]:
    sha = _SHA.search(ended.output)
    return [Commit(sha[0] if sha else None)] if ended.exit == "success" else []


def linked(text: str) -> list[PullRequest]:
    """Return the pull requests whose addresses are in the text."""
    numbers = {found[0]: int(found[1]) for found in _ADDRESS.finditer(text)}
    return [PullRequest(url, number) for url, number in numbers.items()]


def pull_requests(script: Script, ended: Ending) -> list[PullRequest]:
    opening = {at: each for at, each in enumerate(script.commands) if opens_pull_request(each)}
    if not opening or _NOT_OPENED.search(ended.output):
        return []
    has_failed = ended.exit == "failure" and any(map(script.failure_proves, opening))
    printed = [] if has_failed else linked(ended.output)[-len(opening) :]
    proven = [PullRequest() for at in opening if ended.exit == "success" and script.success_proves(at)]
    for made, command in zip(printed or proven, opening.values(), strict=False):
        made.title = _first_line(_option(command, _TITLE_OPTION))
    return printed or proven


def pull_request_by_tool(ended: Ending) -> list[PullRequest]:
    pages = [each for each in linked(ended.output) if "//api." not in (each.url or "")]
    return (pages[:1] or [PullRequest()]) if ended.exit == "success" else []
