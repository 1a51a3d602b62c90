"""Find the checkout that a folder is in, and name its repository."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agenttrail.repositories.git_files import Setting, entries, pointed_at, settings
from agenttrail.repositories.names import name_of_url, without_suffix

_PREFERRED_REMOTES = ("origin", "upstream")
_MOST_REMOTES = 20
_MOST_CLONES_OF_CLONES = 4


class Checkout(NamedTuple):
    root: str
    git_folder: str  # It has the checkout's own HEAD.
    common_folder: str  # It has what all the worktrees share.


def upwards(folder: str) -> Iterator[str]:
    """Yield the folder, and then each one that holds it."""
    yield folder
    while folder != (folder := os.path.dirname(folder)):
        yield folder


def _is_git_folder(folder: str) -> bool:
    return os.path.lexists(f"{folder}/HEAD")


def checkout_at(root: str) -> Checkout | None:
    """Return the checkout, or the bare repository, whose root is this very folder."""
    marker = os.path.join(root, ".git")
    if not os.path.lexists(marker):
        return Checkout(root, root, root) if _is_git_folder(root) and os.path.isdir(f"{root}/objects") else None
    git_folder = os.path.realpath(pointed_at(marker, "gitdir:") or marker)
    common_folder = os.path.realpath(pointed_at(f"{git_folder}/commondir") or git_folder)
    if not _is_git_folder(common_folder):  # A worktree's record may have been pruned.
        common_folder, is_worktree, _ = git_folder.rpartition("/worktrees/")
        if not (is_worktree and _is_git_folder(common_folder)):
            return None
    return Checkout(root, git_folder, common_folder)


def checkout_around(folder: str) -> Checkout | None:
    """Its root is spelled as the folder is, if links allow, because an agent's paths are too."""
    real = os.path.realpath(folder)
    if not (found := next(filter(None, map(checkout_at, upwards(real))), None)):
        return None
    roots = (each for each in upwards(folder) if os.path.realpath(each) == found.root)
    return found if real == folder else found._replace(root=next(roots, found.root))


def worktrees(common_folder: str) -> Iterator[Checkout]:
    """Yield the linked worktrees of which a repository has a record, even if their folders have been deleted."""
    for git_folder in entries(f"{common_folder}/worktrees"):
        if marker := pointed_at(f"{git_folder}/gitdir"):
            yield Checkout(os.path.dirname(marker), git_folder, common_folder)


def _rewritten(url: str, config: Sequence[Setting]) -> str:
    rules = [each for each in config if (each.section, each.key) == ("url", "insteadof") and url.startswith(each.value)]
    rule = max(rules, key=lambda each: len(each.value), default=None)
    return rule.subsection + url.removeprefix(rule.value) if rule else url


def _names_of_remote(url: str, config: Sequence[Setting]) -> list[str]:
    """`insteadOf` comes first only if it spells out a nickname. A mirror that one machine uses changes no name."""
    written, rewritten = name_of_url(url), name_of_url(_rewritten(url, config))
    has_domain = written and "." in written.partition("/")[0]
    return [*filter(None, (written, rewritten) if has_domain else (rewritten, written))]


def _remote_urls(config: Sequence[Setting]) -> list[str]:
    remotes = [each for each in config if (each.section, each.key) == ("remote", "url") and each.value]
    preferred = [each for name in _PREFERRED_REMOTES for each in remotes if each.subsection == name]
    return [each.value for each in (*preferred, *remotes)][:_MOST_REMOTES]


def repository_names(common_folder: str, host: str, user_config: Sequence[Setting], depth: int = 0) -> list[str]:
    """Return the repository's name, and then those that its other remotes would give it.

    A clone of a folder on this machine takes that one's name. A bare repository is there to be shared, as over NFS, so
    its name has no host.
    """
    config = [*user_config, *settings(f"{common_folder}/config")]
    urls = _remote_urls(config)
    if names := [name for url in urls for name in _names_of_remote(url, config)]:
        return names
    parent, own_name = os.path.split(common_folder)
    is_in_checkout = own_name.startswith(".")
    is_shared = not is_in_checkout and Setting("core", "", "bare", "true") in config
    folder = parent if is_in_checkout else common_folder
    own = without_suffix(folder) if is_shared else f"{host}:{without_suffix(folder)}"
    path = _rewritten(urls[0], config).removeprefix("file://") if urls else ""
    if not path or "\0" in path or depth >= _MOST_CLONES_OF_CLONES:
        return [own]
    origin = os.path.realpath(os.path.join(folder, path))
    if found := checkout_at(origin) or checkout_at(f"{origin}.git"):
        names = repository_names(found.common_folder, host, user_config, depth + 1)
        return [own] if is_shared and names[0].startswith(f"{host}:") else names
    return [without_suffix(origin)] if path.startswith("/") and origin.endswith(".git") else [own]
