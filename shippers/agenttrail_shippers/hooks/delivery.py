"""Turn spooled hooks into events. A payload is deleted once the collector has them."""

import json
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from agenttrail.cleaning import clean
from agenttrail.errors import AgenttrailError, retry_after
from agenttrail.events import TimelineEvent
from agenttrail.sending.backoff import Backoff
from agenttrail.sending.remote import folder_sends_hooks_away, url_variable
from agenttrail.sending.sink import Sink
from agenttrail_shippers.hooks import spool
from agenttrail_shippers.hooks.readers import reader_for
from agenttrail_shippers.parser import masked
from agenttrail_shippers.source import Machine
from agenttrail_shippers.values import Record, json_object

if TYPE_CHECKING:  # It imports psutil, which a `sync` with no hooks waiting is spared.
    from agenttrail_shippers.hooks.terminals import Tenancies

POLL_S = 0.1
_QUIET_POLL_S = 0.6
_QUIET_AFTER_S = 600
PROBLEM = "problem"
_STATE_FILE = "memory.json"
_RETRY_S = 1
_BATCH_BYTES = 4 * 2**20
_BATCH_FILES = 500
_UNREADABLE = "a hook's payload could not be read"


def _events(content: bytes, machine: Machine, state: Record, tenancies: "Tenancies") -> list[TimelineEvent]:
    header, _, raw = content.partition(b"\n")
    first, now_ns, source, agent, ticket = header.decode(errors="replace").split("\0")
    payload = json.loads(raw.decode("utf-8-sig", "replace"))
    machine = replace(machine, agent=agent or None, ticket=ticket or None)
    read = reader_for(source, payload)
    events = list(read(payload, int(now_ns) // 1000 / 1e6, machine, state))
    for event in events:
        clean(event)
    for event in tenancies.follow(events, spool.origin_of(first)):
        clean(event)
        events.append(event)
    return events


def _is_newer(content: bytes) -> bool:
    version = content[:10].partition(b"\0")[0].partition(b"\t")[0]
    return version.isdigit() and int(version) > spool.FORMAT


def _deliver_batch(folder: Path, sink: Sink, machine: Machine, names: Iterator[str]) -> bool:
    from agenttrail_shippers.hooks.terminals import Tenancies

    state: Record = {}
    with suppress(FileNotFoundError):
        state = json_object((folder / _STATE_FILE).read_bytes())
    events, taken, dropped, size = [], [], Counter[str](), 0
    tenancies = Tenancies(folder, state)
    for name in names:
        try:
            content = (folder / name).read_bytes()
        except FileNotFoundError:  # It was dropped because the spool was full.
            continue
        if _is_newer(content):  # It is left for the release that wrote it.
            continue
        try:
            events += _events(content, machine, state, tenancies)
        except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
            dropped[_UNREADABLE] += 1
        taken.append(name)
        size += len(content)
        if size >= _BATCH_BYTES or len(taken) >= _BATCH_FILES:
            break
    if not taken:
        return False
    machine.locator().locate(events)
    tenancies.save()
    dropped.update(sink.send(events))
    spool.write_private(str(folder / f"{_STATE_FILE}.new"), json.dumps(masked(state)).encode())
    os.replace(folder / f"{_STATE_FILE}.new", folder / _STATE_FILE)
    for name in taken:
        (folder / name).unlink(missing_ok=True)
    for reason in dropped.elements():
        spool.count_drop(str(folder), reason)
    return True


def deliver(folder: Path, sink: Sink, machine: Machine) -> bool:
    """Deliver all that waits, and return whether there was any. The caller holds the folder's lock.

    Raises:
        AgenttrailError, OSError: What was not delivered still waits.
    """
    waiting = spool.waiting(str(folder))
    names, delivered = iter(waiting), False
    while waiting and _deliver_batch(folder, sink, machine, names):
        delivered = True
    return delivered


def dropped(folder: Path) -> Counter[str]:
    """Return what this spool lost, by reason, that no local collector has counted yet."""
    lost = Counter({spool.UNWRITTEN: spool.unwritten(str(folder))})
    with suppress(OSError):
        lost.update((folder / spool.DROPPED).read_text(errors="replace").splitlines())
    return +lost


def _has_drops(folder: str) -> bool:
    return os.access(f"{folder}/{spool.DROPPED}", os.F_OK) or spool.unwritten(folder) > 0


def troubles(home: Path) -> Iterator[str]:
    """Say what waits in the spools, why, and what they lost."""
    for folder in (top := home / spool.FOLDER, *sorted(top.glob("to-*"))):
        if names := spool.waiting(str(folder)):
            yield f"Hooks: {len(names):,} waiting in {folder} ({sum(map(spool.size_of, names)) / 1e6:.1f} MB, raw)"
            with suppress(OSError):
                yield f"  Held up: {(folder / PROBLEM).read_text(errors='replace')}"
        for reason, count in dropped(folder).items():
            yield f"Hooks: {count:,} lost in {folder}: {reason}"


@contextmanager
def _locked(folder: Path) -> Iterator[bool]:
    lock = spool.take_lock(str(folder))
    try:
        yield lock is not None
    finally:
        if lock is not None:
            os.close(lock)


class HookShipper:
    """Delivers the spools that are meant for one collector, for a command that is running anyway."""

    def __init__(
        self,
        home: Path,
        sink: Sink,
        machine: Callable[[], Machine],
        count_drops: Callable[[Counter[str]], None] | None = None,
    ) -> None:
        """With `count_drops`, the sink is this data folder's own store."""
        self._home, self._sink, self._machine, self._count_drops = home, sink, machine, count_drops
        urls = {None} if count_drops else {None, url_variable()}
        self._folders = [Path(spool.folder_for(str(home), url)) for url in urls]
        self._quiet_at = 0.0

    def step(self) -> None:
        for folder in self._folders:
            if not (spool.waiting(str(folder)) or (self._count_drops and _has_drops(str(folder)))):
                continue
            if self._count_drops and folder_sends_hooks_away(self._home):
                continue
            self._quiet_at = time.monotonic() + _QUIET_AFTER_S
            with _locked(folder) as has_lock:
                if has_lock:
                    deliver(folder, self._sink, self._machine())
                if has_lock and self._count_drops and (lost := dropped(folder)):
                    self._count_drops(lost)
                    (folder / spool.DROPPED).unlink(missing_ok=True)
                    spool.add_unwritten(str(folder), -lost[spool.UNWRITTEN])

    def run(self, stop: threading.Event) -> None:
        backoff = Backoff(_RETRY_S, _RETRY_S)
        while not stop.wait(POLL_S if time.monotonic() < self._quiet_at else _QUIET_POLL_S):
            try:
                self.step()
            except (AgenttrailError, OSError) as error:  # The log shipper reports an outage, and the spool waits.
                stop.wait(backoff.failed(retry_after(error)))
