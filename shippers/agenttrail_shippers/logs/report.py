"""Put together what a shipper tells the collector: where it looked, and what it left out."""

from collections.abc import Iterator, Mapping

from agenttrail.cleaning import name
from agenttrail.sending.sink import FolderReport, Skipped
from agenttrail_shippers.logs.checkpoints import Checkpoint
from agenttrail_shippers.logs.discovery import Survey, UnreadFile
from agenttrail_shippers.logs.unread import JUST_CREATED_S, why_no_session


def folders_searched(survey: Survey, checkpoints: Mapping[str, Checkpoint], floor: float) -> list[FolderReport]:
    known = ((path, checkpoints[path]) for path in survey.logs if path in checkpoints)
    read_to_the_end = {path: each.active_at for path, each in known if each.signature and each.active_at}
    return survey.folders_given(read_to_the_end, floor)


def _logs_with_no_session(survey: Survey, checkpoints: Mapping[str, Checkpoint], now: float) -> Iterator[UnreadFile]:
    for path, log in survey.logs.items():
        checkpoint = checkpoints.get(path)
        is_silent = checkpoint and not checkpoint.active_at and checkpoint.signature == log.signature
        if checkpoint and is_silent and log.modified_at < now - JUST_CREATED_S and survey.should_give_a_session(log):
            yield UnreadFile(log.source.name, why_no_session(log.size, bool(checkpoint.skipped)), path)


def left_out(survey: Survey, checkpoints: Mapping[str, Checkpoint], now: float) -> list[Skipped]:
    """Count the records and the whole files that were skipped, by source and reason."""
    skipped: dict[tuple[str, str], Skipped] = {}
    for path, log in survey.logs.items():
        checkpoint = checkpoints.get(path)
        for reason, count in checkpoint.skipped.items() if checkpoint and checkpoint.skipped else ():
            source = log.source.name
            skipped.setdefault((source, reason), Skipped(source, reason, 0, name(path))).count += count
    for source, reason, path in (*survey.unread, *_logs_with_no_session(survey, checkpoints, now)):
        skipped.setdefault((source, reason), Skipped(source, reason, 0, name(path), whole_files=True)).count += 1
    return [skipped[key] for key in sorted(skipped)]
