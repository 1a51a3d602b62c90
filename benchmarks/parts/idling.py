"""Measure what a collector costs while nothing happens, with 15,000 logs that are all within retention."""

import json
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from uuid import UUID

from watchdog.events import FileOpenedEvent, FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer

from exporting import receivers, wait_until_exported
from scratch import Agentsview, Tool
from table import Row, under

FILES = 15_000
_PROJECTS = 150
_WATCH_S = 300  # This is the longest pause between two sweeps of the logs.


def write_logs(home: Path) -> None:
    for number in range(FILES):
        session, project, ts = (
            str(UUID(int=number, version=4)),
            f"p{number % _PROJECTS}",
            time.time() - 7200 - 30 * number,
        )
        context = {
            "sessionId": session,
            "cwd": f"/work/{project}",
            "timestamp": datetime.fromtimestamp(ts, UTC).isoformat(),
        }
        record = {"type": "user", "uuid": session, "message": {"role": "user", "content": f"Mend fault {number}."}}
        (log := home / f".claude/projects/-work-{project}/{session}.jsonl").parent.mkdir(parents=True, exist_ok=True)
        log.write_text(json.dumps(record | context) + "\n")
        os.utime(log, (ts, ts))


@contextmanager
def files_opened(home: Path) -> Iterator[list[FileSystemEvent]]:
    class Handler(FileSystemEventHandler):
        def on_opened(self, event: FileOpenedEvent) -> None:
            opened.append(event)

    opened: list[FileSystemEvent] = []
    (observer := Observer()).schedule(Handler(), str(home), recursive=True, event_filter=[FileOpenedEvent])
    observer.start()
    try:
        yield opened
    finally:
        observer.stop()


def idle() -> Iterator[Row]:
    """The three servers idle side by side, since only their own CPU time is counted."""
    with receivers() as (loki, tempo, settings), ExitStack() as stack:
        plain, peer = Tool(), Agentsview()
        for tool in (plain, peer):
            write_logs(tool.home)
        servers = [stack.enter_context(peer.serving())]
        plain.sync()
        shutil.copytree(plain.data, (exporting := Tool(plain.home, settings=settings)).data, dirs_exist_ok=True)
        servers += [stack.enter_context(tool.serving()) for tool in (plain, exporting)]
        wait_until_exported(loki, tempo)
        with files_opened(plain.home) as opened:
            before = [server.cpu_s() for server in servers]
            time.sleep(_WATCH_S)
            theirs, *ours = (
                (server.cpu_s() - was) / _WATCH_S * 100 for server, was in zip(servers, before, strict=True)
            )
    yield under(f"Idle, {FILES:,} logs", ours[0], 0.5, "% of a core", peer=f"agentsview {theirs:.2f} %", digits=2)
    yield under("Idle, with exporters on", ours[1], 0.5, "% of a core", digits=2)
    yield Row("Logs opened while idle", str(len(opened)), target="none", met=not opened)
