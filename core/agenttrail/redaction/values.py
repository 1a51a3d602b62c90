"""Tell a secret from the other things that stand where one could: code, labels, placeholders and settings."""

import re

MAX_JUDGED = 200  # A value is judged by this many characters at most.
_SAMPLE = 64  # This many characters are enough to tell whether a value is random.

# Words that name a type, a variable or a state, and that nobody would choose for a password by themselves.
_VOCABULARY_TEXT = """
    true false yes no on off none null nil undefined nan empty blank unset set absent present missing found ok
    configured defined exists available unavailable loaded notset
    default auto always never inherit include omit read write required optional enabled disabled hidden masked redacted
    filtered sensitive removed invalid valid incorrect correct wrong expired unknown error failed mismatch weak strong
    string str text char bytes byte int uint integer number float bool boolean object any array buffer list dict map
    varchar binary blob type callable function func lambda async await new self this void unsigned const static
    password passwords passwd pass pwd pw passphrase secret secrets token tokens key keys apikey credential credentials
    creds auth oauth bearer basic digest jwt hash sha md base hex uuid id name username user login value val data input
    output result response request args kwargs params options config settings env environ file path stdin prompt field
    form body header cookie session current old confirm confirmation raw plain plaintext cleartext encrypted hashed
    authentication authorization reset change policy length manager store keychain keyring vault here cert latest next
    api url http json xml html rsa tls ssl aws by get
    placeholder example sample dummy fake changeme todo tbd fixme foo bar baz
    a an the is are was be not must should for to of or and in with your my enter please too at de
    passwort kennwort senha wachtwoord salasana adgangskode passord heslo parola lozinka geslo clave passe
"""
_VOCABULARY = frozenset(_VOCABULARY_TEXT.split())
_NUMBERS_IN_NAMES = frozenset("0 1 2 3 4 6 8 11 12 16 32 58 64 128 256 384 509 512 2048 4096 25519".split())  # noqa: SIM905
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_UNPRONOUNCEABLE = re.compile(
    r"(?i)^[^aeiouy]+$|[^aeiouy]{5}|q[^ul]|j[^aeiousw]|[^aeiourlnt]z|z[^aeiouyzl]|v[^aeiouyc]"
)
_DIGITS = re.compile(r"\d+")
_PLACEHOLDER = re.compile(
    r"""(?x)
      \$(?:[{(] | [A-Z_][A-Z\d_]*\b | [a-z_]+(?:[A-Z][a-z]+)*\d?\b | \d\b | (?:[A-Z][a-z]+)+\b)  # A shell's variable.
    | (?:[A-Z\d]+_)+(?:KEY|TOKEN|SECRET|PASSWORD)$ | %\w+%$ | [:@*&!][a-z_.]+$  # Another variable's name.
    | \{[{%] | <[%?] | \#\{ | %[({] | %[a-z]\b | .*(?:\$\{|\{\{)  # A template.
    | .*(?:\*\*\* | ••• | \.\.\.$ | (?i:xxxxx|\[masked|\[redacted)) | (.)\1*$  # It is hidden already.
    | (?i:(?:.*[_ -])?(?:your|insert|replace|change|paste|enter|placeholder|example|dummy|fake)(?:[_ -]|me\b|$))
    | (?i:your_?(?:api|access|auth|secret|token|pass)[a-z_-]*$ | .*[_-]here$)
    """
)
_IN_BRACKETS = re.compile(r"[<{\[(](?:.*[>}\])]|[A-Za-z_ -]*)$|.*\{\w*\}")
_HEX = re.compile(r"(?i)[\da-f-]{16,}")
_SETTING = re.compile(
    r"""(?x)
      [-+]?\d[\d_,]{0,4}$ | \d+(?:\.\d+)?(?:e-?\d+|[mun]?s|[mhdk]|[kmg]b|px|em)$ | 0x[\da-fA-F]{1,8}$  # A quantity.
    | [\^~<>=v]*\d+(?:\.[\dx*]+)+(?:[-+]?[a-z][\w.]*|-[\d.]+)?$  # A version.
    | \d{4}-\d\d-\d\d | [\d.]+(?::\d+)+(?:/[a-z]+)?$ | \#[\da-fA-F]{6}$  # A date, ports or a colour.
    | --?[a-z][a-z-]*$ | required\|  # The next flag, or a rule of validation.
    | [a-z][a-z\d+]*:// | (?:arn|urn|npm|workspace|file|env|vault):  # Where the secret is kept.
    | (?:~|\.\.?)/ | [A-Z]:\\ | /(?:[a-z_.][a-z\d_.-]*|Users|Library)(?:/|$)
    | [\w./-]+\.(?:pem|key|crt|pub|p8|p12|jks|json|ya?ml|txt|env|py|[jt]sx?|go|rs|html|md)\b
    """
)
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*(?:(?:\??\.|::|->)[A-Za-z_]\w*)*", re.ASCII)
_COMPOUND = re.compile(r"[_.:>]|[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}")
_ENDS_AS_A_NAME = re.compile(r"(?:\.[a-z_]{3,}(?:[A-Z][a-z]+)*|_(?i:key|token)|.(?:Key|Token|Types?|String))$")
_PASSPHRASE = re.compile(r"[a-z]+(?: [a-z\d]+){1,7}")
_DIGIT_FOR_A_LETTER = re.compile(r"[A-Za-z]\d[a-z]")
_SYMBOL = re.compile(r"[!@#$%^&*+=~]")
_SYNTAX = re.compile(r"[\[\](){}|\\]")
# Many nouns and names end in -ly too, so an adverb is known by its adjective's ending.
_ADVERB = "(?:al|[ae]nt|[ai]b|ari|ate|c[ai]t|ct|ed|ful|ing|ive|less|ous|ure|oper|ck|ong|fe)ly"
_INFLECTED = re.compile(rf"[A-Za-z][a-z]{{2,}}(?:ed|ing|ion|ment|able|ible)|[A-Za-z][a-z]+{_ADVERB}")


def words(text: str) -> list[str]:
    """Split at punctuation, at changes of case and around numbers, and lower the case."""
    return [piece.lower() for piece in _PIECE.findall(text)]


def _is_a_word(piece: str, among_lower_case: bool) -> bool:
    if len(piece) > 1 and piece.lower() in _VOCABULARY:
        return True
    return len(piece) > 2 and not (among_lower_case and piece.isupper()) and not _UNPRONOUNCEABLE.search(piece)


def is_random(value: str) -> bool:
    """Say whether a machine seems to have chosen the characters: they do not fall into words."""
    pieces = _PIECE.findall(value := value[:_SAMPLE])
    letters = [piece for piece in pieces if piece.isalpha()]
    if not letters or sum(map(len, pieces)) < 8:
        return False
    if len(letters) == len(pieces) and (value.islower() or value.isupper()):
        return any(len(_UNPRONOUNCEABLE.findall(piece)) > 1 for piece in letters)
    numbers, length = len(pieces) - len(letters), sum(map(len, letters))
    if _HEX.fullmatch(value) or numbers >= (3 if length < 5 * len(letters) else 4):
        return True
    junk = [piece for piece in letters if not _is_a_word(piece, not value.isupper())]
    if len(junk) >= 3 and len(junk) >= 0.4 * len(letters):
        return True
    return len(pieces) > 2 and len(junk) > 1 and sum(map(len, junk)) > 0.5 * length


def is_placeholder(value: str) -> bool:
    value = value[:MAX_JUDGED]
    return bool(_PLACEHOLDER.match(value) or (_IN_BRACKETS.match(value) and not is_random(value)))


def is_code(value: str) -> bool:
    """Say whether an unquoted value reads as the name of a variable or a type."""
    if not _IDENTIFIER.fullmatch(value):
        return False
    if _ENDS_AS_A_NAME.search(value):
        return True
    if not _NUMBERS_IN_NAMES.issuperset(_DIGITS.findall(value.lower().replace("md5", ""))):
        return False
    if "_" in value or "." in value:
        return not is_random(max(re.split(r"[_.]", value), key=len))
    parts = words(value)
    if is_random(value) or (_DIGIT_FOR_A_LETTER.search(value) and parts[-1] not in _VOCABULARY):
        return False
    return bool(_COMPOUND.search(value) or _INFLECTED.fullmatch(value)) or not _VOCABULARY.isdisjoint(parts)


def could_be_password(value: str) -> bool:
    """Say whether a value could be a password that a person chose, in a place where one is expected."""
    value = value[:MAX_JUDGED]
    if len(value) < 4 or is_placeholder(value) or _SETTING.match(value) or not any(map(str.isalnum, value)):
        return False
    if "\\u" in value or (
        not value.isascii() and not (_DIGITS.search(value) and len(value.encode()) < 1.5 * len(value))
    ):  # It is a label in another language.
        return False
    parts = words(value)
    if " " in value:  # A phrase is a passphrase unless it reads as a sentence.
        if _PASSPHRASE.fullmatch(value):
            return _VOCABULARY.isdisjoint(set(parts) - {"correct"})
        return value.count(" ") < 3 and any(map(is_random, value.split())) and not _SYNTAX.search(value)
    return bool(_SYMBOL.search(value)) or not _VOCABULARY.issuperset(parts)


def is_generated(value: str) -> bool:
    """Say whether a value is random or mixes in digits, as every token does and most passwords do."""
    value = value[:MAX_JUDGED]
    if len(value) < 7 or " " in value or not could_be_password(value) or not any(map(str.isalpha, value)):
        return False
    if _SYNTAX.search(value) and not is_random(max(_SYNTAX.split(value), key=len)):
        return False
    return is_random(value) or (bool(_DIGITS.search(value)) and not is_code(value.replace("-", "_")))


def is_long_and_random(value: str) -> bool:
    """Say whether a value is evidence enough by itself, in a place that more often holds something else."""
    run = value if _HEX.fullmatch(value) else max(re.split(r"[^\w+/]|_", value[:MAX_JUDGED]), key=len)
    return len(value) >= 16 and len(run) >= 12 and is_random(run) and is_generated(value)


def is_ordinary(value: str) -> bool:
    """Say whether a value that is still being written reads as a name, number or setting, and not a secret's start."""
    value = value.rstrip(",;:)")
    has_a_known_word = any(len(word) > 2 and word in _VOCABULARY for word in words(value))
    if len(value) < 4:
        return has_a_known_word or not value
    if value.replace("_", "").isdigit() or not could_be_password(value):
        return True
    return is_code(value.replace("-", "_")) and (has_a_known_word or (len(value) >= 10 and value.islower()))
