"""Lay out the rows of a Goose session as records, each of which can be read without the rows around it.

Goose marks neither the end of a turn nor a compaction, and after a compaction a result can come before its call.
"""

import json
import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC
from itertools import islice

from agenttrail.ids import digest
from agenttrail.times import LATEST, parse_time
from agenttrail_shippers.tables import Cursor, Entry
from agenttrail_shippers.values import Record, count, json_object, mapping, mappings, text

CALLS = ("toolRequest", "frontendToolRequest")
_APPROVALS = ("toolConfirmation", "toolConfirmationResponse")
_AFTER_A_SUMMARY = "Your context was compacted"
_ON_REQUEST = f"{_AFTER_A_SUMMARY} at the user's request"
_JUST_WRITTEN_S = 3
_MOST_WITHOUT_A_MESSAGE = 16  # Of the ledger's rows in a row. A summary's is one such.


def blocks_of(content: object) -> list[Record]:
    try:
        return mappings(json.loads(text(content)))
    except (ValueError, RecursionError):
        return []


@dataclass
class _Row:
    columns: Record
    blocks: list[Record]
    metadata: Record
    created: int
    text: str
    is_shown: bool  # To the person. The other rows are for the model alone.
    is_summary: bool = False
    is_settled: bool = True  # No later row bears on it or on an earlier one.
    ends_turn: bool = False

    @property
    def written_at(self) -> float:
        return parse_time(self.columns.get("timestamp"), UTC) or 0

    @property
    def is_typed(self) -> bool:
        return self.columns["role"] == "user" and any(each.get("type") in ("text", "image") for each in self.blocks)

    @property
    def is_response(self) -> bool:
        is_notice = all(each.get("type") in ("systemNotification", "actionRequired") for each in self.blocks)
        return self.columns["role"] == "assistant" and not is_notice


def _row(columns: Record) -> _Row:
    blocks, metadata = blocks_of(columns["content_json"]), json_object(columns.get("metadata_json"))
    created = count(columns["created_timestamp"])
    said = "\n".join(text(each.get("text")) for each in blocks if each.get("type") == "text")
    is_shown = metadata.get("userVisible") is not False
    return _Row(columns, blocks, metadata, created // 1000 if created > LATEST else created, said, is_shown)


def _mark_compactions(rows: Sequence[_Row]) -> None:
    """A compaction adds a summary, a hidden reply, and unless it was asked for, the latest prompt once more.

    Some releases show that repeat and hide the prompt itself, which is undone here.
    """
    prompts: dict[str, _Row] = {}
    repeat_at = None
    for index, row in enumerate(rows):
        if index == repeat_at and row.is_typed and row.created <= rows[index - 1].created + 1:
            if row.is_shown and row.text in prompts:
                prompts[row.text].is_shown = True
            row.is_shown = False
        elif row.is_typed:
            prompts[row.text] = row
        elif index and not row.is_shown and row.text.startswith(_AFTER_A_SUMMARY):
            rows[index - 1].is_summary, rows[index - 1].is_settled, row.is_settled = True, False, False
            repeat_at = None if row.text.startswith(_ON_REQUEST) else index + 1


def _pair_calls(rows: Sequence[_Row]) -> None:
    """Give each call its result as `answer`: the next one with its id, or else one that came just before it.

    A request for approval and the reply to it are added too, each under its `actionType`.
    """
    calls: dict[str, deque[Record]] = {}
    early: dict[str, Record] = {}
    for row in rows:
        if row.is_typed and row.is_shown and not row.metadata.get("steer"):
            calls, early = {}, {}
        for block in row.blocks:
            name = text(block.get("id"))
            if block.get("type") in CALLS:
                block["answer"], block["written_at"] = early.pop(name, None), row.written_at
                if not block["answer"]:
                    calls.setdefault(name, deque()).append(block)
            elif block.get("type") == "actionRequired":
                action = mapping(block.get("data"))
                if action.get("actionType") in _APPROVALS and (waiting := calls.get(text(action.get("id")))):
                    waiting[0][action["actionType"]] = action | {"created": row.created}
            elif block.get("type") == "toolResponse":
                block["created"] = row.created
                if name not in calls:
                    early[name] = block
                    continue
                call = calls[name].popleft()
                call["answer"] = block
                if row.written_at > call["written_at"]:  # So the call was stored while it ran.
                    block["ended_at"] = row.written_at
                if not calls[name]:
                    del calls[name]
        row.is_settled = row.is_settled and not calls and not early


def _mark_turn_ends(rows: Sequence[_Row]) -> None:
    """A turn ends with a reply that has no call, unless more of the model's rows follow it."""
    following: _Row | None = None
    for row in reversed(rows):
        row.is_settled = row.is_settled and following is not None
        if row.is_shown and (row.is_response or row.is_typed):
            has_call = any(each.get("type") in CALLS for each in row.blocks)
            row.ends_turn = row.is_response and not has_call and not (following and following.is_response)
            following = row


def _usage(spent: Record, about: Record) -> Entry:
    return Entry({"role": "ledger", "spent": spent, "about": about}, 0)


def _place_of_usage(row: _Row, unspent: deque[Record]) -> int:
    """Return the index of the ledger's row that paid for the message, or -1. A copied message has none."""
    if noted := mapping(row.metadata.get("usage")):
        tokens = noted.get("inputTokens"), noted.get("outputTokens")
        for index, spent in enumerate(islice(unspent, _MOST_WITHOUT_A_MESSAGE)):
            if tokens == (spent["input_tokens"], spent["output_tokens"]):
                return index if count(spent["created_timestamp"]) >= row.created else -1
    return -1


def entries(messages: Sequence[Record], ledger: Sequence[Record], after: Cursor) -> Iterator[Entry]:
    """Yield the messages, and each row of the ledger before the message that it paid for, or else in its own turn."""
    rows, unspent, last_spent = [_row(columns) for columns in messages], deque(ledger), after.beside
    _mark_compactions(rows)
    _pair_calls(rows)
    _mark_turn_ends(rows)
    for row in rows:
        name = text(row.columns.get("message_id"))
        while unspent and count(unspent[0]["created_timestamp"]) < row.created and row.is_typed and row.is_shown:
            last_spent = unspent[0]["id"]
            yield _usage(unspent.popleft(), {})
        for rows_before in range(_place_of_usage(row, unspent), -1, -1):
            last_spent = unspent[0]["id"]
            yield _usage(unspent.popleft(), {} if rows_before else row.metadata["usage"])
        record = {name: getattr(row, name) for name in ("blocks", "metadata", "created", "text", "ends_turn")}
        record |= {"is_shown": row.is_shown, "is_summary": row.is_summary, "is_typed": row.is_typed}
        record |= {"role": row.columns["role"], "key": digest(name, row.created, row.text)}
        # Where a reply and its calls are rows of their own, each is written by itself.
        is_early = row is rows[-1] and row.ends_turn and abs(time.time() - row.written_at) < _JUST_WRITTEN_S
        is_savable = row.is_settled and isinstance(row.columns["id"], int)
        cursor = Cursor(row.columns["id"], name, count(last_spent)) if is_savable else None
        yield Entry(record, len(text(row.columns["content_json"])), cursor, is_early)
    for spent in unspent:
        yield _usage(spent, {})
