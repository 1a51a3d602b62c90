"""Measure the bytes that a session costs in the store, in Loki and in Tempo."""

import gzip
import json
from collections import defaultdict
from collections.abc import Iterator

from corpus import Week
from exporting import receivers, wait_until_exported
from scratch import Tool
from support.stack.receivers import Entry
from table import Row

SESSIONS = 60


def size(entry: Entry) -> int:
    """Count as Loki does for its rate limits: the line and the metadata."""
    return len((entry.line + "".join(name + value for name, value in entry.metadata.items())).encode())


def compressed(entries: list[Entry]) -> int:
    """Stand in for Loki's chunks, which gzip each stream apart."""
    streams = defaultdict(list)
    for entry in entries:
        streams[json.dumps(entry.labels, sort_keys=True)].append([entry.ts_ns, entry.line, *entry.metadata.values()])
    return sum(len(gzip.compress(json.dumps(each, ensure_ascii=False).encode())) for each in streams.values())


def _mean(records: int, raw: int, gzipped: int) -> str:
    return (
        f"{records / SESSIONS:,.0f} records, {raw / SESSIONS / 1e3:,.0f} kB, {gzipped / SESSIONS / 1e3:,.0f} kB gzipped"
    )


def sizing() -> Iterator[Row]:
    with receivers() as (loki, tempo, settings):
        tool, week = Tool(settings=settings), Week()
        week.write(tool.home, SESSIONS)
        tool.sync()
        calls, log_kb = week.totals["tool_calls"] / SESSIONS, week.bytes / SESSIONS / 1e3
        yield Row("A mean session", f"{calls:.0f} tool calls, a log of {log_kb:,.0f} kB")
        yield Row("That session in the store", f"{tool.stored_mb() * 1e3 / SESSIONS:,.0f} kB")
        with tool.serving():
            wait_until_exported(loki, tempo)
    for kind in ("event", "state"):
        entries = loki.of(kind)
        yield Row(f"Its {kind}s in Loki", _mean(len(entries), sum(map(size, entries)), compressed(entries)))
    pushes = [body for _, _, body in tempo.requests]
    gzipped = sum(len(gzip.compress(body)) for body in pushes)
    yield Row("Its spans in Tempo", _mean(len(tempo.spans), sum(map(len, pushes)), gzipped))
