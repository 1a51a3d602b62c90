"""OTLP requests as clean events, terminal records and bookmarks."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, repeat
from typing import Any, get_args

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from agenttrail import events
from agenttrail.bookmarks import Bookmark, clean_label
from agenttrail.cleaning import clean, clean_session, has_controls, name, printable, safe_text, safe_texts
from agenttrail.events import Session, TimelineEvent, Tokens
from agenttrail.otlp.attributes import (
    BOOKMARK_ATTRIBUTES,
    CACHE_WRITE_ALIAS,
    DATA_ATTRIBUTE,
    EVENT_ATTRIBUTES,
    RECORDING_ATTRIBUTE,
    REPOSITORY_URL,
    SESSION_ATTRIBUTES,
    TOKEN_ATTRIBUTES,
)
from agenttrail.otlp.native import NativeRecord, NativeRequest, Translator, plain_values, seconds_of
from agenttrail.repositories.names import name_of_url
from agenttrail.terminal import LINE_RUN, MAX_LINE, TerminalKind, TerminalRecord, checked_frame
from agenttrail.times import EARLIEST, LATEST

FOREIGN = "not an agenttrail event (it has no agenttrail.kind)"
_NO_TIME = "the time is missing, or outside the years 2000 to 2099"
_TOO_LONG = "a terminal line is too long"

_LONGEST_LINE = 16 * MAX_LINE  # Each character of a line can have marks on it.
MOST_LINES_IN_RUNS = 25_000  # In one request, since a line that takes one byte there takes a hundred here.
_TERMINAL_KINDS = get_args(TerminalKind)
_CHOICES = {
    "kind": get_args(events.Kind),
    "status": get_args(events.Status),
    "route": get_args(events.Route),
    "relation": get_args(events.Relation),
}


@dataclass
class Decoded:
    """Clean events, and how many records were refused for each reason."""

    events: list[TimelineEvent] = field(default_factory=list)
    terminal: list[TerminalRecord] = field(default_factory=list)
    bookmarks: list[Bookmark] = field(default_factory=list)
    refused: dict[str, int] = field(default_factory=dict)
    native: list[NativeRecord] = field(default_factory=list)  # Still to be translated.
    cut: int = 0  # How many events had a body so long that it was cut.
    lines_in_runs: int = 0

    def _refuse(self, reason: str) -> None:
        self.refused[reason] = self.refused.get(reason, 0) + 1

    def add(self, values: Mapping[str, Any], time_unix_nano: int, body: str | None) -> None:
        ts = seconds_of(time_unix_nano)
        try:
            if not EARLIEST <= ts < LATEST:
                raise ValueError(_NO_TIME)
            if values["agenttrail.kind"] in _TERMINAL_KINDS:
                self.terminal.append(_terminal_record(values, ts, body or ""))
            elif values["agenttrail.kind"] == LINE_RUN:
                self._add_run(values, ts, body or "")
            elif values["agenttrail.kind"] == "bookmark":
                self.bookmarks.append(_bookmark(values, ts, body or ""))
            else:
                self.events.append(event := _event(values, ts, body))
                self.cut += clean(event)
        except ValueError as error:
            self._refuse(str(error))

    def _add_run(self, values: Mapping[str, Any], ts: float, body: str) -> None:
        size = body.count("\n") + 1
        recording, first = _place(values, size)
        if self.lines_in_runs + size > MOST_LINES_IN_RUNS:
            raise ValueError(f"a request's {LINE_RUN} can hold {MOST_LINES_IN_RUNS:,} lines at most")
        lines = body.split("\n")
        if len(body) > _LONGEST_LINE and max(map(len, lines)) > _LONGEST_LINE:
            raise ValueError(_TOO_LONG)
        texts = safe_texts([*map(printable, lines)] if has_controls("".join(lines)) else lines)
        kind: TerminalKind = "terminal_line"
        self.terminal += map(TerminalRecord, repeat(recording), count(first), repeat(ts), repeat(kind), texts)
        self.lines_in_runs += size

    def translate(self, translators: Sequence[Translator]) -> None:
        """Give each native record to the first translator that knows it."""
        request, self.native = NativeRequest(self.native), []
        for record in request.records:
            try:
                answers = (translator(record, request) for translator in translators)
                found = next((list(answer) for answer in answers if answer is not None), None)
                if found is None:
                    self._refuse(FOREIGN)
                elif all(EARLIEST <= event.ts < LATEST for event in found):
                    for event in found:
                        event.session = _placed(event.session, record.values)
                    self.cut += sum(map(clean, found))
                    self.events += found
                else:
                    self._refuse(_NO_TIME)
            except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError):
                self._refuse("telemetry of an unexpected shape")


def _checked(values: Mapping[str, Any], key: str, expected: type | tuple[type, ...], field_name: str = "") -> Any:
    value = values.get(key)
    if value is not None and not isinstance(value, expected):
        raise ValueError(f"{key} has the wrong type")
    if value is not None and field_name in _CHOICES and value not in _CHOICES[field_name]:
        raise ValueError(f"{key} is not one of {', '.join(_CHOICES[field_name])}")
    return value


def _place(values: Mapping[str, Any], records: int = 1) -> tuple[str, int]:
    """Return the recording and the number of a terminal record, or of the first of several."""
    recording, seq = values.get(RECORDING_ATTRIBUTE), values.get("agenttrail.seq")
    if not (recording and isinstance(recording, str) and isinstance(seq, int) and 0 <= seq <= 2**53 - records):
        raise ValueError(f"a terminal record needs {RECORDING_ATTRIBUTE} and agenttrail.seq")
    return name(recording), seq


def _terminal_record(values: Mapping[str, Any], ts: float, body: str) -> TerminalRecord:
    kind, (recording, seq) = values["agenttrail.kind"], _place(values)
    if kind != "terminal_frame" and len(body) > _LONGEST_LINE:
        raise ValueError(_TOO_LONG)
    text = (
        checked_frame(body) if kind == "terminal_frame" else safe_text(body if body.isprintable() else printable(body))
    )
    return TerminalRecord(recording, seq, ts, kind, text)


def _session(values: Mapping[str, Any]) -> Session:
    for key in ("agenttrail.id", "service.name", "gen_ai.conversation.id"):
        if not values.get(key):
            raise ValueError(f"{key} is missing")
    fields = {field_name: _checked(values, key, str, field_name) for field_name, key in SESSION_ATTRIBUTES.items()}
    return _placed(Session(**{field_name: value for field_name, value in fields.items() if value}), values)


def _placed(session: Session, values: Mapping[str, Any]) -> Session:
    """Any sender may name the repository and the branch by OpenTelemetry's conventions."""
    if not session.repository and (repository := name_of_url(values.get(REPOSITORY_URL))):
        session = replace(session, repository=repository)
    if not session.branch and isinstance(branch := values.get(SESSION_ATTRIBUTES["branch"]), str):
        session = replace(session, branch=branch or None)
    return session


def _bookmark(values: Mapping[str, Any], ts: float, label: str) -> Bookmark:
    session, names = clean_session(_session(values)), BOOKMARK_ATTRIBUTES
    changed_at = _checked(values, names["changed_at"], (int, float)) or ts
    if not EARLIEST <= changed_at < LATEST:
        raise ValueError(f"{names['changed_at']} is outside the years 2000 to 2099")
    bookmark_id, event_id = (name(_checked(values, names[each], str) or "") for each in ("id", "event_id"))
    return Bookmark(
        session, bookmark_id, ts, clean_label(label), changed_at, event_id or None, bool(values.get(names["deleted"]))
    )


def _event(values: Mapping[str, Any], ts: float, body: str | None) -> TimelineEvent:
    session = _session(values)
    fields = {
        field_name: value
        for field_name, (key, expected) in EVENT_ATTRIBUTES.items()
        if (value := _checked(values, key, expected, field_name)) is not None
    }
    event = TimelineEvent(session=session, ts=ts, body=body, **fields)
    event.id = name(event.id)
    if TOKEN_ATTRIBUTES.input in values or TOKEN_ATTRIBUTES.output in values:
        used = Tokens(*(_checked(values, key, int) or 0 for key in TOKEN_ATTRIBUTES))
        written = used.cache_write or _checked(values, CACHE_WRITE_ALIAS, int) or 0
        event.tokens = used._replace(input=used.input - used.cache_read - written, cache_write=written)
    if encoded := _checked(values, DATA_ATTRIBUTE, str):
        try:
            event.data = {**json.loads(encoded)}
        except (ValueError, TypeError, RecursionError):
            raise ValueError(f"{DATA_ATTRIBUTE} is not a JSON object") from None
    return event


def decode_logs(request: ExportLogsServiceRequest) -> Decoded:
    decoded = Decoded()
    for group in request.resource_logs:
        shared = plain_values(group.resource.attributes)
        for scope in group.scope_logs:
            for record in scope.log_records:
                values = shared | plain_values(record.attributes)
                if "agenttrail.kind" in values:
                    when = record.time_unix_nano or record.observed_time_unix_nano
                    decoded.add(values, when, record.body.string_value)
                else:
                    decoded.native.append(NativeRecord.of_log(record, values))
    return decoded


def decode_spans(request: ExportTraceServiceRequest) -> Decoded:
    decoded = Decoded()
    for group in request.resource_spans:
        shared = plain_values(group.resource.attributes)
        for scope in group.scope_spans:
            for span in scope.spans:
                values = shared | plain_values(span.attributes)
                if "agenttrail.kind" in values:
                    decoded.add(values, span.end_time_unix_nano, None)
                else:
                    decoded.native.append(NativeRecord.of_span(span, values))
    return decoded
