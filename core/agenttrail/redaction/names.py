"""What a name says of its value: whether to expect a secret there, and how much evidence the value must give."""

import re
from enum import Enum, auto
from functools import lru_cache

from agenttrail.redaction.values import MAX_JUDGED, could_be_password, is_code, is_generated, is_long_and_random, words


class NameKind(Enum):
    PASSWORD = auto()  # A person may have chosen it, so a plain word counts.
    TOKEN = auto()  # The value is usually generated, so plain words seldom count.
    KEY = auto()  # The name has other meanings too, so the value must be long and random.


class Syntax(Enum):
    LITERAL = auto()  # The value is certainly data.
    AMBIGUOUS = auto()  # It could be a variable, a type or a word of a sentence.
    LOOSE = auto()  # It may have nothing to do with the name.
    LISTED = auto()  # It merely follows the name in a list.


KEY_USES = (
    "api|access|secret|private|account|signing|encryption|master|auth|app|client|license|shared|admin"
    "|openai|anthropic|gemini|stripe"
)
_KINDS = {
    NameKind.PASSWORD: re.compile(
        r"(?:password|passwd|passphrase|passcode|pwd|psk|(?:^| |require|store|key|db|bind|root|ssh)(?:pass|pw)"
        r"|masterauth|secret ?key(?: base)?|(?:api|encryption|signing) ?key"
        r"|(?:client|jwt|session|app|api|auth|cookie|webhook|shared|signing|consumer) ?secret)$"
    ),
    NameKind.TOKEN: re.compile(rf"(?:secret|token|(?:{KEY_USES}) ?key)(?: (?:data|string|value|b|base))?$"),
    NameKind.KEY: re.compile(
        r"\b(?:key|auth|authorization|bearer|credentials?|creds|salt|pepper|pat|cookie|dockerconfigjson|dockercfg)$"
        r"|(?:password|secret|token|api ?key)s?\b"
    ),
}
# The names of keys and tokens that give access to nothing, and of facts about a secret, such as its id or its path.
_HARMLESS = re.compile(
    r"\b(?:public|pub|publishable|site|cache|primary|foreign|sort|partition|idempotency|object|row|session|host|issue"
    r"|project|page|next|continuation|first|second|last) ?(?:key|key token|token|pass)$(?<!session token)"
    r"|\b(?:id|ids|name|file|path|url|uri|arn|ref|type|sha|digest|fingerprint|version|address|prefix|hash|checksum)$"
)
_LEXER_TOKEN = re.compile(r"(?i)(?:(?:eos|bos|pad|unk|sep|cls|mask|start|end|stop)_?)?token")
_AN_ID = re.compile(r"[\da-f]{40}|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")  # A commit, or a UUID.


@lru_cache(maxsize=4096)
def kind_of(name: str) -> NameKind | None:
    spelt = " ".join(word for word in words(name) if not word.isdigit())
    if _HARMLESS.search(spelt):
        return None
    return next((kind for kind, pattern in _KINDS.items() if pattern.search(spelt)), None)


def _is_a_plain_word(value: str) -> bool:
    return value.isalpha() and could_be_password(value) and not is_code(value)


def _is_a_chosen_token(value: str, name: str) -> bool:
    """Say whether a value of plain words is a secret, under a name that usually holds a generated token."""
    if not name.isupper():  # In lower case, `secret` also names a resource, and such a name has hyphens.
        return _is_a_plain_word(value) and not _LEXER_TOKEN.fullmatch(name)
    is_a_name = name.endswith("TOKEN") and words(value)[-1:] == ["token"]
    return could_be_password(value) and not value.isdigit() and not is_a_name and not _LEXER_TOKEN.fullmatch(name)


@lru_cache(maxsize=512)  # A screen shows the same lines frame after frame.
def is_secret(value: str, name: str, syntax: Syntax) -> bool:
    if (kind := kind_of(name)) is None or set(words(value)) <= set(words(name)):
        return False
    only_nearby = syntax is Syntax.LISTED or (syntax is Syntax.LOOSE and kind is NameKind.TOKEN and name[0] != "-")
    if kind is NameKind.KEY or only_nearby:
        return is_long_and_random(value) and not (name.lower() == "key" and _AN_ID.fullmatch(value))
    if syntax is not Syntax.LITERAL and is_code(value):
        return False
    if is_generated(value):
        return True
    if syntax is Syntax.LOOSE:
        return False
    if kind is NameKind.TOKEN:
        return (syntax is Syntax.LITERAL or name.isupper()) and _is_a_chosen_token(value, name)
    return _is_a_plain_word(value) if name == "pass" else could_be_password(value)  # `pass` is also a test's outcome.


def names_a_secret(key: str, value: object) -> bool:
    """Say whether a field of structured data holds a secret, going by its name."""
    if not isinstance(value, str) or len(key) > MAX_JUDGED or kind_of(key) is None:
        return False
    return is_secret(value[:MAX_JUDGED], key, Syntax.LITERAL)
