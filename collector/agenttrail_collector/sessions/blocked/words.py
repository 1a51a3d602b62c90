"""Turn the line that describes a call or an error into words. The line may have been cut anywhere."""

import re

from agenttrail.events import TEXT_NOT_SENT

_ARGUMENTS = re.compile(r'[\w.-]+: |\[?\{ ?["}]')  # How a call begins that has no command or path to show.
_STRUCTURE = re.compile(r'(?:^|: )(?:\[ ?)*(?:\{ ?["}]|\[ ?")')
_TOKEN = re.compile(r'"((?:[^"\\]|\\.)*)"?|[\[\]{}]')
_ERROR_OBJECT = re.compile(r"""(?:\[ ?)?\{ ?\\?["']""")
_MESSAGE = re.compile(r"""\bmessage\\?["']: ?(?:\\?"((?:[^"\\]|\\[^"])*)|'([^']*))""")
_ESCAPE = re.compile(r"\\+(.)")


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: " " if found[1] in "nrt" else found[1], text)


def _without_punctuation(json: str) -> str:
    plain = _TOKEN.sub(lambda found: _unescaped(found[1] or ""), json)
    return " ".join(plain.split())


def call_in_words(detail: str) -> str:
    """A command stays as it is, with any JSON in it. Arguments that are JSON lose their brackets and quotes."""
    if detail == TEXT_NOT_SENT:
        return ""
    if _ARGUMENTS.match(detail) and (found := _STRUCTURE.search(detail)):
        return (detail[: found.start()] + _without_punctuation(detail[found.start() :])).rstrip(":")
    return detail


def error_in_words(detail: str, http_status: int | None) -> str:
    """Put the message in the place of the object that an API answered with, and the status in front."""
    words = "" if detail == TEXT_NOT_SENT else detail
    if found := _ERROR_OBJECT.search(words):
        before, rest = words[: found.start()], words[found.start() :]
        messages = [_unescaped(double or single) for double, single in _MESSAGE.findall(rest)]
        message = next((each for each in reversed(messages) if each and "{" not in each), None)
        words = before + (message or _without_punctuation(rest))
    if http_status and str(http_status) not in words:
        words = f"{http_status} {words}"
    return words.strip()
