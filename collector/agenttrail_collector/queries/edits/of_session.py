"""What one session and its subagents changed."""

from agenttrail.events import Session
from agenttrail.times import iso
from agenttrail_collector.changes import work
from agenttrail_collector.changes.rows import EditRow, FileRow, Moment, SessionChanges, TestRow
from agenttrail_collector.changes.runs import Run
from agenttrail_collector.changes.writes import Change, Place, Write, absolute
from agenttrail_collector.database.event_codec import COLUMNS, without_text
from agenttrail_collector.queries.sessions import Queries

MOST_DIFF_CHARACTERS = 8_000_000


def moment(session: Session, event_id: str, ts_us: int) -> Moment:
    return {"session_id": session.id, "session_key": session.key, "event_id": event_id, "ts": iso(ts_us / 1e6)}


def edit_row(view: Queries, write: Write, with_diff: bool = False) -> EditRow:
    session = view.session(write.session)
    row = view.db.execute(f"SELECT {COLUMNS} FROM events WHERE session = ? AND id = ?", (write.session, write.id))
    event = (view.codec.unpack if with_diff else without_text)(session, row.fetchone())
    return {
        **moment(session, write.id, write.ts_us),
        "tool": event.tool,
        "added": write.added,
        "removed": write.removed,
        "change": write.change,
        "diff": event.body or "" if with_diff else None,
    }


def _overall(written: list[Write]) -> Change:
    changes = [write.change for write in written]
    if changes[-1] == "deleted":
        return "deleted"
    return "created" if changes[0] == "created" else "renamed" if "renamed" in changes else "modified"


def _file_row(
    view: Queries, repository: str | None, place: Place, written: list[Write], edits: dict[Write, EditRow]
) -> FileRow:
    last, change = written[-1], _overall(written)
    formers = (write.former_place(view.session(write.session)) for write in written)
    former = next(filter(None, formers), None) if change == "renamed" else None
    is_elsewhere = last.checkout is not None and repository not in (None, place.origin)
    is_outside = place.is_outside or is_elsewhere
    return {
        "path": absolute(last.path, view.session(last.session).project) if is_outside else place.path,
        "added": sum(write.added for write in written),
        "removed": sum(write.removed for write in written),
        "change": change,
        "renamed_from": former.path if former else None,
        "outside": is_outside,
        "edits": [edits[write] for write in written],
    }


def session_changes(view: Queries, number: int, with_diffs: bool, room: float = MOST_DIFF_CHARACTERS) -> SessionChanges:
    """The diffs that come after `room` characters of them are left out."""

    def when(run: Run) -> Moment:
        ts_us, _, event_id = run.order
        return moment(view.session(run.session), event_id, ts_us)

    session = view.session(number)
    done = work.of_sessions(view.db, [session]).get(session.key) or work.Work({}, [], [], None)
    edits = {}
    for write in sorted(write for written in done.files.values() for write in written):
        edits[write] = edit_row(view, write, with_diffs and room > 0)
        room -= len(edits[write]["diff"] or "")
    files = [_file_row(view, session.repository, place, written, edits) for place, written in done.files.items()]
    test: TestRow | None = None
    if done.tests and (totals := view.sessions(only=[number])[0]["changes"]):
        run, tests = done.tests
        test = {**when(run), "command": tests.command, "result": totals["tests"] or "unknown", "summary": tests.summary}
    return {
        "items": sorted(files, key=lambda row: (row["outside"], row["path"])),
        "next": None,
        "commits": [
            {**when(run), "sha": each.sha, "branch": each.branch, "subject": each.subject} for run, each in done.commits
        ],
        "pull_requests": [
            {**when(run), "url": each.url, "number": each.number, "title": each.title}
            for run, each in done.pull_requests
        ],
        "test": test,
    }
