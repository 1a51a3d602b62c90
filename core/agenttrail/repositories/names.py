"""A repository's name, which is the same for all its clones and holds no credential.

It is its remote's host and path, as in `github.com/acme/shop`. Without a remote it is its own machine and folder, as in
`laptop:/home/me/shop`.
"""

import re

_LONGEST_URL = 2000
_HOST = r"(?P<host>[\w.-]+|\[[0-9a-fA-F:.]+\])"
_PATH = r"(?P<path>[^@\s\x00-\x1f]+)"
_AFTER_SCHEME = re.compile(rf"(?:[^/]*@)?{_HOST}(?::\d*)?/{_PATH}")
_LIKE_SCP = re.compile(rf"(?:[^/]*@)?{_HOST}:(?!:){_PATH}")
_SCHEME = re.compile(r"(?:[\w+-]+::)?([\w+.-]+)://")  # A remote helper's name may come first.
_PARAMETERS = re.compile(r"[?#;].*")
# Where a forge spells one repository in two ways, what to replace in the one to get the other.
_SPELLINGS = (
    (r"^(?:www|ssh|altssh)\.(?=(?:github\.com|gitlab\.com|bitbucket\.org)/)", ""),
    (r"^ssh\.(dev\.azure\.com)/v3/", r"\1/"),
    (r"^(dev\.azure\.com/.*)/_git/", r"\1/"),
    (r"^([^/]+)/scm/(?=[^/]+/[^/]+$)", r"\1/"),  # Bitbucket Data Center
)
_IGNORING_CASE = ("github.com/", "gitlab.com/", "bitbucket.org/", "dev.azure.com/")


def without_suffix(path: str) -> str:
    return path.rstrip("/").removesuffix(".git").rstrip("/")


def name_of_url(url: object) -> str | None:
    """Return the name of the repository at a remote's address, or None if that is not on a network."""
    if not isinstance(url, str) or len(url) > _LONGEST_URL:
        return None
    scheme = _SCHEME.match(url := url.strip())
    if (scheme[1] == "file") if scheme else url.startswith(("/", ".", "~", "ext::")):
        return None
    form, address = (_AFTER_SCHEME, url[scheme.end() :]) if scheme else (_LIKE_SCP, url)
    # A password that was not escaped can hold any character, so the second try starts after the last `@`.
    tries = (form.fullmatch(_PARAMETERS.sub("", each)) for each in (address, address.rpartition("@")[2]))
    if not (found := next(filter(None, tries), None)):
        return None
    parts = [part for part in without_suffix(found["path"]).split("/") if part not in ("", ".", "~")]
    name = "/".join([found["host"].lower(), *parts])
    for pattern, replacement in _SPELLINGS:
        name = re.sub(pattern, replacement, name)
    return (name.lower() if name.startswith(_IGNORING_CASE) else name) if parts else None


def spellings(typed: str) -> list[str]:
    """Return the names that a person may mean by a filter's value. It may be a remote's address."""
    return [*dict.fromkeys([typed, typed.lower(), name_of_url(typed) or typed])]


def ending(typed: str) -> str | None:
    """Return how the names end that this is short for, as `shop` and `acme/shop` are. None if it is a whole name."""
    first, slash, _ = typed.partition("/")
    return None if slash and (not first or "." in first or ":" in first) else f"/{typed}"


def is_called(repository: str | None, typed: str) -> bool:
    """Say whether a person who typed this in a filter means the repository."""
    names = spellings(typed)
    return bool(repository and (repository in names or repository.endswith((*filter(None, map(ending, names)),))))


def short_name(repository: str) -> str:
    return repository.rpartition("/")[2] or repository
