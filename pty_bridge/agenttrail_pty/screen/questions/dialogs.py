"""Read a menu or a row of buttons as a question: its text, what it is about, and the keys that choose each option."""

import re
from collections import Counter
from typing import NamedTuple

from agenttrail.cleaning import safe_text
from agenttrail_pty.screen.questions import dialects
from agenttrail_pty.screen.questions.menus import HINT, Entry, OpenMenu, menu_on
from agenttrail_pty.screen.questions.panels import Header, Text, header_above, is_rule, plain_text, runs_on, unframed
from agenttrail_pty.screen.questions.view import BORDERS, ENTER, Option, Question, View, make_question
from agenttrail_shippers.descriptor import Buttons, Controls

_UP = "\x1b[A"
_DOWN = "\x1b[B"
_RIGHT = "\x1b[C"
_LEFT = "\x1b[D"
_FOOT_LINES = 12
_LONGEST_SUBJECT = 300
_ROWS_ABOVE_BUTTONS = 3  # A full panel has its last text this far above its buttons.
_SUMMARY_LINES = 8  # How far above a row of buttons with no frame its question is looked for.
_QUESTION = re.compile(r"^\W*+(\w.*\S[?\uff1f])(?=\s|$)")
_AT_START_UP = re.compile(
    r"\b(?:update available|(?:sign|log) ?in|login|trust|needs? review|authenticate|text style|api key|terms)\b", re.I
)
_MAY_BE_A_MENU = re.compile(rf"\n(?:{dialects.POINTER}[ ◯◉]|\d\d?[.)] )")
_CHECKBOX = re.compile(r"\[.\] |[◯◉◻◼]")
_BUTTON = re.compile(r"\S+(?: \S+)*")
_SECRET = re.compile(r"\b(?:api key|password|passphrase|token)\b", re.IGNORECASE)


class Dialog(NamedTuple):
    question: Question
    subject: str  # The command or the file to approve, if the screen shows one.
    identity: str  # What tells it from the next question. Moving the pointer or typing a note does not change it.
    row: int  # Of its first option.
    # A person may have opened a menu that asks nothing, such as the list of models.
    is_surely_asked: bool = True


def _paragraphs(lines: list[Text], width: int) -> list[str]:
    paragraphs: list[str] = []
    for index, line in enumerate(lines):
        if line.text and not is_rule(line):
            before = lines[index - 1]
            is_boxed = before.text.endswith(tuple(BORDERS))
            if paragraphs and before.text and not (is_rule(before) or is_boxed) and runs_on(before, line, width):
                paragraphs[-1] += " " + line.text.strip()
            else:
                paragraphs.append(line.text.strip().removeprefix("[?]").lstrip("?◆△ "))
    return paragraphs


def _summary(header: Header, width: int, action: str, asks_last: bool = False) -> str:
    """Return the sentence that asks. Without one, return the title, or the last sentence if `asks_last`."""
    paragraphs = _paragraphs(header.lines, width) or [""]
    asking = [found[1] for text in paragraphs if (found := _QUESTION.search(text))]
    if asking:
        return asking[0] if dialects.HEADING.match(asking[0]) else asking[-1]
    if action.startswith("Submit"):  # A form's last page lists the answers.
        return f"{action}?"
    return paragraphs[-1 if asks_last else 0]


def _subject(header: Header) -> str:
    text = plain_text(header.lines, with_rules=True)
    subject = next((found[1] for pattern in dialects.SUBJECTS if (found := pattern.search(text))), "")
    line = " ".join(safe_text(subject).split())
    return line if len(line) <= _LONGEST_SUBJECT else line[: _LONGEST_SUBJECT - 1] + "…"


def _steps(start: int, end: int, back: str, forth: str) -> str:
    return forth * (end - start) + back * (start - end) + ENTER


def _is_being_edited(menu: OpenMenu, texts: list[Text], view: View, controls: Controls) -> bool:
    """Say whether a key would go into a text field of the menu."""
    if view.cursor.visible:
        return texts[menu.entries[0].line].row <= view.cursor_row < texts[-1].row
    for entry in menu.entries:
        if entry.is_selected and controls.by_number:
            is_in_label = view.cursor_row >= texts[entry.line].row and view.cursor.column >= entry.column
            return bool(dialects.FREE_TEXT.match(entry.label)) or (is_in_label and view.cursor_row < texts[-1].row)
    return False


def _keys(entry: Entry, entries: list[Entry], controls: Controls) -> str:
    if controls.by_number and len(entry.number) == 1:
        return entry.number
    selected = [index for index, each in enumerate(entries) if each.is_selected]
    return _steps(selected[0], entries.index(entry), _UP, _DOWN) if selected else ""


def _menu_options(menu: OpenMenu, controls: Controls) -> list[Option]:
    """An option that opens a text field is left out, and so is every option of a list to tick."""
    entries = menu.entries
    if any(_CHECKBOX.match(entry.label) for entry in entries):
        return []
    choices = [entry for entry in entries if not dialects.FREE_TEXT.match(entry.label)]
    options = [Option(entry.label, keys) for entry in choices if (keys := _keys(entry, entries, controls))]
    only_consents = choices != entries and all(dialects.CONSENT.match(entry.label) for entry in choices)
    return [*options, Option("Cancel", controls.cancel)] if options and only_consents else options


def _menu_dialog(menu: OpenMenu, texts: list[Text], view: View, controls: Controls | None) -> Dialog:
    first = menu.entries[0]
    header = header_above(texts, first.line, view)
    descriptions = [f"{entry.label}: {entry.description}" for entry in menu.entries if entry.description]
    has_free_text = any(dialects.FREE_TEXT.match(entry.label) for entry in menu.entries)
    asks_last = has_free_text or bool(descriptions) or not (header.lines and header.lines[0].indent)
    above, summary = plain_text(header.lines), _summary(header, view.width, first.label, asks_last)
    options = _menu_options(menu, controls) if controls and not _is_being_edited(menu, texts, view, controls) else []
    is_cut = header.is_cut or first.number not in ("", "1")
    is_cut = is_cut or any(dialects.CUT_MARK.search(line.text) for line in header.lines + menu.foot)
    is_permission = bool(dialects.CONSENT.match(first.label))
    return Dialog(
        make_question("\n".join([above, *descriptions]), summary, options, is_cut=is_cut),
        _subject(header) if is_permission else "",
        above,
        texts[first.line].row,
        is_permission
        or bool(_QUESTION.search(summary) or dialects.HEADING.match(above) or _AT_START_UP.search(summary))
        or has_free_text,
    )


def _button_options(found: re.Match[str], line: Text, view: View) -> list[Option]:
    """The chosen button is the one whose background differs from that of the blanks around the buttons."""
    parts = found.groupdict()
    if parts.get("enter"):
        return [Option(parts["enter"].capitalize(), ENTER)]
    looks = view.looks(line.row)
    if not parts.get("buttons") or len(looks) <= line.indent + found.end("buttons"):
        return []
    buttons = [*_BUTTON.finditer(line.text, line.indent + found.start("buttons"), line.indent + found.end("buttons"))]
    usual = Counter(look.background for look in looks[line.indent :][: 4 * len(parts["buttons"])]).most_common(1)[0][0]
    selected = [index for index, button in enumerate(buttons) if looks[button.start()].background != usual]
    if len(selected) != 1:
        return []
    return [Option(button[0], _steps(selected[0], index, _LEFT, _RIGHT)) for index, button in enumerate(buttons)]


def _buttons_dialog(
    buttons: Buttons, found: re.Match[str], texts: list[Text], index: int, view: View, controls: Controls | None
) -> Dialog:
    line = texts[index]
    if line.border is None:
        near = texts[max(0, index - _SUMMARY_LINES) : index]
        asking = [asks[1] for text in _paragraphs(near, view.width) if (asks := _QUESTION.search(text))]
        summary = asking[-1] if asking else ""
        return Dialog(make_question(plain_text(near), summary, (), is_cut=True), "", summary, line.row)
    header = header_above(texts, index, view)
    text, subject = plain_text(header.lines), _subject(header)
    summary = _summary(header, view.width, (found.groupdict().get("enter") or "").capitalize())
    is_full = 0 < buttons.most_rows <= texts[-1].row - header.first_row + 1
    # A panel may be padded to its full height. But blank rows after a command may be a part of it.
    if is_full and header.lines and line.row - header.lines[-1].row > _ROWS_ABOVE_BUTTONS:
        is_full = " ".join(text.split()).endswith(subject)
    is_secret = not found.groupdict() and bool(_SECRET.search(summary)) and not _QUESTION.search(summary)
    options = _button_options(found, line, view) if controls else []
    question = make_question(
        summary if is_secret else text, summary, options, is_cut=header.is_cut or is_full, is_password=is_secret
    )
    return Dialog(question, subject, question.text, line.row)


def _open_step(view: View) -> Dialog | None:
    """Return the step of a form that is drawn along a rail, with `◆` at its question and `└` below its answer."""
    for line in reversed(view.lines[-_FOOT_LINES:-1]):
        if line.text.startswith("◆ "):
            words = line.text[1:].strip()
            return Dialog(make_question(words, words, (), is_password=bool(_SECRET.search(words))), "", words, line.row)
        if not line.text.startswith("│"):
            break
    return None


def dialog_on(view: View, controls: Controls | None = None) -> Dialog | None:
    """Without a harness's controls the question has no options."""
    foot = [line.text.strip(f" {BORDERS}") for line in view.lines[-_FOOT_LINES:]]
    may_be_buttons = any(map(dialects.ANY_BUTTONS.match, foot))
    joined = "\n".join(["", *foot])
    # The pointer of a long list may be further up. Its hint on keys then has an arrow or names Enter.
    may_be_a_menu = _MAY_BE_A_MENU.search(joined) or "↓" in joined or ("nter " in joined and HINT.search(joined))
    if foot[-1:] == ["└"] and (step := _open_step(view)):
        return step
    if not (may_be_buttons or may_be_a_menu):
        return None
    texts = unframed(view)
    if may_be_a_menu and (menu := menu_on(texts, view.width)):
        return _menu_dialog(menu, texts, view, controls)
    filled = [index for index, line in enumerate(texts) if line.text]
    for pattern, buttons in dialects.BUTTONS if may_be_buttons else ():
        for index in reversed(filled[-1 - buttons.lines_below :]):
            if found := pattern.match(texts[index].text.lstrip()):
                return _buttons_dialog(buttons, found, texts, index, view, controls)
    return None
