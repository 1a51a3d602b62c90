"""Secrets that are known by their place: in an address, a header, a command, a statement or a file of passwords."""

import re
from collections.abc import Iterator

from agenttrail.redaction.rule import LINE_END, NEXT_LINE, QUOTE, Rule, Span, by_pattern, compiled
from agenttrail.redaction.values import could_be_password, is_code, is_generated, is_long_and_random

_WORD = r"""[^\s"'`\\]"""
_QUOTED = r"""\\*"([^"\\\n]*)\\*"|'([^'\n]*)'"""
_ARGUMENT = rf"""(?:{_QUOTED}|([^\s"'`\\;|<>()-][^\s"'`\\;|<>]*))"""
_GAP = rf"(?:[ \t]+|[ \t]*\\{NEXT_LINE})"
_OTHER_ARGUMENTS = rf"(?:{_GAP}[^\s|;&]+)*?{_GAP}"
_IN_A_URL = r"[\w%+/=~.-]"
_BETWEEN_FIELDS = rf"(?:{NEXT_LINE}|[ \t]+)"

# The commands that take a password as an argument, and what comes just before it.
_PASSWORD_FLAGS = {
    r"mysql\w*|mariadb[\w-]*|7za?|unrar": "-p",
    r"sshpass": "-p ?",
    r"(?:docker|podman|buildah|skopeo|nerdctl|oras|registry|az|oc|cf) login|mongo\w*|twine upload": "-p[ =]",
    r"redis-cli|valkey-cli": "-a ",
    r"sqlcmd|bcp|mosquitto_[ps]ub|ipmitool|zip|unzip": "-P ?",
    r"ldap(?:search|add|modify|delete|passwd|whoami)|security add-\w+-password": "-w ",
    r"ssh-keygen": "-[NP] ",
    r"openssl": "(?:-k |-pass(?:in|out|word)? pass:)",
    r"curl|smbclient|https?": r"""(?:-[uUa]|--user|--proxy-user|--auth)[ =]?(?:\\*["'])?[^\s:%"']*[:%]""",
    r"htpasswd -\w*b\w*": r"\S+ \S+ ",
    r"rabbitmqctl": r"(?:add_user|change_password) \S+ ",
    r"vault login": "",
    r"gh secret set": "(?:-b|--body)[ =]",
}
_WEBHOOKS = (
    r"hooks\.slack\.com/(?:services|workflows|triggers)/",
    r"discord(?:app)?\.com/api/(?:v\d+/)?webhooks/\d+/",
    r"\.office\.com/webhook(?:b2)?/",
    r"hooks\.zapier\.com/hooks/catch/\d+/",
    r"maker\.ifttt\.com/trigger/[\w/]+/key/",
    r"hook\.\w+\.make\.com/",
    r"hc-ping\.com/",
)
_COOKIE_LINE = rf"""(?:(?i:cookies?)(?:{QUOTE})?\]? ?[:=,]|--cookie|\s-b)[ \t\[]*(?:{QUOTE})?([\w.-]+=[^\n"'\\]*)"""
_COOKIE = re.compile(r"(?:^|[; ])([\w.-]++)=([^\s;]++)")
_SESSION_COOKIE = re.compile(r"(?i)sess|sid|auth|token|jwt|login|remember")


def _is_not_a_variable(value: str) -> bool:
    """Say whether an unquoted word is a password, where a manual would put a name such as `PASSWORD`."""
    return could_be_password(value) and not is_code(value)


def _is_not_an_option(value: str) -> bool:
    """Say whether what follows `-p` is a password, and not the rest of an option such as `-print`."""
    return could_be_password(value) and value not in ("rint", "rint0", "rune", "assword")


def _cookies(text: str, ascii_text: bytes) -> Iterator[Span]:
    for line in compiled(_COOKIE_LINE).finditer(ascii_text):
        start, end = line.span(1)
        for cookie in _COOKIE.finditer(text[start:end]):
            if (is_generated if _SESSION_COOKIE.search(cookie[1]) else is_long_and_random)(cookie[2]):
                yield start + cookie.start(2), start + cookie.end(2)


_ADDRESSES = (
    by_pattern(r"://[^\s/@]*:[^\s/]*@", r"""[a-z\d]://[^\s:/@"']*:([^\s/"'`\\]+)@""", could_be_password),
    by_pattern(r"://[\w-]+(?::[\w-]*)?@", r"://([\w-]{16,})(?::(?:x-oauth-basic)?)?@", is_long_and_random),
    by_pattern(r"@(?:tcp|unix)\(", r"""\w:([^\s:"'`]+)@(?:tcp|unix)\(""", could_be_password),
    by_pattern("oracle:|sqlplus ", r"""(?:oracle:\w+:|sqlplus (?:-\w+ )?)\w+/([^\s@"'`\\]+)""", could_be_password),
    by_pattern(
        r"(?i)[?&;-](?:sig|signature|hmac|code|jwt|sid|ticket)=",
        rf"(?i)(?:[?&;]|x-amz-|x-goog-)(?:sig|signature|hmac|code|jwt|sid|ticket)=({_IN_A_URL}{{16,}})",
        is_generated,
    ),
    by_pattern("|".join(_WEBHOOKS), rf"(?:{'|'.join(_WEBHOOKS)})([\w/@-]{{6,}})", is_generated),
    by_pattern("hooks?/", r"://[\w.:-]+(?:/[\w.-]+){0,4}/(?:web)?hooks?/([\w-]{20,})", is_long_and_random),
)
_HEADERS = (
    by_pattern(
        "(?i)authorization",
        rf"""(?i)authorization[\\"'\]]*[ \t]*(?:[:=,]|=>)?[ \t]*(?:{QUOTE})?"""
        r"(?:bearer|basic|token|bot|api-?key|key|ssws|splunk|negotiate|ntlm) +([\w.~+/=:|-]{8,})",
        _is_not_a_variable,
    ),
    by_pattern(r"(?:Bearer|Basic) [\w+/.-]{12}", r"(?:Bearer|Basic) ([\w.~+/=|-]{16,})", is_long_and_random),
    by_pattern("Signature=", r"[ ,]Signature=([0-9a-f]{40,})"),
    Rule(r"(?i:cookie)|\s-b ", _cookies),
    by_pattern(
        r"cookies ?[=:] ?\{",
        rf"cookies ?[=:] ?\{{[^}}\n]{{0,200}}?(?i:sess|sid)\w*{QUOTE}: ?(?:{_QUOTED})",
        is_generated,
    ),
    by_pattern(  # A row of the cookie file that curl and wget keep.
        r"(?:TRUE|FALSE)\s+\d", rf"(?:TRUE|FALSE)[ \t]+\d+[ \t]+[\w.-]+[ \t]+({_WORD}+)", is_long_and_random
    ),
)
_COMMANDS = (
    *(
        by_pattern(rf"\b(?:{command}) ", rf"\b(?:{command}){_OTHER_ARGUMENTS}{flag}{_ARGUMENT}", _is_not_an_option)
        for command, flag in _PASSWORD_FLAGS.items()
    ),
    by_pattern(
        r"(?:-|store|key)pass(?:word|wd|phrase)? ",
        rf"(?:^|\s)(?:--(?:[\w-]*-)?pass(?:word|wd|phrase)?|-(?:src|dest)?(?:store|key)pass) {_ARGUMENT}",
        _is_not_a_variable,
    ),
    by_pattern(
        r"password-stdin|with-token|sudo -S|passwd --stdin",
        rf"(?:echo|printf)(?: -n)? {_ARGUMENT} ?\|[^\n|]{{0,200}}?(?:password-stdin|with-token|sudo -S|passwd --stdin)",
        could_be_password,
    ),
    by_pattern("chpasswd", rf"""\w:({_WORD}+)\\*["']? ?\| ?(?:sudo )?chpasswd""", could_be_password),
    by_pattern(
        r"requirepass|masterauth|ENV \w*(?:PASSWORD|SECRET)",
        rf"(?:requirepass|masterauth|ENV \w*(?:PASSWORD|SECRET)) +{_ARGUMENT}",
        _is_not_a_variable,
    ),
)
_CODE = (
    by_pattern(
        r"(?i)identified [abw]|password +\\*['\"]|password for",
        r"(?i:identified (?:with \w+ )?(?:by|as)(?: password)?|(?:with|login|encrypted|user \S+|role \S+) password"
        r"|set password for \S+ =)"
        rf" +(?:{_QUOTED})",
        could_be_password,
    ),
    by_pattern("(?i)identified by", r"(?i:(?:create|alter) user \S+ identified by) +([\w$#]+)", _is_not_a_variable),
    by_pattern(  # A user and a password, as the two arguments of a call.
        r"(?i)(?:auth|login|credentials?|authenticate)(?: ?= ?)?\(",
        rf"""(?i:auth|login|credentials?|authenticate)(?: ?= ?)?"""
        rf"\((?:{QUOTE}[\w.@-]*{QUOTE}|[\w.]*(?i:user|name|mail)), ?(?:{_QUOTED})\)",
        _is_not_a_variable,
    ),
    by_pattern(r"login\(", rf"\.login\((?:{_QUOTED})\)", is_long_and_random),
    by_pattern(r"""["']AC[0-9a-f]{8}""", rf"AC[0-9a-f]{{32}}{QUOTE},\s*{QUOTE}([0-9a-f]{{32}})"),  # Twilio's pair.
)
_FILES = (
    by_pattern(  # .netrc
        rf"\b(?:machine|login)[ \t]+\S+{_BETWEEN_FIELDS}password",
        rf"(?:\bmachine[ \t]+\S+{_BETWEEN_FIELDS}(?:login[ \t]+\S+{_BETWEEN_FIELDS})?"
        rf"|\bdefault{_BETWEEN_FIELDS}login[ \t]+\S+{_BETWEEN_FIELDS})password[ \t]+(?:{_QUOTED}|({_WORD}+))",
        could_be_password,
    ),
    by_pattern(  # A pair whose value comes before its name.
        "- value: ",
        rf"- value: {_ARGUMENT}{NEXT_LINE}name: \w*(?:PASSWORD|SECRET|TOKEN|API_KEY)\b",
        _is_not_a_variable,
    ),
    by_pattern(  # .pgpass
        r":(?:\d{4,5}|\*):[\w*-]+:[\w*.@-]+:",
        r"""(?:^|[\s"'?+-])(?:\d+:|\S*pgpass:(?:\d+:)?)?(?:[A-Za-z][\w.-]*|\d+\.[\d.]+|\*):(?:\d{4,5}|\*):(?:[A-Za-z_][\w-]*|\*)"""
        rf""":(?:[A-Za-z_][\w.@-]*|\*):((?:\\:|{_WORD})+)(?:{LINE_END}|')""",
        _is_not_a_variable,
    ),
)
RULES = (*_ADDRESSES, *_HEADERS, *_COMMANDS, *_CODE, *_FILES)
