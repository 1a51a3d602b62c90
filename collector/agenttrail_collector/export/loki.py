"""Entries for Loki's own push API, where we choose the labels."""

from collections.abc import Iterator, Mapping
from typing import Any

from agenttrail.bookmarks import Bookmark
from agenttrail.events import FAILURES, LANE_OF, Session, TimelineEvent, agent_name
from agenttrail.otlp.span_tree import span_of, trace_id
from agenttrail.terminal import HARNESS
from agenttrail.times import microseconds
from agenttrail_collector.export.builder import Memory, OnceBatch
from agenttrail_collector.export.ledger import Ledger, Parcel
from agenttrail_collector.export.reader import StoredRecord, View
from agenttrail_collector.export.state_samples import Sample, is_repeated, samples
from agenttrail_collector.export.wire import LOKI_PUSH, cut, loki_parcel, selectable
from agenttrail_collector.sessions.state import NEEDS_A_PERSON, Phase, State
from agenttrail_collector.sessions.summary import StoredSession
from agenttrail_collector.terminals.recordings import Clip

_BY_CODE: tuple[State, ...] = ("ended", "idle", "working", "waiting", "stalled", "looping", "lost", "failed")
STATE_CODES = {state: code for code, state in enumerate(_BY_CODE)}
_LINE_BYTES = 64_000
_VALUE_BYTES = 2000
_LOOK_EVERY_S = 15  # For a change that time alone brings.
_SELECTED = ("service_name", "session_id", "harness", "agent", "ticket")
_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


def _about(session: Session) -> dict[str, object]:
    return {
        "session_key": session.key,
        "agent": agent_name(session.agent, session.project, session.harness),
        "ticket": session.ticket,
        "project": session.project,
        "host": session.host,
        "parent_session_id": session.parent_id if session.relation == "subagent" else None,
    }


def _texts(values: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if value is not None and value != "":
            yield name, cut(selectable(str(value)) if name in _SELECTED else str(value), _VALUE_BYTES)


class LokiBatch(OnceBatch):
    feeds, path = ("bookmarks", "events", "lines"), LOKI_PUSH

    def __init__(self, view: View, ledger: Ledger, with_text: bool) -> None:
        super().__init__(view, ledger, with_text)
        self._streams: dict[tuple[tuple[str, str], ...], list[Any]] = {}

    def _entry(
        self, labels: Mapping[str, str], ts: float, rank_in_time: int, line: str, metadata: Mapping[str, object]
    ) -> None:
        entry = [str(microseconds(ts) * 1000 + rank_in_time), cut(line, _LINE_BYTES), dict(_texts(metadata))]
        self._streams.setdefault(tuple(_texts(labels)), []).append(entry)

    def _session_entry(
        self,
        kind: str,
        session: Session,
        ts: float,
        line: str,
        metadata: Mapping[str, object],
        rank_in_time: int = 0,
        **more: str,
    ) -> None:
        labels = {"service_name": session.harness, "kind": kind, "session_id": session.id}
        labels |= {"trace_id": trace_id(session).hex(), **more}
        self._entry(labels, ts, rank_in_time, line, {"level": "info", **_about(session), **metadata})

    def write(self, event: TimelineEvent, rank_in_time: int = 0, corrects: TimelineEvent | None = None) -> None:
        metadata: dict[str, object] = {
            "level": "error" if event.status == "error" else "warn" if event.status in FAILURES else "info",
            "event": event.kind,
            "lane": LANE_OF[event.kind],
            "status": event.status,
            "event_id": event.id,
            "span_id": span_of(corrects or event).hex(),
            "detail": event.detail,
            "tool": event.tool,
            "call_id": event.call_id,
            "model": event.model,
            "duration_s": None if event.duration_s is None else f"{event.duration_s:.6f}",
            "retried": "true" if event.typed_data["retried"] else None,
            "cost_usd": None if event.cost_usd is None else f"{event.cost_usd:.9f}",
            **dict(zip(_TOKENS, event.tokens or (), strict=False)),
        }
        self._session_entry(
            "event", event.session, event.ts, event.body or event.detail or event.kind, metadata, rank_in_time
        )

    def add_record(self, stored: StoredRecord) -> None:
        record, session = stored.record, stored.session
        if self.with_text and self.admits(record.ts):
            metadata: dict[str, object] = {"level": "info", "seq": record.seq}
            if session:
                about = _about(session)
                metadata |= {"harness": session.harness, "agent": about["agent"], "ticket": about["ticket"]}
            labels = {"service_name": HARNESS, "kind": "terminal", "recording_id": record.recording}
            self._entry(labels, record.ts, stored.rank_in_time, record.text, metadata)

    def add_bookmark(self, bookmark: Bookmark) -> None:
        known, label = self.view.session(bookmark.session.key), self.label(bookmark)
        if bookmark.deleted or not self.admits(bookmark.ts):
            return
        if self.ledger.first_time(bookmark.session.key, f"bookmark {bookmark.id} {label}"):
            metadata = {"bookmark_id": bookmark.id, "event_id": bookmark.event_id}
            self._session_entry("bookmark", known.session if known else bookmark.session, bookmark.ts, label, metadata)

    def visit(self, known: StoredSession, memory: Memory) -> float | None:
        super().visit(known, memory)
        view, session = self.view, known.session
        clips = view.queries.recordings.of_session(session.key)
        for each in clips:
            if each.since >= view.floor and self.ledger.first_time(session.key, f"link {each.recording} {each.since}"):
                self._link(session, each, each.since)
        if known.replaced and "state" not in memory:
            return None
        current, news = self._untold(known, memory)
        for ts, phase in news:
            self._state(known, phase, ts)
            for each in clips:
                if each.holds(ts) and each.since < ts <= (each.ended_at or ts):
                    self._link(session, each, ts)
        waits = is_repeated(current, view.now) or current.since > view.now
        return (view.now // _LOOK_EVERY_S + 1) * _LOOK_EVERY_S if waits else None

    def _untold(self, known: StoredSession, memory: Memory) -> tuple[Phase, list[Sample]]:
        """Return the current state, and the samples outside the span of time that `memory` says was told."""
        view, started_at = self.view, known.summary.started_at
        first, last = memory.get("first", started_at), max(memory.get("last", 0), view.floor)
        is_longer = view.floor < first > started_at
        if known.replaced:
            phases = [Phase("ended", "It turned out to be another session", view.now)] * (memory["state"] != "ended")
        else:
            phases = view.queries.history(known.number, since=view.floor if is_longer else last)
        current = phases[-1] if phases else Phase("ended", "", last)
        news = [*samples(phases, last, view.now)]
        told = news[-1].phase.state if news else memory.get("state")
        if told and told != current.state and current.since <= view.now:  # The newest entry must be the truth.
            news.append(Sample((news[-1].ts if news else last) + 0.001, current))
        if news:
            memory |= {"last": news[-1].ts, "state": news[-1].phase.state}
        if "last" in memory:
            memory["first"] = min(first, started_at)
        return current, [*samples(phases, view.floor, min(first - 0.001, last) if is_longer else 0), *news]

    def _state(self, known: StoredSession, phase: Phase, ts: float) -> None:
        reason, title = phase.reason, known.summary.title
        metadata = {
            "level": "error"
            if phase.state in ("failed", "lost")
            else "warn"
            if phase.state in NEEDS_A_PERSON
            else "info",
            "state": phase.state,
            "state_code": STATE_CODES[phase.state],
            "state_s": max(0, round(ts - phase.since)),
            "started_ms": round(known.summary.started_at * 1000),
            **({"reason": reason, "title": title} if self.with_text else {}),
        }
        line = f"{phase.state}: {reason}" if reason and self.with_text else phase.state
        self._session_entry("state", known.session, ts, line, metadata)

    def _link(self, session: Session, clip: Clip, ts: float) -> None:
        line = f"Recording {clip.recording} shows this session"
        self._session_entry("link", session, ts, line, {}, recording_id=clip.recording)

    def parcels(self) -> Iterator[Parcel]:
        if self._streams:
            yield loki_parcel([{"stream": dict(labels), "values": values} for labels, values in self._streams.items()])
