"""Give events the repository, branch and checkout of their session's folder. It must run on the agent's host.

A folder that has been deleted is looked up in the records of the repositories that are known or nearby.
"""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from agenttrail.cleaning import clean_data, clean_session
from agenttrail.event_data import EventData
from agenttrail.events import Session, TimelineEvent
from agenttrail.repositories.branches import Branches
from agenttrail.repositories.checkouts import (
    Checkout,
    checkout_around,
    checkout_at,
    repository_names,
    upwards,
    worktrees,
)
from agenttrail.repositories.git_files import Setting, entries, settings

_SEARCH_EVERY_S = 60
_LEVELS_SEARCHED = 2
_GUARDED = ("/Desktop", "/Documents", "/Downloads")  # macOS asks the user before it lets a program look inside.
_HOLDS_WORKTREES = ("worktrees", ".worktrees")


class Locator:
    def __init__(self, host: str, home: Path, environ: Mapping[str, str], folders: Iterable[str] = ()) -> None:
        """`folders` are those of earlier sessions."""
        self._host, self._home = host, os.path.realpath(home)
        config_home = environ.get("XDG_CONFIG_HOME") or f"{home}/.config"
        named = environ.get("GIT_CONFIG_GLOBAL")
        self._config_paths = [named] if named else [f"{config_home}/git/config", f"{home}/.gitconfig"]
        self._earlier_folders = [*folders]
        self._common_folders: set[str] = set()
        self._searched_at: dict[str, float] = {}
        self._forget_files()

    def _forget_files(self) -> None:
        """What is read serves one batch of events, so the next one sees any change."""
        self._around: Callable[[str], Checkout | None] = cache(self._checkout_around)
        self._branches: Callable[[str], Branches] = cache(Branches)
        self._worktrees = cache(lambda common_folder: [*worktrees(common_folder)])
        self._names = cache(lambda common_folder: repository_names(common_folder, self._host, self._user_config))

    @cached_property
    def _user_config(self) -> list[Setting]:
        found = (each for path in self._config_paths for each in settings(os.path.realpath(path)))
        return [each for each in found if each.section == "url"]

    def _checkout_around(self, folder: str) -> Checkout | None:
        if found := checkout_around(os.path.normpath(folder)):
            self._common_folders.add(found.common_folder)
        return found

    def _search_near(self, missing: str) -> None:
        while self._earlier_folders:
            if _is_usable(folder := self._earlier_folders.pop()):
                self._around(folder)
        for folder in [*filter(os.path.isdir, upwards(missing))][:_LEVELS_SEARCHED]:
            if time.monotonic() >= self._searched_at.get(folder, -_SEARCH_EVERY_S) + _SEARCH_EVERY_S:
                self._searched_at[folder] = time.monotonic()
                found = (checkout_at(path) for path in entries(folder) if not path.endswith(_GUARDED))
                self._common_folders.update(each.common_folder for each in found if each)

    def _of_deleted(self, folder: str) -> Checkout | None:
        """Without a record, a checkout that held the folder gives the repository. Its HEAD may be another's."""
        around, above = self._around(folder), [*upwards(os.path.realpath(folder))]
        self._search_near(folder)
        recorded = [each for common in self._common_folders for each in self._worktrees(common) if each.root in above]
        found = max(recorded, default=None)  # The innermost sorts last.
        if found and not (around and len(os.path.realpath(around.root)) > len(found.root)):
            return found._replace(git_folder="") if os.path.isdir(found.root) else found
        if not around or os.path.realpath(around.root) == self._home:  # A repository of dotfiles has no claim to it.
            return None
        below = (each for each in upwards(folder) if len(each) > len(around.root))
        roots = (each for each in below if os.path.basename(os.path.dirname(each)) in _HOLDS_WORKTREES)
        return Checkout(next(roots, around.root), "", around.common_folder)

    def _located(self, session: Session, ts: float) -> Session:
        folder = session.project or ""
        if not _is_usable(folder):
            return session
        if not (found := self._around(folder) if os.path.isdir(folder) else self._of_deleted(folder)):
            return session
        names = self._names(found.common_folder)
        if session.repository and session.repository not in names:  # The folder has held another repository.
            return clean_session(replace(session, checkout=found.root))
        branch = self._branches(found.git_folder).at(ts, session.branch) if found.git_folder else session.branch
        return clean_session(replace(session, repository=names[0], branch=branch, checkout=found.root))

    def place_of(self, real_path: str) -> tuple[str, str] | None:
        """Return the root of the checkout that a file is in or was in, and its repository."""
        folder = os.path.dirname(real_path)
        found = self._around(folder) if os.path.isdir(folder) else self._of_deleted(folder)
        return found and (os.path.realpath(found.root), self._names(found.common_folder)[0])

    def _place_file(self, diff: TimelineEvent) -> None:
        """A file may be behind a link, or in another checkout than its session's."""
        data, session = diff.typed_data, diff.session
        path, former = (os.path.join(session.project or "", data[key] or "") for key in ("path", "renamed_from"))
        if not (data["path"] and _is_usable(path) and _is_usable(former)):
            return
        if not (place := self.place_of(real_path := os.path.realpath(path))):
            return
        root, repository = place
        is_own = session.checkout and os.path.realpath(session.checkout) == root
        found = EventData(checkout=root, repository=session.repository if is_own else repository)
        found["real_path"] = None if real_path == data["path"] else real_path
        found["renamed_from"] = data["renamed_from"] and os.path.realpath(former)
        diff.data = {**diff.data, **found}
        clean_data(diff)

    def locate(self, events: Sequence[TimelineEvent]) -> None:
        """Change the events in place. Those that share a description get the branch of the last among them."""
        if not events:
            return
        self._forget_files()
        groups: dict[int, list[TimelineEvent]] = {}
        for event in events:
            groups.setdefault(id(event.session), []).append(event)
        # Folders that are still there come first, since their repositories may have a record of the others.
        for group in sorted(groups.values(), key=lambda group: not os.path.isdir(group[0].session.project or "")):
            session = self._located(group[0].session, max([event.ts for event in group]))
            for event in group:
                event.session = session
                if event.kind == "diff":
                    self._place_file(event)


def _is_usable(folder: str) -> bool:
    return folder.startswith("/") and "\0" not in folder
