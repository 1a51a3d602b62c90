"""The API for bookmarks, the one kind of content that people write themselves."""

import secrets
from typing import Annotated

from fastapi import APIRouter
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field
from typing_extensions import TypedDict

from agenttrail.bookmarks import MAX_LABEL, Bookmark, clean_label
from agenttrail.cleaning import MAX_NAME, name, repair
from agenttrail.errors import NotFound
from agenttrail.times import iso, parse_time
from agenttrail_collector.queries.sessions import Queries
from agenttrail_collector.store import bookmark_store
from agenttrail_collector.store.writer import Store
from agenttrail_viewer.paging import Page
from agenttrail_viewer.views import view


def _label(text: str) -> str:
    if not (label := clean_label(text)):
        raise ValueError("a label cannot be blank")
    return label


def _time(value: object) -> float:
    if (ts := parse_time(value)) is None:
        raise ValueError("write an ISO 8601 time in the years 2000 to 2099, as in 2026-12-31T09:00:00Z")
    return ts


class BookmarkLabel(BaseModel):
    label: Annotated[
        str,
        Field(max_length=MAX_LABEL),
        # A script that cuts a label from an event's text can split a surrogate pair, which leaves invalid text.
        BeforeValidator(lambda value: repair(value) if isinstance(value, str) else value),
        AfterValidator(_label),
    ]


class NewBookmark(BookmarkLabel):
    session: str = Field(min_length=1, max_length=MAX_NAME, description="A session's id or key.")
    ts: Annotated[float, BeforeValidator(_time, json_schema_input_type=str)]
    event_id: str | None = Field(None, max_length=MAX_NAME)


class BookmarkRow(TypedDict):
    id: str
    session_key: str
    session_id: str
    harness: str
    agent: str
    repository: str | None
    branch: str | None
    host: str | None
    title: str | None
    ts: str
    label: str
    event_id: str | None


def bookmark_rows(queries: Queries, reference: str | None = None) -> list[BookmarkRow]:
    """Return the bookmarks of a session and its subagents, or of all sessions, in time order."""
    marks = queries.bookmarks(queries.scope(reference))
    sessions = {row["key"]: row for row in queries.sessions(only=[number for number, _ in marks])} if marks else {}
    return [
        {
            "id": mark.id,
            "session_key": session["key"],
            "session_id": session["session_id"],
            "harness": session["harness"],
            "agent": session["agent"],
            "repository": session["repository"],
            "branch": session["branch"],
            "host": session["host"],
            "title": session["title"],
            "ts": iso(mark.ts),
            "label": mark.label,
            "event_id": mark.event_id,
        }
        for number, mark in marks
        if (session := sessions.get(queries.session(number).key))
    ]


def bookmark_routes(store: Store) -> APIRouter:
    router = APIRouter(prefix="/api/bookmarks", tags=["bookmarks"])

    def row_of(bookmark_id: str) -> BookmarkRow:
        with view(store) as queries:
            if row := next((row for row in bookmark_rows(queries) if row["id"] == bookmark_id), None):
                return row
        raise NotFound(f"The session of bookmark {bookmark_id!r} is not in the store.")

    @router.get("")
    def bookmarks(session: str | None = None) -> Page[BookmarkRow]:
        """Every bookmark in time order, or those of one session, by id or key, and its subagents."""
        with view(store) as queries:
            return {"items": bookmark_rows(queries, session), "next": None}

    @router.post("", status_code=201)
    def add(new: NewBookmark) -> BookmarkRow:
        """Mark a moment. Its session is then kept past the retention."""
        with view(store) as queries:
            session = queries.session(queries.find(new.session)[0])
        bookmark_id = secrets.token_hex(8)
        event_id = name(new.event_id or "") or None
        store.receive([], {}, bookmarks=[Bookmark(session, bookmark_id, new.ts, new.label, store.clock(), event_id)])
        return row_of(bookmark_id)

    @router.patch("/{bookmark:path}")
    def rename(bookmark: str, change: BookmarkLabel) -> BookmarkRow:
        with store.writing() as db:
            bookmark_store.relabel(db, bookmark, change.label, store.clock())
        return row_of(bookmark)

    @router.delete("/{bookmark:path}", status_code=204)
    def delete(bookmark: str) -> None:
        with store.writing() as db:
            bookmark_store.relabel(db, bookmark, None, store.clock())

    return router
