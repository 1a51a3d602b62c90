"""A repository's name, which is the same for all its clones and holds no credential.

It is its remote's host and path, as in `github.com/acme/shop`. Without a remote it is its own machine and folder, as in
`laptop:/home/me/shop`.
"""


def ending(typed: str) -> str | None:
    """Return how the names end that this is short for, as `shop` and `acme/shop` are. None if it is a whole name."""
    first, slash, _ = typed.partition("/")
    return None if slash and (not first or "." in first or ":" in first) else f"/{typed}"


def is_called(repository: str | None, typed: str) -> bool:
    """Say whether a person who typed this in a filter means the repository."""
    return repository == typed or bool(repository and (end := ending(typed)) and repository.endswith(end))


def short_name(repository: str) -> str:
    return repository.rpartition("/")[2] or repository
