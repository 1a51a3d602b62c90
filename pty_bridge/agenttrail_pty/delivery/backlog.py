"""Deliver the spools that their own runs left behind. `up`, `ship` and `sync` do this."""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from pathlib import Path

import msgspec

from agenttrail.sending.sink import TerminalSink
from agenttrail_pty.delivery.acp_sender import AcpSender, is_acp
from agenttrail_pty.delivery.sender import Sender, Sources
from agenttrail_pty.spool.notes import PROBLEM, Problem, UnreadableSpool, write_note
from agenttrail_pty.spool.reader import SpoolReader, finished_spools
from agenttrail_shippers.source import Machine

_MOST_OPEN = 16  # With more spools than this, each is closed at a checkpoint and waits for its turn again.


def _delivery_steps(
    folder: Path, tried: set[Path], sink: TerminalSink, machine: Machine, sources: Sources
) -> Generator[bool, None, None]:
    """Deliver one spool a step at a time, and yield whether it has just passed a checkpoint.

    The spool is added to `tried`, unless another process holds it. One that cannot be read gets a note that says why.
    """
    try:
        if spool := SpoolReader.claim(folder):
            tried.add(folder)
            with closing(spool):
                sender = AcpSender(spool, machine) if is_acp(spool) else Sender(spool, machine, sources)
                while True:
                    first_kept = spool.first_kept
                    sender.step(sink)
                    if sender.done:
                        break
                    yield 0 < first_kept < spool.first_kept
                spool.delete()
    except (UnreadableSpool, OSError, ValueError, LookupError, TypeError, msgspec.DecodeError) as error:
        tried.add(folder)
        write_note(folder / PROBLEM, Problem(f"It cannot be read: {error}"))


def deliver_finished(
    folders: Sequence[Path], sink: TerminalSink, machine: Machine, sources: Sources, stopped: Callable[[], bool]
) -> None:
    """Deliver and delete the spools that their own runs could not, and any beside them that finish meanwhile.

    They take turns, so that a large one holds up no other.
    """
    waiting = deque(folders)
    tried: set[Path] = set()
    in_progress: dict[Path, Generator[bool, None, None]] = {}
    try:
        while (waiting or in_progress) and not stopped():
            while waiting and len(in_progress) < _MOST_OPEN:
                folder = waiting.popleft()
                in_progress[folder] = _delivery_steps(folder, tried, sink, machine, sources)
            for folder, steps in list(in_progress.items()):
                at_checkpoint = None if stopped() else next(steps, None)
                if at_checkpoint is None or (at_checkpoint and waiting):
                    in_progress.pop(folder).close()
                    waiting += [folder] if at_checkpoint else []
            if in_progress:  # More spools may have finished, or been given up by their own senders.
                seen = tried.union(waiting)
                waiting += [folder for folder in finished_spools(folders[0].parent.parent) if folder not in seen]
    finally:
        for steps in in_progress.values():
            steps.close()
