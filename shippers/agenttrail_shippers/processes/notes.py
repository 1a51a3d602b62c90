"""What a harness may itself note about each of its running processes."""

from typing import NamedTuple


class ProcessNote(NamedTuple):
    pid: int
    log_name: str  # The file name of the log that it writes.
    started_at: float | None
    changed_at: float
    waiting: bool  # For a person to answer a question.
    tmux_pane: str = ""  # Such as `%5`.
    is_idle: bool = False  # A turn has been under way, and none is.
