"""Find a question that any program asks on one line, as `rm -i`, apt, ssh or `read -p` do.

Words alone cannot tell a prompt from a log that quotes one. So the less a line looks like a question, the more evidence
it needs that the program is waiting for input.
"""

import re
from typing import Literal, NamedTuple

from agenttrail_pty.screen.questions.view import ENTER, Option, Question, View, make_question
from agenttrail_pty.spool import layout

# `sure` needs no evidence. `likely` needs a program that may be listening, `worded` one that also takes single keys, as
# a line editor does, and `possible` one that is known to be reading.
Likeness = Literal["sure", "likely", "worded", "possible"]

_LONGEST_LINE = 1000
_CONTEXT_LINES = 12
_MOST_BLANK_ROWS = 2
_OTHER = r"[^\s/,|()\[\]]{1,12}|\[\w{1,20}\]|/(?=,)"
_CHOICES = re.compile(
    # As in `[y/N]`, `([y]/n)`, `(yes/no/[fingerprint])`, `[y,n,q,?]`, `(y or n)` and a bare `y/n`.
    rf"(?:[\[(<{{]|\b)\[?(?P<yes>y(?:es)?)\]?(?: ?[/,|] ?| or )\[?(?P<no>no?)\b\]?"
    rf"(?:[/,|] ?(?:{_OTHER})){{0,14}}[\])>}}]?"
    # As in `(Y)es/(N)o/(A)ll` and `[y]es, [n]o`.
    r"|(?P<spelt>[\[(]y[\])]es(?: ?[/,|] ?| or | )[\[(]n[\])]o\b(?:[/,] ?[\[(]\w[\])][\w' ]{0,24}\w){0,8})[\])]?",
    re.IGNORECASE,
)
_SPELT = re.compile(r"[\[(](\w)[\])]([\w' ]*?)(?= ?[/,|]| or | [\[(]|$)")
_DEFAULT = r"[\[(][^\[\]()]{0,80}[\])]"
_AFTER_CHOICES = re.compile(rf"[ ?:>»\u203a.]{{0,4}}(?:{_DEFAULT}[ ?:>]{{0,3}})?")
_ECHOED_ANSWER = re.compile(r"^[ ?:>]*(?:[yn](?=[A-Z]))?")
_ANSWER_AT_END = re.compile(r"\w{1,12}$")
_ENDING = re.compile(rf"(?:[?:\uff1f\uff1a]|\w \w+ ?>)(?: {_DEFAULT})?(?: ?[:>»\u203a])?$")
_ASKS = re.compile(rf"[?\uff1f](?<=..)(?: {_DEFAULT})?(?: ?[:>»\u203a])?$")
_INQUIRER = re.compile(r"(?:\?|\[\?\]) \w")
_REQUEST = re.compile(r"\W{0,3}(?:please )?(?:enter|type|choose|select|pick|provide|confirm)\b", re.IGNORECASE)
_PRESS = re.compile(r"\b(?:press|hit) \W?(?:enter|return|any key|a key)\W? (?:to|when|for|or)\b", re.IGNORECASE)
_SECRET = re.compile(
    r"\b(?:pass ?(?:word|phrase|code)|pin|otp|secret|token|(?:api|access|private)[ _]key"
    r"|(?:verification|one-time) code|input is (?:masked|hidden))\b",
    re.IGNORECASE,
)
_PASSWORD = re.compile(r"\bpass ?(?:word|phrase)\b[^:]*:$", re.IGNORECASE)
_BARE_MARK = re.compile(r" *(?:[>:?»\u276f\u203a]|>>>?)")
# The prompt of a shell, an interpreter or an agent. What follows it was typed.
_OWN_PROMPT = re.compile(r"[\s│┃]*(?:[\w.~/-]*(?:[$%\u276f\u203a➜]|>+)|\S*[@:\d]\S*[$#%]|In \[\d+\]:|\(\w+\)$)(?:\s|$)")
_CHAT_PROMPT = re.compile(r"(?:User|You|Human):")
# A line of a diff, a comment, a log, a help text or code.
_QUOTED = re.compile(
    r"\s*(?:[-+#]|//|\[?\d{1,4}[-:/]\d\d|\d+[:.)\t]|\S+:\d+:|\[?(?:DEBUG|INFO|TRACE)\b|[Uu]sage:)"
    r"|.*(?:\w\(|=|echo |-p )[\"']"
)
_SHELLS_SELECT = "#?"
# What may stand between a question and the cursor: an option, as in `2) blue` or `[b] blue`, or a hint in brackets.
_OPTION_OR_HINT = re.compile(r"\s*(?:[\[(]?(?:\d\d?|[A-Za-z])[\]).] +\S.*|[\[(][^\[\]()]+ [^\[\]()]+[\])])")
_REMARK = re.compile(r"[ ?:.,]{1,4}\(?\w+ \S")  # After choices. An answer that was echoed there is one word.
_ENDS_OPEN = tuple("?:>])}»\uff1f\uff1a\u203a")
_ANSWERS = re.compile(r"ress |[Hh]it |PRESS |[/|,] ?\W?[Nn]|or \W?[Nn]")
_UNDER_WAY = ("...", "…")


class Prompt(NamedTuple):
    words: str
    likeness: Likeness
    row: int  # The row at which the cursor's line begins.
    before_answer: str  # The cursor's line, in which nothing has been typed yet.
    is_password: bool

    def is_asked(self, input_state: bytes) -> bool:
        mode, reader = input_state[:1], input_state[1:]
        if self.likeness == "sure" or reader == layout.BLOCKED:
            return True
        if reader == layout.BUSY:
            return False
        if mode == layout.HIDDEN and self.before_answer.endswith(":"):
            return True
        return self.likeness == "likely" or (self.likeness, mode) == ("worded", layout.KEYS)


def _open_choices(text: str) -> tuple[str, re.Match[str]] | None:
    """If the text ends with choices, return the question to which they belong. One line can hold several questions."""
    found = [*_CHOICES.finditer(text)]
    if not found or not _AFTER_CHOICES.fullmatch(text, found[-1].end()):
        return None
    earlier = [each for each in found[:-1] if re.search(r"\w\w.*\?", text[each.end() : found[-1].start()])]
    return _ECHOED_ANSWER.sub("", text[earlier[-1].end() :]) if earlier else text, found[-1]


def _likeness_at_cursor(text: str, view: View) -> Likeness | None:
    beyond_the_end = view.cursor.column - len(view.rows[view.cursor.row].text.rstrip()) if view.rows else 0
    leaves_a_gap = beyond_the_end > 0  # Text that is still streaming seldom stops after a blank.
    if beyond_the_end < 0:
        return "worded" if _INQUIRER.match(text) else None
    if _open_choices(text):
        return "sure"
    if _PASSWORD.search(text):  # With echo on, it may be a step under way, as in "Checking password: ".
        return "sure" if view.mode == layout.HIDDEN else "likely"
    ends_open = _ENDING.search(text)
    if _PRESS.search(text) or (ends_open and leaves_a_gap and (_ASKS.search(text) or _REQUEST.match(text))):
        return "likely"
    if _INQUIRER.match(text) or (ends_open and view.cursor.visible and not _CHAT_PROMPT.match(text)):
        return "worded"
    return "possible" if ends_open or (leaves_a_gap and not text.endswith(_UNDER_WAY)) else None


def _question_over_options(view: View) -> str:
    """If the screen ends with options or a hint, return the line above them, provided that it asks."""
    lines = [line.text for line in view.lines[-_CONTEXT_LINES:] if not _BARE_MARK.fullmatch(line.text)]
    if not (lines and _OPTION_OR_HINT.fullmatch(lines[-1])):
        return ""
    text = next((text for text in reversed(lines) if not _OPTION_OR_HINT.fullmatch(text)), "")[-_LONGEST_LINE:].strip()
    return text if _ASKS.search(text) or _REQUEST.match(text) or _open_choices(text) else ""


def _likeness_above_cursor(text: str, view: View, blank_rows: int) -> Likeness | None:
    if blank_rows > _MOST_BLANK_ROWS:
        return None
    if _open_choices(text) or _PRESS.search(text) or _PASSWORD.search(text):
        return "possible" if blank_rows or _QUOTED.match(text) else "likely"
    asks = _ASKS.search(text) or _REQUEST.match(text) or (_ENDING.search(text) and _SECRET.search(text))
    has_remark = (choices := _CHOICES.search(text)) and _REMARK.match(text, choices.end())
    return "possible" if asks or has_remark or view.mode == layout.HIDDEN or _question_over_options(view) else None


def _may_ask(text: str) -> bool:
    """Most lines are passed over by this check, which is quick."""
    return text.endswith(_ENDS_OPEN) or bool(
        _ANSWERS.search(text) or _REQUEST.match(text) or _OPTION_OR_HINT.fullmatch(text)
    )


def prompt_on(view: View) -> Prompt | None:
    """Return the last line if it may be a question whose answer has not been begun."""
    if not view.lines:
        return None
    last = line = view.lines[-1]
    if len(view.lines) > 1 and view.lines[-2].at_cursor and _INQUIRER.match(view.lines[-2].text):
        last = line = view.lines[-2]  # A hint follows it.
    if last.at_cursor and last.text == _SHELLS_SELECT:
        return Prompt(last.text, "possible", last.row, last.text, False)
    if last.at_cursor and _BARE_MARK.fullmatch(last.text) and len(view.lines) > 1:
        line = view.lines[-2]
    text = line.text[-_LONGEST_LINE:].strip()
    if not (line.at_cursor or view.mode == layout.HIDDEN or _may_ask(text)):
        return None
    if _OWN_PROMPT.match(text) or not any(map(str.isalpha, text)):
        return None
    if line.at_cursor:
        likeness = _likeness_at_cursor(text, view)
    else:
        blank_rows = view.cursor_row - line.row - 1 - (len(line.text) - 1) // view.width
        likeness = _likeness_above_cursor(text, view, blank_rows) if blank_rows >= 0 else None
    if not likeness:
        return None
    choices = _open_choices(text)
    is_password = view.mode == layout.HIDDEN or bool(not choices and _SECRET.search(text) and not _ASKS.search(text))
    words = (choices[0] if choices else text).removeprefix("? ").removeprefix("[?] ")
    row, before_answer = (last.row, last.text) if last.at_cursor else (view.cursor_row, "")
    return Prompt(words, likeness, row, before_answer, is_password)


def _options(words: str) -> list[Option]:
    if not (found := _open_choices(words)):
        return []
    choices = found[1]
    if choices["spelt"]:
        return [Option((key + rest).capitalize(), key + ENTER) for key, rest in _SPELT.findall(choices["spelt"])]
    return [Option("Yes", choices["yes"].lower() + ENTER), Option("No", choices["no"].lower() + ENTER)]


def _was_a_question(text: str) -> bool:
    """A command that only mentions choices is a part of what is asked now."""
    found = _open_choices(text) or _open_choices(_ANSWER_AT_END.sub("", text))
    return bool(found and re.search(r"[?\])]", found[0]))


def _context(view: View, prompt: Prompt) -> tuple[list[str], str, bool]:
    """Return the lines since the previous question, all of this one's own line, and whether more has been left out."""
    lines = [line.text for line in view.lines]
    end = max((index for index, text in enumerate(lines) if prompt.words in text), default=0)
    start = next((index + 1 for index in reversed(range(end)) if _was_a_question(lines[index][-_LONGEST_LINE:])), 0)
    own = lines[end].strip() if lines and len(lines[end]) > _LONGEST_LINE else prompt.words
    has_scrolled_off = not start and view.top > 0 and view.cursor.row == len(view.rows) - 1
    return lines[max(start, end - _CONTEXT_LINES) : end], own, has_scrolled_off or end - start > _CONTEXT_LINES


def question_of(prompt: Prompt, view: View) -> Question:
    above, own_line, is_cut = _context(view, prompt)
    summary = prompt.words
    if summary == _SHELLS_SELECT:
        summary = " ".join(above)
    elif not prompt.is_password and (asked := _question_over_options(view)):
        summary = asked
    elif not (prompt.is_password or "?" in summary or len(summary.split()) > 3):  # A bare "Choice:" asks nothing.
        summary = next((f"{text} {summary}" for text in reversed(above) if text.endswith("?")), summary)
    # Keys for a program that is not reading would wait in the terminal, and answer its next question.
    options = [] if view.input_state == layout.LINES + layout.BUSY else _options(prompt.words)
    text = "\n".join([*above, own_line])
    return make_question(text, summary, options, is_cut=is_cut, is_password=prompt.is_password)
