"""File events, as hints of where to look. Nothing depends on them: the sweep finds whatever they miss."""

import os
import threading
from collections.abc import Iterable
from contextlib import suppress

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


class Watcher(FileSystemEventHandler):
    def __init__(self) -> None:
        self._observer = Observer()
        self._observer.start()
        self._watches: dict[tuple[str, int], ObservedWatch | str] = {}  # A string says why there is no watch.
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
                wanted.add((root, os.stat(root).st_ino))  # The watch on a folder that was made anew is dead.
        for key in self._watches.keys() - wanted:
            if not isinstance(watch := self._watches.pop(key), str):
                self._observer.unschedule(watch)
        for key in wanted - self._watches.keys():
            try:
                self._watches[key] = self._observer.schedule(self, key[0], recursive=True, event_filter=_EVENTS)
            except OSError as error:
                self._watches[key] = (
                    f"Cannot watch {key[0]}: {error.strerror}. It is polled instead, so a new session can show "
                    "a few seconds late. On Linux, raise fs.inotify.max_user_watches and max_user_instances."
                )
        return sorted(watch for watch in self._watches.values() if isinstance(watch, str))

    def close(self) -> None:
        self._observer.stop()
        self._observer.join()
