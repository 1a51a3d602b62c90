"""Say whether the user has named a remote collector. `destination.py` says which, and with what token.

`hook` and `run` ask this while an agent waits, so it imports only modules that Python has loaded, and no TOML parser.
"""

import os

SAVED_FOR_HOOKS = os.path.join("hooks", "destination.json")  # In the data folder. `setup` writes it.


def url_variable() -> str | None:
    return os.environ.get("AGENTTRAIL_URL") or None


def _config_sets_url(home: str | os.PathLike[str]) -> bool:
    """Say whether config.toml gives a value to `url` itself, and not to a longer name or to a table's `url`."""
    try:
        with open(os.path.join(home, "config.toml"), "rb") as file:
            config = file.read()
    except OSError:
        return False
    for line in config.removeprefix(b"\xef\xbb\xbf").splitlines():
        if line.lstrip().startswith(b"["):
            break
        key, _, value = line.partition(b"=")
        if key.strip() in (b"url", b'"url"', b"'url'"):
            return b"".join(value.partition(b"#")[0].split()) not in (b'""', b"''")
    return False


def has_remote(home: str | os.PathLike[str]) -> bool:
    return bool(url_variable()) or _config_sets_url(home)


def folder_sends_hooks_away(home: str | os.PathLike[str]) -> bool:
    """Say whether the data folder names a remote collector for the hooks that have no AGENTTRAIL_URL of their own."""
    return os.path.exists(os.path.join(home, SAVED_FOR_HOOKS)) or _config_sets_url(home)
