"""What a session changed, who wrote to a file, and where open sessions collide."""

from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse
from pydantic import Field

from agenttrail_collector.changes.rows import CollisionRow, SessionChanges, WriteRow
from agenttrail_collector.queries.edits.collisions import collisions
from agenttrail_collector.queries.edits.of_file import writes_to
from agenttrail_collector.queries.edits.of_session import session_changes
from agenttrail_collector.store.writer import Store
from agenttrail_viewer.paging import EVENT_CURSOR, Page, PageParameters, decode_cursor, page
from agenttrail_viewer.views import FastJsonResponse, view

WithDiffs = Annotated[bool, Query(description="Give each edit's `diff`, up to 8 million characters in all.")]
Involving = Annotated[str | None, Query(description="Only those of this session, by id or key.")]


class FileParameters(PageParameters):
    path: str = Field(min_length=1, description="From the repository's root, or absolute on an agent's host.")
    repository: str | None = Field(None, description="Only in this repository.")


def edit_routes(store: Store) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["read"])

    @router.get("/sessions/{session:path}/changes", response_model=SessionChanges)
    def changes_of_session(session: str, diffs: WithDiffs = False) -> JSONResponse:
        """The files that a session and its subagents edited, their commits and pull requests, and the latest tests.

        Edits that shell commands made are not seen.
        """
        with view(store) as queries:
            return FastJsonResponse(session_changes(queries, queries.find(session)[0], diffs))

    @router.get("/file", response_model=Page[WriteRow])
    def file(parameters: Annotated[FileParameters, Query()]) -> JSONResponse:
        """The writes to a file in all the worktrees and clones of its repository, newest first."""
        with view(store) as queries:
            before = decode_cursor(parameters.cursor, EVENT_CURSOR)
            rows = writes_to(queries, parameters.path, parameters.repository, before)
            return FastJsonResponse(page(rows, parameters.limit))

    @router.get("/collisions", response_model=Page[CollisionRow])
    def colliding(session: Involving = None) -> JSONResponse:
        """The files that more than one open session has written, the latest collision first."""
        with view(store) as queries:
            return FastJsonResponse({"items": collisions(queries, session), "next": None})

    return router
