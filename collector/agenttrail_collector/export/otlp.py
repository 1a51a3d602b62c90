"""Requests for Tempo, for any other OTLP endpoint, and for another agenttrail collector."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import ClassVar

from agenttrail.bookmarks import Bookmark
from agenttrail.events import TimelineEvent
from agenttrail.ids import digest
from agenttrail.otlp.encoding import encode_bookmarks, encode_logs, encode_placed, encode_terminal
from agenttrail.otlp.span_tree import PlacedSpan, placed, span_of
from agenttrail.terminal import Frame, TerminalRecord
from agenttrail_collector.export.abandoned import closings
from agenttrail_collector.export.builder import Batch, Memory, OnceBatch
from agenttrail_collector.export.ledger import Ledger, Parcel
from agenttrail_collector.export.reader import Feed, Stored, StoredEvent, StoredRecord, View
from agenttrail_collector.export.wire import LOGS, REPORT, TRACES, cut, otlp_parcel
from agenttrail_collector.sessions.summary import StoredSession

_ATTRIBUTE_BYTES = 2000  # Tempo cuts at 2,048, in the middle of a character.
_RESPONSE_SETTLES_S = 10
_ANCHOR_S = 0.001
_IN_A_TURN = ("working", "waiting", "looping", "stalled")
_STALE_REPORT_S = 90


class TraceBatch(OnceBatch):
    feeds: ClassVar[Sequence[Feed]] = ("events",)
    path, gather_s, visit_delay_s = TRACES, 1.0, 2

    def __init__(self, view: View, ledger: Ledger, with_text: bool) -> None:
        super().__init__(view, ledger, with_text)
        self._spans: list[PlacedSpan] = []

    def wait_s(self, stored: Stored) -> float:
        """A response's count grows while it is logged, and each difference would be one more bar."""
        is_recent = stored[1].ts > self.view.now - _RESPONSE_SETTLES_S
        growing = isinstance(stored, StoredEvent) and stored.event.kind == "usage" and is_recent
        return max(_RESPONSE_SETTLES_S * growing, super().wait_s(stored))

    def write(self, event: TimelineEvent, rank_in_time: int = 0, corrects: TimelineEvent | None = None) -> None:
        if event.kind == "session_start" or not (span := placed(event)):
            return
        if corrects:
            span = span._replace(name=f"recount {event.model or ''}".strip(), parent_id=span_of(corrects))
        elif event.kind != "usage" and not self._is_new(span):  # Its id went to a span that was closed for it.
            span = span._replace(span_id=bytes.fromhex(digest(span.span_id.hex(), event.id)))
        self._spans.append(span)

    def changed(self, event: TimelineEvent) -> None:
        """The copy that went first may have named no turn, or another than the one that the log's events are in."""
        if event.kind == "turn_end" and (span := placed(event)) and self._is_new(span):
            self._spans.append(span)

    def _is_new(self, span: PlacedSpan) -> bool:
        return self.ledger.first_time(span.session.key, f"span {span.span_id.hex()}")

    def visit(self, known: StoredSession, memory: Memory) -> float | None:
        super().visit(known, memory)
        view, session = self.view, known.session
        rows = view.queries.sessions(only=[known.number])
        if not rows:
            return None
        in_a_turn = rows[0]["state"] in _IN_A_TURN
        found = closings(view, known, memory.get("settled", 0), in_a_turn)
        memory["settled"] = found.settled
        events = [self.shown(event) for event in found.events]
        if not memory.get("anchored"):
            spawned = session.relation != "subagent" or view.has_call(
                session.key_of(session.parent_id or ""), session.spawn_call_id
            )
            memory["anchored"] = spawned or not in_a_turn  # Its parent cannot be changed later.
            ts = min(max(known.summary.started_at, view.floor), view.now) + _ANCHOR_S
            about = session if spawned else replace(session, spawn_call_id=None)
            events += [TimelineEvent(about, "session", ts, "session_start", duration_s=_ANCHOR_S)] * memory["anchored"]
        spans = (placed(event) for event in events if view.floor <= event.ts <= view.now + 1)
        self._spans += [span for span in spans if span and self._is_new(span)]
        return found.again

    def parcels(self) -> Iterator[Parcel]:
        request = encode_placed(self._spans)
        for group in request.resource_spans:
            for attributes in (group.resource.attributes, *(span.attributes for span in group.scope_spans[0].spans)):
                for each in attributes:
                    if len(text := each.value.string_value) * 4 > _ATTRIBUTE_BYTES:
                        each.value.string_value = cut(text, _ATTRIBUTE_BYTES)
        yield otlp_parcel(request)


class _Logs:
    def __init__(self) -> None:
        self.events: list[TimelineEvent] = []
        self.records: list[TerminalRecord] = []
        self.bookmarks: list[Bookmark] = []

    def parcel(self) -> Parcel:
        request = encode_logs(self.events)
        request.MergeFrom(encode_terminal(self.records))
        request.MergeFrom(encode_bookmarks(self.bookmarks))
        return otlp_parcel(request)


class OtlpBatch(TraceBatch):
    """Logs as well as spans."""

    feeds = ("bookmarks", "events", "lines")
    path, gather_s = LOGS, Batch.gather_s

    def __init__(self, view: View, ledger: Ledger, with_text: bool) -> None:
        super().__init__(view, ledger, with_text)
        self._logs = _Logs()

    def write(self, event: TimelineEvent, rank_in_time: int = 0, corrects: TimelineEvent | None = None) -> None:
        super().write(event, rank_in_time, corrects)
        self._logs.events.append(event)

    def add_record(self, stored: StoredRecord) -> None:
        if self.with_text and self.admits(stored.record.ts):
            self._logs.records.append(stored.record)

    def add_bookmark(self, bookmark: Bookmark) -> None:
        if self.admits(bookmark.ts):
            self._logs.bookmarks.append(replace(bookmark, label=self.label(bookmark)))

    def parcels(self) -> Iterator[Parcel]:
        yield self._logs.parcel()
        yield from super().parcels()


class MirrorBatch(Batch):
    """For another collector, which merges: it gets every change, at once, and makes its own spans and states."""

    feeds, path = ("bookmarks", "events", "lines", "frames"), LOGS

    def __init__(self, view: View, ledger: Ledger, with_text: bool) -> None:
        super().__init__(view, ledger, with_text)
        self._logs = _Logs()
        self._reports: list[Parcel] = []

    def add_event(self, stored: StoredEvent) -> None:
        self._logs.events.append(self.shown(stored.event))

    def add_record(self, stored: StoredRecord) -> None:
        record = stored.record
        if self.with_text:
            self._logs.records.append(record)
        elif record.kind == "terminal_frame":  # A program with no log is at work for as long as its screen changes.
            blank = Frame.decode(record.text)._replace(scrolled=[], rows=[], cursor=None)
            self._logs.records.append(record._replace(text=blank.encode()))

    def add_bookmark(self, bookmark: Bookmark) -> None:
        self._logs.bookmarks.append(replace(bookmark, label=self.label(bookmark)))

    def visit(self, known: StoredSession, memory: Memory) -> float | None:
        """What is known of a session can change with no event of its own, so one is sent again to carry it."""
        if memory.get("about") != (about := digest(known.session)):
            memory["about"] = about
            for stored in self.view.events("session = ? ORDER BY route = 'record' LIMIT 1", known.number):
                self.add_event(stored)
        return None

    def add_signs_of_life(self, passed_on: dict[str, float]) -> None:
        """Add the heartbeats and shippers' reports that are newer than those in `passed_on`, and note them there."""
        before = dict(passed_on)
        passed_on.clear()
        for record in self.view.heartbeats():
            passed_on[record.recording] = record.ts
            if before.get(record.recording) != record.ts:
                self._logs.records.append(record)
        for at, report in self.view.reports():
            passed_on[name := f"shipper {report.host}"] = at
            if before.get(name) != at and at > self.view.now - _STALE_REPORT_S:
                self._reports.append(Parcel(REPORT, 1, json.dumps(asdict(report)).encode()))

    def parcels(self) -> Iterator[Parcel]:
        yield self._logs.parcel()
        yield from self._reports
