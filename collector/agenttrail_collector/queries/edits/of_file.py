"""The writes to one file, in any worktree or clone of its repository."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from agenttrail.cleaning import repair
from agenttrail.events import agent_name
from agenttrail.repositories.names import is_called, short_name
from agenttrail_collector.changes import writes
from agenttrail_collector.changes.rows import WriteRow
from agenttrail_collector.changes.writes import Place, Write
from agenttrail_collector.queries.edits.of_session import edit_row, moment
from agenttrail_collector.queries.events import KEPT, Position
from agenttrail_collector.queries.sessions import Queries
from agenttrail_collector.sessions.summary import unpack_summary

_NAMED = f"""SELECT {writes.COLUMNS} FROM writes WHERE (name = ?2 OR former_name = ?2)
    AND EXISTS (SELECT 1 FROM {KEPT.replace("?", "?1")} AND sessions.number = session)"""
_CHECKED_OUT = """SELECT DISTINCT json_extract(about, '$.repository') FROM sessions
    WHERE json_extract(about, '$.checkout') = ?"""


class _Candidate(NamedTuple):
    write: Write
    place: Place
    full_path: str


def _candidates(view: Queries, path: str) -> Iterator[_Candidate]:
    """Yield the writes to files of that name. A renaming is a write to both names."""
    for write in map(Write._make, view.db.execute(_NAMED, (view.floor, writes.name_of(path)))):
        session = view.session(write.session)
        for logged in filter(None, (write.path, write.renamed_from)):
            place = write._replace(path=logged).place(session)
            yield _Candidate(write, place, writes.absolute(logged, session.project))


def _places_at(view: Queries, full_path: str, candidates: Sequence[_Candidate]) -> set[Place]:
    """Say which file an absolute path is, from what the logs tell of the folders above it."""
    if written_there := {each.place for each in candidates if each.full_path == full_path}:
        return written_there
    found = set()
    for place in {each.place for each in candidates if full_path.endswith(f"/{each.place.path}")}:
        folder = full_path.removesuffix(f"/{place.path}")
        known = {repository for (repository,) in view.db.execute(_CHECKED_OUT, (folder,))}
        if place.origin in known or (not known and writes.name_of(folder) == short_name(place.origin)):
            found.add(place)
    return found


def writes_to(
    view: Queries, path: str, repository: str | None = None, before: Position | None = None
) -> Iterator[tuple[Position, WriteRow]]:
    """Yield them newest first. `path` is absolute, or from the root of the repository, or of any."""
    path = writes.normal(repair(path))
    candidates = [*_candidates(view, path)]
    places = _places_at(view, path, candidates) if writes.is_absolute(path) else set()
    places |= {each.place for each in candidates if each.place.path == path}
    chosen = {
        each.write
        for each in candidates
        if each.place in places and (not repository or is_called(each.place.origin, repository))
    }
    for write in sorted(chosen, reverse=True):
        if (position := (write.ts_us, write.seq, write.id, write.session)) < (before or (2**63,)):
            yield position, _write_row(view, write)


def _write_row(view: Queries, write: Write) -> WriteRow:
    session = view.session(write.session)
    place, (repository, checkout) = write.place(session), write.home(session)
    (summary,) = view.db.execute("SELECT summary FROM sessions WHERE number = ?", (write.session,)).fetchone()
    return {
        "path": place.path,
        **moment(session, write.id, write.ts_us),
        "root_key": session.root_key,
        "harness": session.harness,
        "agent": agent_name(session.agent, session.project, session.harness),
        "title": unpack_summary(summary).title,
        "host": session.host,
        "repository": None if place.is_outside else repository,
        "branch": session.branch if checkout == session.checkout and not place.is_outside else None,
        "checkout": None if place.is_outside else checkout,
        "tool": edit_row(view, write)["tool"],
        "change": write.change,
        "added": write.added,
        "removed": write.removed,
    }
