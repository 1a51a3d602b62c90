"""Print who changed what: `changes`, `file` and `collisions`."""

import math
import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from agenttrail.cleaning import one_line, repair
from agenttrail.repositories.locator import Locator
from agenttrail.settings import Settings
from agenttrail_cli.listing import local_time, print_rows, store_path
from agenttrail_cli.printing import note
from agenttrail_cli.wiring.shipping import this_machine
from agenttrail_collector.changes.rows import CollisionRow, FileRow, Lines, SessionChanges, WriteRow
from agenttrail_collector.queries.edits.collisions import collisions
from agenttrail_collector.queries.edits.of_file import writes_to
from agenttrail_collector.queries.edits.of_session import session_changes
from agenttrail_collector.queries.sessions import Queries, reading

_UNSEEN = "Edits that shell commands made are not seen."
_PARTIAL = "not all lines are logged"
_WRITES_SHOWN = 50
_LONGEST_PATH = 1000


def _lines(row: Lines) -> str:
    return f"{'+' + str(row['added']):>6} {'-' + str(row['removed']):>6}"


def _file_line(row: FileRow) -> str:
    remark = f"renamed from {row['renamed_from']}" if row["renamed_from"] else row["change"]
    remarks = ", ".join(filter(None, ("" if remark == "modified" else remark, _PARTIAL if row["partial"] else "")))
    line = one_line(f"{row['path']} ({remarks})" if remarks else row["path"], _LONGEST_PATH)
    return "\n".join([f"{_lines(row)}  {line}", *(f"{edit['diff']}\n" for edit in row["edits"] if edit["diff"])])


def _other_work(done: SessionChanges) -> Iterator[str]:
    for commit in done["commits"]:
        yield " ".join(filter(None, ("Commit", commit["sha"], commit["subject"])))
    for request in done["pull_requests"]:
        yield " ".join(filter(None, ("Pull request", request["url"], request["title"])))
    if test := done["test"]:
        how = "Tests with an unknown result" if test["result"] == "unknown" else f"Tests {test['result']}"
        yield f"{how}: {test['command']}" + (f" ({test['summary']})" if test["summary"] else "")


def changes(settings: Settings, session: str, with_diffs: bool, as_json: bool) -> None:
    with reading(store_path(settings)) as queries:
        done = session_changes(queries, queries.find(repair(session))[0], with_diffs, room=math.inf)
    print_rows(done["items"], as_json, _file_line, "No edits are recorded.")
    if not as_json:
        for line in _other_work(done):
            print(line)
        note(_UNSEEN)


def _meanings(path: str, locator: Locator) -> Iterator[tuple[str, str | None]]:
    """Yield what a typed path may mean, the likeliest first: each a path and the repository that it is in."""
    full_path = os.path.abspath(os.path.expanduser(path))
    real_path = os.path.realpath(full_path)
    root, repository = locator.place_of(real_path) or (None, None)
    if root:
        yield os.path.relpath(real_path, root), repository
    yield from dict.fromkeys([(full_path, None), (real_path, None)])
    if not os.path.isabs(path):
        if root:
            yield path, repository
        if not (root and os.path.lexists(full_path)):
            yield path, None


def _writes(queries: Queries, meanings: Iterable[tuple[str, str | None]]) -> Iterator[WriteRow]:
    for meaning in meanings:
        rows = (row for _, row in writes_to(queries, *meaning))
        if first := next(rows, None):
            return chain([first], rows)
    return iter(())


def _write_line(row: WriteRow) -> str:
    who = f"{row['session_key'][:8]} {one_line(row['agent'], 14):14} {one_line(row['harness'], 11):11}"
    change = "" if row["change"] == "modified" else row["change"]
    facts = (change, row["branch"], f"{row['host']}:{row['checkout'] or row['path']}", row["title"])
    return f"{local_time(row['ts'], '%m-%d %H:%M:%S')} {who} {_lines(row)}  {one_line(' · '.join(filter(None, facts)))}"


def file(settings: Settings, path: str, repository: str | None, limit: int | None, as_json: bool) -> None:
    with reading(store_path(settings)) as queries:
        locator = this_machine(settings).locator()
        rows = _writes(queries, [(path, repair(repository))] if repository else _meanings(path, locator))
        shown = islice(rows, limit or (None if as_json else _WRITES_SHOWN))
        print_rows(shown, as_json, _write_line, f"No write to that file is recorded. {_UNSEEN}")
        if not as_json and next(rows, None):
            note("There are more. Raise --limit to see them.")


def _collision_lines(row: CollisionRow) -> str:
    heading = one_line(" in ".join(filter(None, (row["path"], row["repository"]))), _LONGEST_PATH)
    lines = (
        f"  {each['key'][:8]} {one_line(each['agent'], 14):14} {each['state']:8} {_lines(each)}  {each['title'] or ''}"
        for each in row["sessions"]
    )
    return "\n".join([heading, *lines])


def list_collisions(settings: Settings, session: str | None, as_json: bool) -> None:
    with reading(store_path(settings)) as queries:
        rows = collisions(queries, session and repair(session))
    print_rows(rows, as_json, _collision_lines, "No two open sessions have written the same file.")
