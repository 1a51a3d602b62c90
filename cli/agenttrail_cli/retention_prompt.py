"""Ask before a lower retention deletes anything, if a person is there to answer."""

import os
import sys
import time
from datetime import datetime

from agenttrail.errors import AgenttrailError
from agenttrail.settings import Settings
from agenttrail.times import format_duration
from agenttrail_cli.listing import store_path
from agenttrail_cli.printing import plural
from agenttrail_collector.database import schema
from agenttrail_collector.queries.sessions import reading
from agenttrail_collector.store.retention import would_expire


def confirm_retention(settings: Settings) -> None:
    """Return if the retention may be applied, or raise with nothing changed."""
    if not settings.retention or not os.isatty(0) or not (settings.home / schema.FILE_NAME).exists():
        return
    cutoff = time.time() - settings.retention
    with reading(store_path(settings)) as queries:
        if settings.retention >= (saved_s := queries.retention_s):
            return
        sessions, recordings = would_expire(queries.db, cutoff)
    if not sessions and not recordings:
        return
    losses = {
        f"  {plural(sessions, 'session')}, which can be read again only from logs that still exist": sessions,
        f"  the output of {plural(recordings, 'recorded terminal')}, for good": recordings,
    }
    # Prefer stderr, since after `su` the terminal cannot be opened by name. The name serves if stderr is redirected.
    with open(os.dup(2) if os.isatty(2) else os.ttyname(0), "w") as terminal:
        print(
            f"Lowering the retention from {format_duration(saved_s)} to {format_duration(settings.retention)} deletes "
            f"what is older than {datetime.fromtimestamp(cutoff):%Y-%m-%d %H:%M}:",
            *(line for line, count in losses.items() if count),
            "Go ahead? [y/N] ",
            sep="\n",
            end="",
            file=terminal,
        )
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise AgenttrailError(f"Nothing was deleted, and the retention is still {format_duration(saved_s)}.")
