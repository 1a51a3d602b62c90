"""Entries for Loki's own push API, where we choose the labels.

A metric query can take entries with the same stream, time and line for one, whatever their metadata. So each entry of
a session claims a nanosecond in the ledger. A terminal line needs no claim, because its number gives it one.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from agenttrail.bookmarks import Bookmark
from agenttrail.events import FAILURES, LANE_OF, Session, TimelineEvent, agent_name
from agenttrail.ids import digest
from agenttrail.otlp.span_tree import span_of, trace_id
from agenttrail.terminal import HARNESS
from agenttrail.times import microseconds
from agenttrail_collector.export.builder import AppendOnlyBuilder
from agenttrail_collector.export.ledger import Ledger
from agenttrail_collector.export.ledger_types import SessionProgress
from agenttrail_collector.export.reader import StoredRecord, StoreReader
from agenttrail_collector.export.timing.state_samples import Sample, is_repeated, samples
from agenttrail_collector.export.wire import Request, cut, day_label, loki_request, selectable
from agenttrail_collector.sessions.state import NEEDS_A_PERSON, Phase, State
from agenttrail_collector.sessions.summary import StoredSession
from agenttrail_collector.terminals.recordings import Clip

_BY_CODE: tuple[State, ...] = ("ended", "idle", "working", "waiting", "stalled", "looping", "lost", "failed")
STATE_CODES = {state: code for code, state in enumerate(_BY_CODE)}
LINK_MARGIN_MS = 60_000  # A link's time range has room for what a terminal printed before and after the session.
_LINE_BYTES = 64_000
_VALUE_BYTES = 2000
_RECHECK_EVERY_S = 15  # A state can change through time alone.
_STEP_S = 0.001  # Keeps two state entries apart.
_MENU_TEXT_BYTES = 150
_LAST_MS = 10**13 - 1
_IN_DASHBOARD_MENUS = ("service_name", "session_id", "recording_id", "harness", "agent", "ticket", "repository")
_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_Labels = tuple[tuple[str, str], ...]


class _Draft(NamedTuple):
    """An entry of a session, but for its time and its line."""

    stream: _Labels
    line_digest: bytes
    metadata: dict[str, str]


def _session_metadata(session: Session) -> dict[str, object]:
    return {
        "session_key": session.key,
        "agent": agent_name(session.agent, session.project, session.harness),
        "ticket": session.ticket,
        "project": session.project,
        "repository": session.repository,
        "branch": session.branch,
        "host": session.host,
        "parent_session_id": (session.parent_id or "unknown") if session.relation == "subagent" else None,
    }


def _menu_item(session: Session, text: str, listed_at_ms: int) -> str:
    """Return the label from which Grafana's Session menu takes a session's place, text and id.

    A menu can list only the values of one stream label. It sorts them, and keeps the first for each id. So the value
    begins with a number that is lower for a newer session and for a newer text, and that puts subagents last.
    """
    place = f"{session.relation == 'subagent':d}{_LAST_MS - listed_at_ms:013d}"
    started = time.strftime("%m-%d %H:%M UTC", time.gmtime(listed_at_ms // 1000))
    return f"{place} {selectable(text)} · {started}`{selectable(session.id)}"


def _level_of(state: State) -> str:
    if state in ("failed", "lost"):
        return "error"
    return "warn" if state in NEEDS_A_PERSON else "info"


def _texts(values: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    for name, value in values.items():
        if value is not None and value != "":
            yield name, cut(selectable(str(value)) if name in _IN_DASHBOARD_MENUS else str(value), _VALUE_BYTES)


@lru_cache(maxsize=500)
def _of_terminal(recording: str, session: Session | None) -> tuple[_Labels, Mapping[str, str]]:
    """Return the labels and the metadata that a recording's lines share while it shows this session."""
    labels = tuple(_texts({"service_name": HARNESS, "kind": "terminal", "recording_id": recording}))
    if not session:
        return labels, {}
    agent = agent_name(session.agent, session.project, session.harness)
    return labels, dict(
        _texts({"harness": session.harness, "agent": agent, "ticket": session.ticket, "repository": session.repository})
    )


class LokiBuilder(AppendOnlyBuilder):
    def __init__(self, reader: StoreReader, ledger: Ledger, with_text: bool, target_ids: tuple[str, ...]) -> None:
        super().__init__(reader, ledger, with_text, target_ids)
        self._streams: dict[_Labels, list[Any]] = {}

    def _entry(self, labels: _Labels, ts_ns: int, line: str, metadata: dict[str, str]) -> None:
        entry = [str(ts_ns), cut(line, _LINE_BYTES), metadata]
        self._streams.setdefault((*labels, day_label(ts_ns // 10**9)), []).append(entry)

    def _draft(
        self, kind: str, session: Session, ts: float, line: str, metadata: Mapping[str, object], **more_labels: str
    ) -> _Draft:
        labels = {"service_name": session.harness, "kind": kind, "session_id": session.id}
        labels |= {"trace_id": trace_id(session).hex(), **more_labels}
        stored = self.reader.session(session.key)
        link_from_ms = round((stored.summary.started_at if stored else ts) * 1000) - LINK_MARGIN_MS
        common = {"level": "info", **_session_metadata(session), "link_from_ms": link_from_ms}
        stream = tuple(_texts(labels))
        line_digest = bytes.fromhex(digest(*(value for _, value in stream), cut(line, _LINE_BYTES)))
        return _Draft(stream, line_digest, dict(_texts({**common, **metadata})))

    def _session_entry(
        self,
        kind: str,
        session: Session,
        ts: float,
        line: str,
        metadata: Mapping[str, object],
        rank_in_time: int = 0,
        **more_labels: str,
    ) -> None:
        draft = self._draft(kind, session, ts, line, metadata, **more_labels)
        ts_ns = self.ledger.claim_time(draft.line_digest, microseconds(ts) * 1000 + rank_in_time)
        self._entry(draft.stream, ts_ns, line, draft.metadata)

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
            "turn_id": event.turn_id,
            "call_id": event.call_id,
            "model": event.model,
            "duration_s": None if event.duration_s is None else f"{event.duration_s:.6f}",
            "retried": "true" if event.typed_data["retried"] else None,
            "cost_usd": None if event.cost_usd is None else f"{event.cost_usd:.9f}",
            "context_tokens": event.typed_data["context_tokens"],
            "context_window": event.typed_data["context_window"],
            "device": event.typed_data["device"],
            "action": event.typed_data["action"],
            **dict(zip(_TOKENS, event.tokens or (), strict=False)),
        }
        self._session_entry(
            "event", event.session, event.ts, event.body or event.detail or event.kind, metadata, rank_in_time
        )

    def add_record(self, row: StoredRecord) -> None:
        record = row.record
        if self.with_text and self.admits(record.ts):
            labels, metadata = _of_terminal(record.recording, row.session)
            ts_ns = microseconds(record.ts) * 1000 + row.rank_in_time
            self._entry(labels, ts_ns, record.text, {"level": "info", "seq": str(record.seq), **metadata})

    def add_bookmark(self, bookmark: Bookmark) -> None:
        stored, label = self.reader.session(bookmark.session.key), self.label(bookmark)
        if bookmark.deleted or not self.admits(bookmark.ts):
            return
        if self.ledger.mark_sent(bookmark.session.key, f"bookmark {bookmark.id} {label}"):
            metadata = {"bookmark_id": bookmark.id, "event_id": bookmark.event_id}
            self._session_entry(
                "bookmark", stored.session if stored else bookmark.session, bookmark.ts, label, metadata
            )

    def add_session(self, stored: StoredSession, progress: SessionProgress) -> float | None:
        super().add_session(stored, progress)
        reader, session = self.reader, stored.session
        clips = reader.queries.recordings.of_session(session.key)
        for each in clips:
            if each.since >= reader.expired_before and self.ledger.mark_sent(
                session.key, f"link {each.recording} {each.since}"
            ):
                self._link_entry(session, each, each.since)
        if stored.replaced and progress.last_state is None:
            return None
        menu_text = self._menu_text(stored)
        is_renamed = digest(menu_text) != progress.menu_digest
        current, unsent = self._unsent_states(stored, progress, is_renamed)
        if is_renamed and unsent:
            progress.menu_digest = digest(menu_text)
            progress.menu_ms = progress.menu_ms + 1 if progress.menu_ms else round(stored.summary.started_at * 1000)
        for phase, group in groupby(unsent, attrgetter("phase")):
            menu_item = _menu_item(session, menu_text, progress.menu_ms)
            self._state_entries(stored, phase, [sample.ts for sample in group], menu_item)
        for ts, _ in unsent:
            for each in clips:
                if each.holds(ts) and each.since < ts <= (each.ended_at or ts):
                    self._link_entry(session, each, ts)
        is_open = is_repeated(current, reader.now) or current.since > reader.now
        return (reader.now // _RECHECK_EVERY_S + 1) * _RECHECK_EVERY_S if is_open else None

    def _menu_text(self, stored: StoredSession) -> str:
        session = stored.session
        agent = agent_name(session.agent, session.project, session.harness)
        parts = (agent, session.relation == "subagent" and "subagent", self.with_text and stored.summary.title)
        return cut(" ".join(" · ".join(part for part in parts if part).split()), _MENU_TEXT_BYTES)

    def _unsent_states(
        self, stored: StoredSession, progress: SessionProgress, is_renamed: bool
    ) -> tuple[Phase, list[Sample]]:
        """Return the current state, and the samples before and after the time that Loki already has."""
        reader, started_at = self.reader, stored.summary.started_at
        sent_from = started_at if progress.states_from is None else progress.states_from
        sent_until = max(progress.states_until or 0, reader.expired_before)
        starts_earlier = sent_from > max(started_at, reader.expired_before)  # Older events have arrived.
        if not stored.replaced:
            phases = reader.queries.history(
                stored.number, since=reader.expired_before if starts_earlier else sent_until
            )
        elif progress.last_state != "ended":
            phases = [Phase("ended", "It turned out to be another session", reader.now)]
        else:
            phases = []
        current = phases[-1] if phases else Phase("ended", "", sent_until)
        earlier_until = min(sent_from - _STEP_S, sent_until) if starts_earlier else 0
        earlier = [*samples(phases, reader.expired_before, earlier_until)]
        later = [*samples(phases, sent_until, reader.now)]
        newest_state = later[-1].phase.state if later else progress.last_state
        # Dashboards take a session's state and name from its newest entry, and a late event can change both.
        has_old_name = is_renamed and not later and sent_until > reader.expired_before
        if newest_state and (newest_state != current.state or has_old_name) and current.since <= reader.now:
            later.append(Sample((later[-1].ts if later else sent_until) + _STEP_S, current))
        if later:
            progress.states_until, progress.last_state = later[-1].ts, later[-1].phase.state
        if progress.states_until is not None:
            progress.states_from = min(sent_from, started_at)
        return current, earlier + later

    def _state_entries(self, stored: StoredSession, phase: Phase, times: Sequence[float], menu_item: str) -> None:
        """A session that is resumed the next day has an entry for each minute of the night."""
        reason, title = phase.reason, stored.summary.title
        metadata = {
            "level": _level_of(phase.state),
            "state": phase.state,
            "state_code": STATE_CODES[phase.state],
            "started_ms": round(stored.summary.started_at * 1000),
            **({"reason": reason, "title": title} if self.with_text else {}),
        }
        line = f"{phase.state}: {reason}" if reason and self.with_text else phase.state
        draft = self._draft("state", stored.session, times[0], line, metadata, session_menu=menu_item)
        for ts, ts_ns in zip(
            times, self.ledger.claim_times(draft.line_digest, [*map(microseconds, times)]), strict=True
        ):
            self._entry(draft.stream, ts_ns, line, draft.metadata | {"state_s": str(max(0, round(ts - phase.since)))})

    def _link_entry(self, session: Session, clip: Clip, ts: float) -> None:
        line = f"Recording {clip.recording} shows this session"
        self._session_entry("link", session, ts, line, {}, recording_id=clip.recording)

    def requests(self) -> Iterator[Request]:
        if self._streams:
            yield loki_request([{"stream": dict(labels), "values": values} for labels, values in self._streams.items()])
