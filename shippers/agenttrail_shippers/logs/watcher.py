"""File events, as hints of where to look. Nothing depends on them: the sweep finds whatever they miss."""

import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from watchdog.events import (
    DirCreatedEvent,
    FileCreatedEvent,
    FileModifiedEvent,
    FileMovedEvent,
    FileSystemEvent,
    FileSystemEventHandler,
)
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

_EVENTS: list[type[FileSystemEvent]] = [DirCreatedEvent, FileCreatedEvent, FileModifiedEvent, FileMovedEvent]


class _Folder(NamedTuple):
    path: str
    inode: int  # The watch on a folder that was made anew is dead.


class Watcher(FileSystemEventHandler):
    def __init__(self) -> None:
        self._observer = Observer()
        self._observer.start()
        self._watches: dict[_Folder, ObservedWatch | str] = {}  # A string says why there is no watch.
        self._hints: set[str] = set()
        self._hinted = threading.Condition()

    def on_any_event(self, event: FileSystemEvent) -> None:
        with self._hinted:
            self._hints.add(os.fsdecode(event.dest_path or event.src_path))
            self._hinted.notify()

    def wait(self, timeout: float) -> set[str]:
        """Return the paths that changed since the last call, waiting up to `timeout` for the first."""
        with self._hinted:
            self._hinted.wait_for(lambda: self._hints, timeout)
            hints, self._hints = self._hints, set()
        return hints

    def watch(self, roots: Iterable[str]) -> list[str]:
        """Watch exactly these folders, and return a message for each that cannot be watched."""
        wanted = set()
        for root in roots:
            with suppress(OSError):
                wanted.add(_Folder(root, os.stat(root).st_ino))
        for folder in self._watches.keys() - wanted:
            if not isinstance(watch := self._watches.pop(folder), str):
                self._observer.unschedule(watch)
        for folder in wanted - self._watches.keys():
            try:
                self._watches[folder] = self._observer.schedule(self, folder.path, recursive=True, event_filter=_EVENTS)
            except OSError as error:
                self._watches[folder] = (
                    f"Cannot watch {folder.path}: {error.strerror}. It is polled instead, so a new session can show "
                    "a few seconds late. On Linux, raise fs.inotify.max_user_watches and max_user_instances."
                )
        return sorted(watch for watch in self._watches.values() if isinstance(watch, str))

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()
