"""Requests for Tempo, for any other OTLP endpoint, and for another agenttrail collector."""

import json
from collections.abc import Iterator
from dataclasses import asdict, replace

import msgspec

from agenttrail.bookmarks import Bookmark
from agenttrail.event_data import EventData
from agenttrail.events import TEXT_NOT_SENT, TimelineEvent
from agenttrail.ids import digest
from agenttrail.otlp.encoding import encode_bookmarks, encode_logs, encode_placed, encode_terminal
from agenttrail.otlp.span_tree import PlacedSpan, placed, span_of
from agenttrail.pairing import CALL
from agenttrail.terminal import Frame, TerminalRecord
from agenttrail_collector.export.builder import AppendOnlyBuilder, RequestBuilder
from agenttrail_collector.export.ledger import Ledger
from agenttrail_collector.export.ledger_types import SessionProgress
from agenttrail_collector.export.reader import IN_A_TURN, StoredEvent, StoredRecord, StoredRow, StoreReader
from agenttrail_collector.export.timing.abandoned import closings
from agenttrail_collector.export.wire import REPORT, Request, cut, otlp_request
from agenttrail_collector.sessions.summary import StoredSession

_ATTRIBUTE_BYTES = 2000  # Tempo cuts at 2,048, in the middle of a character.
_RESPONSE_SETTLES_S = 10
_SESSION_SPAN_S = 0.001  # The length of a session's own span. A trace takes its extent from all of its spans.
_STALE_REPORT_S = 90


class SpanBuilder(AppendOnlyBuilder):
    def __init__(self, reader: StoreReader, ledger: Ledger, with_text: bool, target_ids: tuple[str, ...]) -> None:
        super().__init__(reader, ledger, with_text, target_ids)
        self._spans: list[PlacedSpan] = []

    def hold_s(self, row: StoredRow) -> float:
        """A response's count grows while it is being logged, and each correction would be one more span."""
        is_recent = row.ts > self.reader.now - _RESPONSE_SETTLES_S
        may_grow = isinstance(row, StoredEvent) and row.event.kind == "usage" and is_recent
        return max(_RESPONSE_SETTLES_S if may_grow else 0, super().hold_s(row))

    def write(self, event: TimelineEvent, rank_in_time: int = 0, corrects: TimelineEvent | None = None) -> None:
        if event.kind == "session_start" or not (span := placed(event)):
            return
        if corrects:
            span = span._replace(name=f"recount {event.model or ''}".strip(), parent_id=span_of(corrects))
        elif event.kind != "usage" and not self._is_new(span):  # It was closed as abandoned, under this id.
            span = span._replace(span_id=bytes.fromhex(digest(span.span_id.hex(), event.id)))
        self._spans.append(span)

    def changed(self, event: TimelineEvent) -> None:
        """The copy that was sent first may have named no turn, or the wrong one, so the turn may still lack a span."""
        if event.kind == "turn_end" and (span := placed(event)) and self._is_new(span):
            self._spans.append(span)

    def _is_new(self, span: PlacedSpan) -> bool:
        return self.ledger.mark_sent(span.session.key, f"span {span.span_id.hex()}")

    def add_session(self, stored: StoredSession, progress: SessionProgress) -> float | None:
        super().add_session(stored, progress)
        reader, session = self.reader, stored.session
        if not (state := reader.state(session.key)):
            return None
        in_a_turn = state in IN_A_TURN
        closed = closings(reader, stored, progress.closed_before_us or 0, in_a_turn)
        progress.closed_before_us = closed.closed_before_us
        events = [self.redacted(event) for event in closed.events]
        if not progress.has_session_span:
            has_parent = session.relation != "subagent" or reader.has_call(
                session.key_of(session.parent_id or ""), session.spawn_call_id
            )
            # A span's parent cannot be changed later, so a subagent that still works waits for the call that began it.
            progress.has_session_span = has_parent or not in_a_turn
            if progress.has_session_span:
                ts = min(max(stored.summary.started_at, reader.expired_before), reader.now) + _SESSION_SPAN_S
                session = session if has_parent else replace(session, spawn_call_id=None)
                events.append(TimelineEvent(session, "session", ts, "session_start", duration_s=_SESSION_SPAN_S))
        spans = (placed(event) for event in events if reader.expired_before <= event.ts <= reader.now + 1)
        self._spans += [span for span in spans if span and self._is_new(span)]
        return closed.due_again

    def _with_tool_input(self, span: PlacedSpan) -> PlacedSpan:
        call = self.reader.call_of(span.event) if self.with_text and span.event.kind == CALL.closes else None
        if not call or (tool_input := call.body or call.detail) == TEXT_NOT_SENT:
            return span
        return span._replace(tool_input=cut(tool_input, _ATTRIBUTE_BYTES))

    def requests(self) -> Iterator[Request]:
        message = encode_placed([self._with_tool_input(span) for span in self._spans])
        for group in message.resource_spans:
            for attributes in (group.resource.attributes, *(span.attributes for span in group.scope_spans[0].spans)):
                for each in attributes:
                    if len(text := each.value.string_value) * 4 > _ATTRIBUTE_BYTES:
                        each.value.string_value = cut(text, _ATTRIBUTE_BYTES)
        yield otlp_request(message)


class _Logs:
    def __init__(self) -> None:
        self.events: list[TimelineEvent] = []
        self.records: list[TerminalRecord] = []
        self.bookmarks: list[Bookmark] = []

    def request(self) -> Request:
        message = encode_logs(self.events)
        message.MergeFrom(encode_terminal(self.records))
        message.MergeFrom(encode_bookmarks(self.bookmarks))
        return otlp_request(message)


class OtlpBuilder(SpanBuilder):
    """Logs as well as spans."""

    def __init__(self, reader: StoreReader, ledger: Ledger, with_text: bool, target_ids: tuple[str, ...]) -> None:
        super().__init__(reader, ledger, with_text, target_ids)
        self._logs = _Logs()

    def write(self, event: TimelineEvent, rank_in_time: int = 0, corrects: TimelineEvent | None = None) -> None:
        super().write(event, rank_in_time, corrects)
        self._logs.events.append(event)

    def add_record(self, row: StoredRecord) -> None:
        if self.with_text and self.admits(row.record.ts):
            self._logs.records.append(row.record)

    def add_bookmark(self, bookmark: Bookmark) -> None:
        if self.admits(bookmark.ts):
            self._logs.bookmarks.append(replace(bookmark, label=self.label(bookmark)))

    def requests(self) -> Iterator[Request]:
        yield self._logs.request()
        yield from super().requests()


class CollectorBuilder(RequestBuilder):
    """For another collector, which merges copies. It gets every change at once, and makes its own spans and states."""

    def __init__(self, reader: StoreReader, ledger: Ledger, with_text: bool, target_ids: tuple[str, ...]) -> None:
        super().__init__(reader, ledger, with_text, target_ids)
        self._logs = _Logs()
        self._reports: list[Request] = []

    def add_event(self, row: StoredEvent) -> None:
        self._logs.events.append(self._with_webhook(self.redacted(row.event)))

    def _with_webhook(self, event: TimelineEvent) -> TimelineEvent:
        """Tell the other collector where we post this session's notices, so that it does not post them there again."""
        webhooks = event.typed_data["webhooks"] or []
        if not (missing := [each for each in self.target_ids if each not in webhooks]):
            return event
        return replace(event, data={**event.data, **EventData(webhooks=[*webhooks, *missing])})

    def add_record(self, row: StoredRecord) -> None:
        record = row.record
        if self.with_text:
            self._logs.records.append(record)
        elif record.kind == "terminal_frame":  # A blank frame still shows that a program with no log is at work.
            blank = Frame.decode(record.text)._replace(scrolled=[], rows=[], cursor=None)
            self._logs.records.append(msgspec.structs.replace(record, text=blank.encode()))

    def add_bookmark(self, bookmark: Bookmark) -> None:
        self._logs.bookmarks.append(replace(bookmark, label=self.label(bookmark)))

    def add_session(self, stored: StoredSession, progress: SessionProgress) -> float | None:
        """A session's own fields can change with no new event, so an old one is sent again to carry them."""
        if progress.session_digest != (current := digest(stored.session)):
            progress.session_digest = current
            for row in self.reader.events("session = ? ORDER BY route = 'record' LIMIT 1", stored.number):
                self.add_event(row)
        return None

    def add_heartbeats(self, forwarded_at: dict[str, float]) -> None:
        """Add the heartbeats and shippers' reports that are newer than those in `forwarded_at`, and note them there."""
        before = dict(forwarded_at)
        forwarded_at.clear()
        for record in self.reader.heartbeats():
            forwarded_at[record.recording] = record.ts
            if before.get(record.recording) != record.ts:
                self._logs.records.append(record)
        for at, report in self.reader.reports:
            forwarded_at[name := f"shipper {report.host}"] = at
            if before.get(name) != at and at > self.reader.now - _STALE_REPORT_S:
                self._reports.append(Request(REPORT, 1, json.dumps(asdict(report)).encode()))

    def requests(self) -> Iterator[Request]:
        yield self._logs.request()
        yield from self._reports
