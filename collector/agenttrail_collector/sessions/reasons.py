"""Pick the line of a failed call's output that is likeliest to say why. Test runners and compilers put it last."""

import re

from agenttrail.cleaning import MAX_DETAIL, one_line, printable
from agenttrail.events import TimelineEvent

_TROUBLE = re.compile(r"error|fail|exception|fatal|panic|denied|not found|no such|timed out")
# A count of none is no trouble, and an exit status, Go's bare FAIL, pytest's tally or a pointer to npm's log or rustc's
# manual says less than what came before it.
_NO_REASON = re.compile(
    r"\b(?:0|no) (?:errors?|fail\w*)|\b(?:errors?|fail\w*)[:=] ?0\b|failed with exit |^fail$|^npm .* complete log .*"
    r"|^for more information about .*|^some errors have detailed explanations.*"
    r"|^=* ?\d+ (?:failed|errors?)\b.* in [\d.]+s.*"
)
# A test that passed or has only begun, or a file of such tests, may have a word of trouble in its name.
_NO_TROUBLE = re.compile(
    r"\b(?:PASS|PASSED|SKIPPED|XFAIL)\b|\.\.\. ok\s*$|^\s*(?:ok\s|[✓✔√]|=== RUN)|^\S+\.py [.sx]+ *(?:\[ *\d+%\])?$"
)


def _trouble_at(line: str) -> int | None:
    """Return about where a line last speaks of trouble, if it does."""
    lower = line.lower()
    if not _TROUBLE.search(lower) or (_NO_TROUBLE.search(printable(line)) and "FAILED" not in line):
        return None
    telling = _NO_REASON.sub(lambda match: " " * len(match[0]), lower)
    return max((match.start() for match in _TROUBLE.finditer(telling)), default=None)


def failure_reason(event: TimelineEvent) -> str | None:
    """Return the last line that speaks of trouble, or else the last of all, unless that reports a success."""
    if event.kind not in ("tool_result", "command") or event.status != "error" or not event.body:
        return None
    output = event.body.partition("\n")[2] if event.kind == "command" else event.body  # It follows the command.
    lines = output.strip().splitlines() or [""]
    for line in reversed(lines):
        if (at := _trouble_at(line)) is not None:
            is_far_in = len(line) > MAX_DETAIL and at > MAX_DETAIL * 3 // 4
            return one_line("…" + line[at - MAX_DETAIL // 4 :] if is_far_in else line)
    return None if _NO_TROUBLE.search(last := one_line(lines[-1])) else last or None
