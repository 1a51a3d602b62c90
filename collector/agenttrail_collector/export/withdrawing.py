"""Say what the exporters have sent of some sessions, and take back the requests that still wait."""

from collections.abc import Callable, Collection, Iterator
from contextlib import closing
from pathlib import Path

import msgspec
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from agenttrail.database import rebuild
from agenttrail.events import Session
from agenttrail.otlp.attributes import RECORDING_ATTRIBUTE, SESSION_ATTRIBUTES
from agenttrail_collector.export.exporter import FOLDER
from agenttrail_collector.export.ledger import Ledger
from agenttrail_collector.export.wire import Request, halves


def _ledgers(home: Path) -> Iterator[tuple[Path, Ledger]]:
    """Yield all, also those of exporters that are off now."""
    for path in sorted((home / FOLDER).glob("*.db")):
        with closing(Ledger(path)) as ledger:
            yield path, ledger


def exported_to(home: Path, keys: Collection[str]) -> list[str]:
    """Return the names of the exporters that have sent any of these sessions, or may have."""
    names = []
    for path, ledger in _ledgers(home):
        with ledger.changing():
            if ledger.facts().has_accepted and any(map(ledger.has_sent_any, keys)):
                names.append(path.stem.rpartition("-")[0])
    return list(dict.fromkeys(names))


def _attribute(name: str, value: str) -> bytes:
    return KeyValue(key=name, value=AnyValue(string_value=value)).SerializeToString()


def _without(request: Request, is_marked: Callable[[bytes], bool]) -> Iterator[Request]:
    if not is_marked(request.body):
        yield request
    elif request.records > 1:
        for half in halves(request):
            yield from _without(half, is_marked)


def withdraw(home: Path, sessions: Collection[Session], recordings: Collection[str]) -> None:
    marks = [b'"session_key":' + msgspec.json.encode(session.key) for session in sessions]
    marks += [_attribute(SESSION_ATTRIBUTES["id"], session.id) for session in sessions]
    marks += [_attribute(RECORDING_ATTRIBUTE, recording) for recording in recordings]

    def is_marked(body: bytes) -> bool:
        return any(mark in body for mark in marks)

    for path, ledger in _ledgers(home):
        with ledger.changing():
            for queued in ledger.all_queued():
                if is_marked(queued.request.body):
                    ledger.dequeue(queued, list(_without(queued.request, is_marked)))
        rebuild(path)
