"""Say why a file among a harness's logs gives no session, so that none is passed over in silence."""

import re

from agenttrail_shippers.source import Source

JUST_CREATED_S = 60  # A harness may make its log some time before it has anything to write in it.
_FORMATS = (".jsonl", ".ndjson", ".json", ".db", ".sqlite", ".sqlite3", ".pb")
_DATA_FILE = re.compile(rf"(?:{'|'.join(map(re.escape, _FORMATS))})(?:\.(?:gz|zst|bz2|xz|lz4|br|zip))?\Z")


def why_not_read(source: Source, below: str) -> str:
    """Given a path below a root that is not a log's, return a reason if it looks like one, or else nothing."""
    ending = _DATA_FILE.search(below)
    if not ending or source.is_side_file(below) or below.rpartition("/")[2].startswith("."):
        return ""
    if any(source.pattern.fullmatch(below[: ending.start()] + each) for each in _FORMATS):
        return f"log in a format that is not read ({ending[0]})"
    return "JSON Lines file that is not named or placed as a log is" if ".jsonl" in ending[0] else ""


def why_no_session(size: int, has_skipped_records: bool) -> str:
    if has_skipped_records:
        return "log that gives no session, because of the records that were skipped"
    return "log that holds no conversation" if size else "log that is empty"
