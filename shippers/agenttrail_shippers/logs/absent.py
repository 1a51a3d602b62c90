"""Keep a harness that is not installed from costing anything: its code is not imported, nor its folders polled."""

import os
import re
import sys
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agenttrail_shippers.descriptor import Harness
from agenttrail_shippers.source import Machine, Reader, Source
from agenttrail_shippers.values import Record

# Many people set these for all their programs, so they are no sign of any one harness.
XDG_DEFAULTS = {
    "XDG_CONFIG_HOME": "~/.config/",
    "XDG_DATA_HOME": "~/.local/share/",
    "XDG_STATE_HOME": "~/.local/state/",
}
_COARSEST_TIMESTAMP_S = 2


def usual_places(harness: Harness, machine: Machine) -> list[Path] | None:
    """Return the places of which one must exist for the harness to have logs, or None if only its source can tell."""
    declared = [place for place in harness.places if sys.platform == "darwin" or not place.startswith("~/Library/")]
    places = [Path(machine.expand(place)) for place in declared]
    for variable in filter(machine.environ.get, harness.variables):
        default = XDG_DEFAULTS.get(variable)
        below = [place.removeprefix(default) for place in declared if default and place.startswith(default)]
        if not below:
            return None
        places += [machine.folder(variable, machine.home) / each for each in below]
    return places or None


class AbsentSource(Source):
    """Stands in for a harness's source until one of its places exists."""

    version = 0
    pattern = re.compile(r"(?!)")
    depth = 0

    def __init__(self, harness: Harness, machine: Machine, places: list[Path], load: Callable[[], Source]) -> None:
        super().__init__(machine)
        self.name, self.written_by_an_agent = harness.name, bool(harness.command)
        self._places, self._load = places, load

    def installed(self) -> Source:
        return self._load() if any(os.access(place, os.F_OK) for place in self._places) else self

    def roots(self, projects: Collection[str]) -> list[Path]:
        return self._places

    def logs_of(self, pid: int, started_at: float, open_files: Sequence[str]) -> list[str]:
        return []

    def open(self, path: str, saved: Record | None) -> Reader:
        raise FileNotFoundError(path)


class _Listing(NamedTuple):
    """It changes when a folder gains or loses an entry, or is replaced."""

    device: int
    inode: int
    changed_at: float


def _listing(folder: str) -> _Listing | None:
    with suppress(OSError):
        status = os.stat(folder)
        return _Listing(status.st_dev, status.st_ino, status.st_ctime)
    return None


class MissingPaths:
    """Notices when one of many paths comes to exist, by looking only at the few folders that would then change."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self.paths = frozenset(paths)
        self._folders = set(map(self._nearest_entry, self.paths))
        self._listings: dict[str, _Listing | None] | None = None  # None until they can be trusted to show a change.

    def has_one_appeared(self) -> bool:
        listings, now = {folder: _listing(folder) for folder in self._folders}, time.time()
        if listings == self._listings:
            return False
        self._listings = None
        if any(os.access(path, os.F_OK) for path in self.paths):
            return True
        # A second change within one tick of the file system's clock would leave a folder's time as it is.
        if all(abs(now - each.changed_at) >= _COARSEST_TIMESTAMP_S for each in listings.values() if each):
            self._listings, self._folders = listings, set(map(self._nearest_entry, self.paths))
        return False

    @staticmethod
    def _nearest_entry(path: str) -> str:
        """Return the path or its nearest ancestor that is there. It may be a link whose target is still to come."""
        while not os.path.lexists(path) and path != (parent := os.path.dirname(path)):
            path = parent
        return path
