"""Secrets that are known by their name: what is assigned to it, paired with it, or is its default.

This module reads the syntax, which says where the value is, and whether it is a literal or could be code.
"""

import re
from collections.abc import Iterator
from functools import cache

from agenttrail.redaction.names import KEY_USES, Syntax, is_secret, kind_of
from agenttrail.redaction.rule import NEXT_LINE, QUOTE, Rule, Span, compiled
from agenttrail.redaction.values import MAX_JUDGED, is_code, is_generated, is_random

# These patterns, for RE2, find the names that are worth a closer look. A weak name has common harmless uses too.
_STRONG = rf"(?i:pass(?:word|wd|phrase|code)?|pwd|psk|_pw|secret|token|masterauth|(?:{KEY_USES})[_ -]?key)|_KEY|PW\b"
_WEAK = r"(?i:key|secrets|tokens|auth|bearer|cred|salt|pepper|_pat|cookie|dockerc)"
_MORE_WORDS = r"(?:[A-Z\d_-][\w-]*)?"
_CLOSERS = r"""[\\"'`\]*]*"""
_AFTER_A_STRONG_NAME = (
    rf"{_CLOSERS}\)?[ \t]*(?:[:=|?<>\[{{}}]|or |value=|--value)",  # An operator or a bracket.
    r"""\\*["'](?:[,)]|[ \t]+\S)|\([ \t]*\\*["']""",  # A call.
    r"""[ \t]+(?:(?:is|was|to|string) )?(?:[\\"'`=]|\S*(?:\d|[a-z][A-Z]))""",  # A space, and more than a word.
    rf"(?:,[ \t]*|{_CLOSERS}{NEXT_LINE}\W*)(?i:\w*value)\b",  # The other half of a pair.
)
_AFTER_A_WEAK_NAME = rf"(?: \d)?{_CLOSERS}[ \t]*[:=,> ][ \t>]*{_CLOSERS}"
_NAMED = rf"(?:{_STRONG}){_MORE_WORDS}(?:{'|'.join(_AFTER_A_STRONG_NAME)})|{_WEAK}[\w-]*{_AFTER_A_WEAK_NAME}"
_IN_A_KEY = r"[\w+/:!@#$%^&*.-]"
_MENTION = rf"{_NAMED}{_IN_A_KEY}{{16}}"
_HINT = rf"{_NAMED}{_IN_A_KEY}*(?:\d|[a-z][A-Z])"

# The patterns below, for Python's `re`, take that closer look.
_REST_OF_NAME = re.compile(rf"(?i:(?:{KEY_USES}) (?=key))?[\w.-]++(?: \d(?=:))?", re.ASCII)
_START_OF_NAME = re.compile(r"[\w.-]*", re.ASCII)  # It is matched against the reversed text.

_CLOSE = rf"(?:{QUOTE})?\]?(?:\*\*)?"
_SPACE = r"[ \t]{0,80}+"
_BREAK = r"[ \t\r,│┃|]{0,300}+\n(?:[\w./-]{1,200}[:-]\d{1,9}[:-])?[ \t\d│┃|→:>+#-]{0,80}"
_TYPE = r"(?:\??:[ \t]{0,9}[\w&][\w&'.\[\]<>|?, ]{0,40}?| {1,40}(?:string|String)|\[\w{0,20}\]| \{[ a-z;]{4,30}\})"
_CONVERSION = r"(?:new )?(?:\[\]byte|Secret\w{0,9}|String::from|Some|Buffer\.from|ConvertTo-SecureString)[( ]"
_WRAPPER = rf"(?:{_CONVERSION}|Field\((?:default=)?)?"
_LOOKUP = r"""(?:[\w.]{0,20}(?i:env|environ\.get)\(\\?["']\w{1,60}\\?["'], ?)"""
_FALLBACK = r"(?:\$\{[\w.]{1,60}:){1,3}(?:-|(?=[A-Za-z]))"  # As a shell or Spring writes it.
_OR_ELSE = r"(?:\|\||\?[?:]|or|\| ?default\(?|\{|\.(?:unwrap_or|orElse|getOrElse)\()"
_IN_AN_ELEMENT = rf"(?:{_BREAK}(?<!\d)|{_SPACE})(?:<!\[CDATA\[)?(?=[^\s<]{{1,999}}+ {{0,9}}(?:</|$|{_BREAK}(?:</|$)))"
_OTHER_FIELDS = rf"(?:{_BREAK}{_CLOSE}(?i:type|description|sensitive)\b[^\n]{{0,200}}+){{0,3}}"
_VALUE_KEY = r"(?i:(?:parameter|secret|string)?value|default)"
# The ways to give a name a value. Each has the pattern between the name and the value, the pattern that must come
# before the name, and the syntax of a value that has no quotes. The first that fits decides.
_FORMS = (
    (r":?[-=]|:", r"\$\{[\w.]*$", Syntax.LITERAL),  # ${NAME:-value}
    (rf"(?: [^<>\n]{{0,200}})?>{_IN_AN_ELEMENT}", r"<(?:\w+:)?$", Syntax.LITERAL),  # <name>value
    (rf"{QUOTE}>{_IN_AN_ELEMENT}", r"""(?:name|key)=\\*["']$""", Syntax.LITERAL),  # <entry key="name">value
    (  # A pair: `name: NAME` and then `value: …`, in YAML, JSON, XML or Terraform.
        rf"{_CLOSE}(?: {{0,9}}</\w{{1,20}}>|,| \{{)?{_OTHER_FIELDS}"
        rf"(?:{_BREAK}|{_SPACE})(?:{_CLOSE}{_VALUE_KEY}{_CLOSE}{_SPACE}[:=]|<(?:value|string)>|--value\b=?){_SPACE}",
        r"""(?i:name|key|variable)\W{1,9}(?:[\w/-]+/)?$|\(\\*["']$""",
        Syntax.LITERAL,
    ),
    # name: type = "value"
    (rf"{_CLOSE}(?:{_TYPE})?{_SPACE}(?:[:?]|\|\||\?\?)?={_SPACE}{_WRAPPER}(?=[a-zA-Z@]?{QUOTE})", "", Syntax.LITERAL),
    (  # The default of another variable, which is assigned to this name.
        rf"{_CLOSE}{_SPACE}(?:=>|[:=]){_SPACE}(?:{_LOOKUP}(?={QUOTE})|(?:{QUOTE})?{_FALLBACK})",
        "",
        Syntax.LITERAL,
    ),
    (rf"{_SPACE}\?={_SPACE}(?=[A-Za-z\d])", "", Syntax.LITERAL),  # A default in a Makefile.
    # name = value, name: value
    (rf"{_CLOSE}{_SPACE}(?::=|\?=|=>|=(?!=)|:(?!:)|<-)(?:\*\*)?{_SPACE}(?![|>]-?\s)(?=\S)", "", Syntax.AMBIGUOUS),
    (rf"{_CLOSE}{_SPACE}[:=](?: [|>]-?| \()?{_BREAK}(?<!\d)", "", Syntax.LOOSE),  # The value is on the next line.
    (  # A default, after the variable has been read.
        rf"{_CLOSE}\)?{_SPACE}{_OR_ELSE}{_SPACE}(?={QUOTE})",
        "",
        Syntax.LITERAL,
    ),
    (  # getenv("NAME", "value")
        rf"{QUOTE},{_SPACE}(?:(?:default|fallback)\w{{0,5}}[=:] ?)?(?={QUOTE})",
        r"""(?i:env|get|set|put|add|define|fetch|config|default|property|header|fill)\w*\( ?\\*["']$""",
        Syntax.LITERAL,
    ),
    # #define NAME "value"
    (rf"[ \t]{{1,80}}+(?={QUOTE})", r"(?:#define|\bset(?:env|x)?(?: -\w+)?|\bENV) +$", Syntax.LITERAL),
    # --name value, then setName("value"), a table's row, a comparison or a sentence, and then a list
    (r"[ \t]{1,80}+(?!(?:is|was|to) |[|│]|[=!]=)", "", Syntax.LOOSE),
    (rf"{_CLOSE}(?:\(|{_SPACE}(?:[|│]|[=!]==?|is:?|was|to)|){_SPACE}(?![,)])", "", Syntax.LOOSE),
    (rf"{_CLOSE},{_SPACE}", "", Syntax.LISTED),
)
_QUOTED = re.compile(rf"""[a-zA-Z@]?(\\{{0,3}}+)(["'`])((?:(?!\1\2)(?:\\{{1,3}}["']|[^\n])){{0,{MAX_JUDGED}}}+)""")
_UNQUOTED_CHARACTER = r"[!#-&(-\[\]-_a-~¡-ɏ]"
_UNQUOTED = re.compile(rf"{_UNQUOTED_CHARACTER}{{1,{MAX_JUDGED}}}+")
_REST_OF_UNQUOTED = re.compile(rf"{_UNQUOTED_CHARACTER}*+")
_NEXT_FIELD = re.compile(r"[;&,][\w .-]{1,40}+=|</|\]\]>")  # In a query, a connection string or XML.
_REST_OF_QUOTED = re.compile(r"""(?:[^\s"'`\\]|\\{1,2}/)*+""")
_PUNCTUATION = re.compile(r"[,;()\[\]{}<]|&&|\|\||=(?=[^=])")
_EXPRESSION = re.compile(r"[A-Z]+(?:_[A-Z\d]+)+$|[A-Za-z_]+(?:\.[A-Za-z_]\w*)+(?:$|[(\[])|[a-z_]{3,}[(\[]|!?\w?[,;)}]")
_AT_THE_END = re.compile(r"""[ \t\r│┃|]{0,300}+(?:\n|$|\\*["']|\#|(?<=\s);)""")
_IN_A_LIST_OF_FIELDS = re.compile(r"(?:\w=[^\s,(;]*[; ] ?|[&?=])$")


@cache
def _forms() -> list[tuple[re.Pattern[str], re.Pattern[str], Syntax]]:
    return [(re.compile(between), re.compile(before), syntax) for between, before, syntax in _FORMS]


def _end_of(pattern: re.Pattern[str], text: str, start: int, limit: int) -> int:
    return found.end() if (found := pattern.match(text, start, limit)) else start


def _quoted_secret(text: str, quoted: re.Match[str], name: str, syntax: Syntax) -> Span | None:
    start, end = quoted.span(3)
    if end - start >= MAX_JUDGED or not text.startswith(quoted[1] + quoted[2], end):  # It is long, or was cut short.
        end, syntax = _end_of(_REST_OF_QUOTED, text, start, start + MAX_JUDGED), Syntax.LOOSE
    elif syntax is Syntax.AMBIGUOUS or name == "PASSWORD":  # PASSWORD is a keyword of SQL.
        syntax = Syntax.LITERAL
    if not is_secret(text[start:end], name, syntax):
        return None
    return start, _end_of(_REST_OF_QUOTED, text, end, len(text)) if end - start >= MAX_JUDGED - 1 else end


def _is_a_setting(name: str, before: str, value: str, after: str) -> bool:
    """Say whether `name=value` is a variable of the environment, a flag, or a field of a query, and so is not code."""
    if after.strip(";") or _EXPRESSION.match(value):
        return False
    return name.isupper() or name[0] == "-" or _IN_A_LIST_OF_FIELDS.search(before) is not None


def _without_code(value: str, may_be_yaml: bool) -> str:
    """Return the part of an unquoted value that may be a secret. With punctuation it is usually an expression."""
    if not (mark := _PUNCTUATION.search(value)):
        return value
    head = value[: mark.start()]
    if is_generated(head) and not is_code(head):
        return head if mark[0] in ",;" else value
    return value if may_be_yaml and value[-1].isalnum() and "." not in value and is_random(value) else ""


def _unquoted_secret(text: str, start: int, before: str, between: str, name: str, syntax: Syntax) -> Span | None:
    end = _end_of(_UNQUOTED, text, start, len(text))
    field = _NEXT_FIELD.search(text, start, end + 40)
    whole = text[start : min(end, field.start()) if field else end]
    if before.endswith("${") or "${" in between:
        value = whole.partition("}")[0]
    else:
        value = whole.rstrip(",;" if whole[:1] == "{" else ",;:.)]}")
    ends_the_line = value == whole and bool(_AT_THE_END.match(text, start + len(value)))
    if syntax is Syntax.AMBIGUOUS and between == "=" and _is_a_setting(name, before, value, whole[len(value) :]):
        syntax = Syntax.LITERAL
    elif syntax is not Syntax.LITERAL:
        value = _without_code(value, ends_the_line and between.strip() == ":")
    # A plain word counts only where nothing follows it, as in a file of settings. With a capital, it is a type.
    may_be_a_word = ends_the_line and len(value) >= 6 and not (value.isalpha() and value.istitle())
    if not is_secret(value, name, syntax) or (
        syntax is Syntax.AMBIGUOUS and not (may_be_a_word or is_generated(value))
    ):
        return None
    return start, _end_of(_REST_OF_UNQUOTED, text, end, len(text)) if len(whole) == MAX_JUDGED else start + len(value)


def _value_of(text: str, start: int, end: int) -> Span | None:
    """Return the secret that belongs to the name at that place, if there is one."""
    name, before = text[start:end], text[max(0, start - 40) : start]
    if before.endswith("${"):  # In ${NAME-value}, the hyphen is not part of the name.
        name = name.partition("-")[0] if name[0].isupper() else name
        end = start + len(name)
        if text.startswith((":+", ":?"), end):  # What follows is a word or a message that says whether it is set.
            return None
    if kind_of(name) is None:
        return None
    for between, context, syntax in _forms():
        if (found := between.match(text, end)) and context.search(before):
            if quoted := _QUOTED.match(text, found.end()):
                return _quoted_secret(text, quoted, name, syntax)
            return _unquoted_secret(text, found.end(), before, found[0], name, syntax)
    return None


def _find(text: str, ascii_text: bytes) -> Iterator[Span]:
    position, mentions = 0, compiled(_MENTION)
    while mention := mentions.search(ascii_text, position):
        at = mention.start()
        start = at - _end_of(_START_OF_NAME, text[max(0, at - 60) : at][::-1], 0, 60)
        position = _end_of(_REST_OF_NAME, text, at, len(text))
        if position - start <= MAX_JUDGED and (span := _value_of(text, start, position)):
            yield span
            _, position = span


RULE = Rule(_HINT, _find)
