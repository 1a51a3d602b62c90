"""Small pieces of what the commands print."""

import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_BYTES_WORTH_A_BAR = 4 * 2**20
_BIDIRECTIONAL = "\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"
# The characters that can make a terminal show something other than the text. Colours, tabs and line feeds stay.
_MISLEADING = re.compile(rf"[\x00-\x08\x0b-\x1f\x7f-\x9f{_BIDIRECTIONAL}](?!(?<=\x1b)\[[\d;]*m)")


def without_controls(text: str) -> str:
    return _MISLEADING.sub("", text)


class _Filtered(io.TextIOWrapper):
    def write(self, text: str) -> int:
        super().write(without_controls(text))
        return len(text)


def filter_output() -> None:
    """Keep control characters, from logs, paths or servers, out of all that is printed from now on.

    JSON is printed with them escaped, so its values do not change.
    """
    for name in ("stdout", "stderr"):
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            options = (stream.encoding, stream.errors, "\n", bool(stream.line_buffering), stream.write_through)
            setattr(sys, name, _Filtered(stream.buffer, *options))


def note(message: str) -> None:
    """Tell the person something that is not the command's result."""
    print(without_controls(message), file=sys.stderr, flush=True)  # A progress bar may have taken the stream over.


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _new_bar() -> "Progress":
    from rich.console import Console  # Slow to import, and most runs show no bar.
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

    columns = (TextColumn("Reading logs, newest first"), BarColumn(), DownloadColumn())
    console = Console(file=sys.__stderr__)  # It moves the cursor, which `filter_output` would not let it do.
    bar = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    bar.add_task("")
    return bar


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """Yield a function that takes the bytes done and the total. The bar shows only on a terminal, for a big job."""
    bar: Progress | None = None

    def update(done: int, total: int) -> None:
        nonlocal bar
        if done < total and total > _BYTES_WORTH_A_BAR and sys.stderr.isatty():
            bar = bar or _new_bar()
            bar.update(bar.task_ids[0], completed=done, total=total)
            bar.start()
        elif bar and bar.live.is_started:
            bar.stop()

    try:
        yield update
    finally:
        update(0, 0)


@contextmanager
def upgrade_progress() -> Iterator[Callable[[int, int], None]]:
    """Yield a function that takes how much of the store's upgrade is done, and the total. It says so at each tenth."""
    said: int | None = None

    def update(done: int, total: int) -> None:
        nonlocal said
        if said is None:
            note("Upgrading the store, which happens once. If you stop this, the next start goes on from there.")
        if (tenths := 10 * done // total) > (said or 0):
            note(f"  {tenths}0%")
        said = max(tenths, said or 0)

    yield update
    if said is not None:
        note("The store is upgraded.")


def retention_advice(retention: str, is_remote: bool = False) -> str:
    """Say how to get the logs that are too old. The retention is the collector's, which may be another machine's."""
    how = (
        f"start the collector with `--retention {retention}`"
        if is_remote
        else f"run `agenttrail sync --retention {retention}`"
    )
    return f"To keep and show the older logs' sessions, {how}."
