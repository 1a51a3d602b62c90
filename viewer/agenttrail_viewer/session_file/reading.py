"""Read a session, its subagents and their changes from the store into a document."""

import math
from collections.abc import Iterator, Mapping, Sequence

from agenttrail.times import iso
from agenttrail_collector.changes.rows import FileRow, Lines, SessionChanges
from agenttrail_collector.queries.edits.of_session import session_changes
from agenttrail_collector.queries.sessions import Queries
from agenttrail_collector.queries.usage.text import format_cost
from agenttrail_collector.sessions.rows import SessionRow
from agenttrail_viewer.session_file.document import Block, Document, Entry, Fact, Section
from agenttrail_viewer.session_file.transcript import entries_of
from agenttrail_viewer.session_file.wording import counted, duration, joined, masked, masked_line, moment

_NOT_RECORDED = "not recorded"
_UNSEEN = "Edits that shell commands made are not seen."


def _facts(named: Mapping[str, str | None]) -> list[Fact]:
    return [(name, masked_line(value)) for name, value in named.items() if value]


def _cost(rows: Sequence[SessionRow]) -> str:
    costs = [row["cost_usd"] for row in rows if row["cost_usd"] is not None]
    unpriced = sum(row["unpriced_responses"] for row in rows)
    return format_cost(sum(costs) if costs else None, unpriced) if costs or unpriced else _NOT_RECORDED


def _tokens(rows: Sequence[SessionRow]) -> str:
    counts = {
        "in": sum(row["input_tokens"] or 0 for row in rows),
        "out": sum(row["output_tokens"] or 0 for row in rows),
        "cache read": sum(row["cache_read_tokens"] or 0 for row in rows),
        "cache write": sum(row["cache_write_tokens"] or 0 for row in rows),
    }
    return ", ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)


def _when(row: SessionRow) -> str:
    return moment(row["started_at"]) + (f", for {duration(row['duration_s'])}" if row["duration_s"] else "")


def _lines(row: Lines) -> str:
    return f"+{row['added']:,} -{row['removed']:,}"


def _heading(family: Sequence[SessionRow]) -> list[Fact]:
    """The models, tokens and cost are those of the whole family, which the file holds."""
    row, *subagents = family
    changed = row["changes"]
    files = f"{counted(changed['files'], 'file')}, {_lines(changed)}" if changed and changed["files"] else None
    share = f", of which {_cost(subagents)} by {counted(len(subagents), 'subagent')}"
    return _facts(
        {
            "Agent": joined(row["harness"], row["agent"], row["ticket"]),
            "Repository": row["repository"],
            "Branch": row["branch"],
            "Folder": " on ".join(filter(None, (row["project"], row["host"]))) if row["project"] else None,
            "Host": None if row["project"] else row["host"],
            "Started": _when(row),
            "State": joined(row["state"], row["state_reason"]),
            "Model": joined(*(model for each in family for model in each["models"])) or _NOT_RECORDED,
            "Tokens": _tokens(family),
            "Cost": _cost(family) + (share if any(each["cost_usd"] for each in subagents) else ""),
            "Changed": files,
            "Forked from": row["parent_session_id"] if row["relation"] == "fork" else None,
            "Session": row["session_id"],
        }
    )


def _subagent(place: int, row: SessionRow) -> Section:
    facts = {"Started": _when(row), "Model": joined(*row["models"]), "Cost": _cost([row]), "Session": row["session_id"]}
    note = "The harness started it for its own ends." if row["helper"] else ""
    return Section(f"Subagent {place}", masked_line(row["title"]), _facts(facts), note)


def _file(row: FileRow) -> Entry:
    edits = [edit for edit in row["edits"] if edit["diff"]]
    former = [f"from {masked_line(row['renamed_from'])}"] if row["renamed_from"] else []
    return Entry(
        "call",
        row["change"].capitalize(),
        gist=masked_line(row["path"]),
        remarks=[*former, _lines(row)],
        blocks=[
            Block("diff", masked(edit["diff"]), joined(masked_line(edit["tool"]), moment(edit["ts"]), _lines(edit)))
            for edit in edits
        ],
    )


def _other_work(done: SessionChanges) -> Iterator[tuple[str, str]]:
    for commit in done["commits"]:
        yield "Commit", joined(commit["sha"], commit["branch"], commit["subject"])
    for request in done["pull_requests"]:
        yield "Pull request", joined(request["url"], request["title"])
    if test := done["test"]:
        yield "Latest tests", joined(test["result"], test["command"], test["summary"])


def _changes(done: SessionChanges) -> Section:
    facts = [(name, masked_line(value) or _NOT_RECORDED) for name, value in _other_work(done)]
    note = _UNSEEN if done["items"] else f"No edits are recorded. {_UNSEEN}"
    return Section("Changes", facts=facts, note=note, entries=[*map(_file, done["items"])])


def _terminal(queries: Queries, key: str) -> Iterator[Entry]:
    """Each clip's lines are masked as one text, because a secret can take several."""
    for clip in queries.recordings.of_session(key):
        text = masked("\n".join(line["text"] for _, line in queries.recordings.lines([clip])))
        remarks = [] if clip.exit_code is None else [f"exit status {clip.exit_code}"]
        blocks = [Block("code", text)] if text else []
        yield Entry("call", "Terminal", iso(clip.since), masked_line(clip.command), remarks=remarks, blocks=blocks)


def read_document(queries: Queries, reference: str) -> Document:
    numbers = queries.find(reference, subagents=True)
    number_of = {queries.session(number).key: number for number in numbers}
    rows = queries.sessions(only=numbers)
    family = sorted(rows, key=lambda row: (number_of[row["key"]] != numbers[0], row["started_at"], row["key"]))
    session, *subagents = family
    transcript, *others = Section("Transcript"), *(_subagent(place, row) for place, row in enumerate(subagents, 1))

    started: dict[str | None, dict[str, list[Section]]] = {}
    for row, section in zip(subagents, others, strict=True):
        for name in filter(None, (row["spawn_call_id"], row["session_id"])):
            started.setdefault(row["parent_key"], {}).setdefault(name, []).append(section)
    for row, section in zip(family, (transcript, *others), strict=True):
        events = (event for _, event in queries.events([number_of[row["key"]]]))
        section.entries = entries_of(events, started.get(row["key"], {}))

    if all(entry.role == "note" for entry in transcript.entries):
        transcript.entries[:0] = _terminal(queries, session["key"])
    if not transcript.entries:
        transcript.note = "No prompt, reply or output is recorded."
    return Document(
        key=session["key"],
        title=masked_line(session["title"] or session["session_id"]),
        facts=_heading(family),
        sections=[transcript, *others, _changes(session_changes(queries, numbers[0], True, room=math.inf))],
        footer=f"Exported by agenttrail on {moment(iso(queries.now))}. Times are in UTC, and costs are at list prices "
        "unless the harness reported them. The secrets that agenttrail recognises are masked.",
    )
