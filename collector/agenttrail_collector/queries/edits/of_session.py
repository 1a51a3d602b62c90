"""What one session and its subagents changed."""

from agenttrail.events import Session
from agenttrail.times import iso
from agenttrail_collector.changes import work
from agenttrail_collector.changes.rows import EditRow, FileRow, Moment, SessionChanges, TestRow
from agenttrail_collector.changes.runs import Run
from agenttrail_collector.changes.writes import Change, Place, Write, is_absolute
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
        "partial": bool(event.typed_data["partial"]),
        "diff": event.body or "" if with_diff else None,
    }


def _overall(written: list[Write]) -> Change:
    changes = [write.change for write in written]
    if changes[-1] == "deleted":
        return "deleted"
    return "created" if changes[0] == "created" else "renamed" if "renamed" in changes else "modified"


def _shown_path(session: Session, place: Place, last: Write, is_only_origin: bool) -> str:
    """A file of another repository goes by its absolute path, unless that lies within the session's own."""
    if last.checkout is None or place.origin == session.repository or (is_only_origin and not session.repository):
        return place.path
    root = session.checkout or session.project
    return last.path.removeprefix(f"{root}/") if root else last.path


def _file_row(view: Queries, path: str, place: Place, written: list[Write], edits: dict[Write, EditRow]) -> FileRow:
    change = _overall(written)
    formers = (write.former_place(view.session(write.session)) for write in written)
    former = next(filter(None, formers), None) if change == "renamed" else None
    return {
        "path": path,
        "added": sum(write.added for write in written),
        "removed": sum(write.removed for write in written),
        "change": change,
        "renamed_from": former.path if former else None,
        "outside": place.is_outside or is_absolute(path),
        "partial": any(edits[write]["partial"] for write in written),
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
    is_only_origin = len({place.origin for place in done.files if not place.is_outside}) == 1
    files = [
        _file_row(view, _shown_path(session, place, written[-1], is_only_origin), place, written, edits)
        for place, written in done.files.items()
    ]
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
