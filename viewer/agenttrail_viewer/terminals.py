"""The API's routes for recorded terminals: lines, replay, and download as asciicast."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import Field
from typing_extensions import TypedDict

from agenttrail.errors import AgenttrailError
from agenttrail.ids import digest
from agenttrail.times import parse_moment
from agenttrail_collector.queries.sessions import Queries
from agenttrail_collector.store.writer import Store
from agenttrail_collector.terminals.frames import output
from agenttrail_collector.terminals.recordings import Clip, LineRow, RecordingRow, StoredFrame, recording_row
from agenttrail_viewer.paging import LINE_CURSOR, NUMBER_CURSOR, Page, Paged, page, position
from agenttrail_viewer.views import view

_FRAMES_A_READ = 200


class FrameRow(TypedDict):
    """`body` takes a terminal of that size from the frame before to this one."""

    ts: float
    size: tuple[int, int]
    body: str


class Scope(Paged):
    session: str | None = Field(None, description="A session's id or key.")
    recording: str | None = Field(None, description="A recording's id.")


class LineParameters(Scope):
    newest_first: bool = False


class FrameParameters(Paged):
    at: str | None = Field(None, description="Begin with the screen at this time.")


def frame_row(stored: StoredFrame) -> FrameRow:
    return {"ts": stored.ts, "size": stored.frame.size, "body": output(stored.frame)}


def _clips(queries: Queries, asked: Scope) -> list[Clip]:
    if asked.session:
        return queries.terminal_of(asked.session)
    return queries.recordings.named(asked.recording) if asked.recording else queries.recordings.clips()


def _asciicast(store: Store, clip: Clip) -> Iterator[str]:
    """Version 2. Each piece is read in a view of its own, so that a slow download holds nothing open."""
    after, began, size = None, clip.since, None
    while True:
        with view(store) as queries:
            recordings = queries.recordings
            stored_frames = list(
                islice(
                    recordings.replay(clip.number, 0) if after is None else recordings.frames(clip.number, after),
                    _FRAMES_A_READ,
                )
            )
        entries: list[object] = []
        if after is None:
            size, began = (stored_frames[0].frame.size, stored_frames[0].ts) if stored_frames else ((80, 24), began)
            entries.append(
                {"version": 2, "width": size[0], "height": size[1], "timestamp": int(began), "command": clip.command}
            )
        for stored in stored_frames:
            at = round(stored.ts - began, 6)
            entries += [[at, "r", "{}x{}".format(*stored.frame.size)]] if stored.frame.size != size else []
            entries.append([at, "o", output(stored.frame)])
            after, size, last = stored.seq, stored.frame.size, at
        if len(stored_frames) < _FRAMES_A_READ and after is not None:  # Leave a real terminal as it was found.
            entries.append([last, "o", "\x1b[?7h\x1b[?25h"])
        yield "".join(json.dumps(entry) + "\n" for entry in entries)
        if len(stored_frames) < _FRAMES_A_READ:
            return


def terminal_routes(store: Store) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["terminals"])

    @router.get("/recordings", response_model=Page[RecordingRow])
    def recordings(asked: Annotated[Scope, Query()]) -> JSONResponse:
        """One row for each clip of a recording that shows one session, oldest first."""
        with view(store) as queries:
            rows = list(enumerate(map(recording_row, _clips(queries, asked)), 1))
        return JSONResponse(page(rows[position(asked.cursor, NUMBER_CURSOR) or 0 :], asked.limit))

    @router.get("/terminal", response_model=Page[LineRow])
    def terminal(asked: Annotated[LineParameters, Query()]) -> JSONResponse:
        """The lines of a session's terminal, or of one recording, in the order in which they appeared."""
        if not asked.session and not asked.recording:
            raise AgenttrailError("Name a `session` or a `recording`.")
        with view(store) as queries:
            rows = queries.recordings.lines(
                _clips(queries, asked), position(asked.cursor, LINE_CURSOR), asked.newest_first
            )
            return JSONResponse(page(rows, asked.limit))

    @router.get("/recordings/{recording}/frames", response_model=Page[FrameRow])
    def frames(recording: str, asked: Annotated[FrameParameters, Query()]) -> JSONResponse:
        """What to write to a terminal to replay a recording. `ts` is in Unix seconds."""
        after = position(asked.cursor, NUMBER_CURSOR)
        with view(store) as queries:
            number = queries.recordings.named(recording)[0].number
            stored_frames = (
                queries.recordings.replay(number, parse_moment(asked.at, store.clock()) or 0)
                if after is None
                else queries.recordings.frames(number, after)
            )
            return JSONResponse(page(((stored.seq, frame_row(stored)) for stored in stored_frames), asked.limit))

    @router.get("/recordings/{recording}/cast")
    def cast(recording: str) -> StreamingResponse:
        """The whole recording, masked, as an asciicast file."""
        with view(store) as queries:
            clip = queries.recordings.named(recording)[0]
        name = recording if recording.isascii() and recording.replace("-", "").isalnum() else digest(recording)
        headers = {"Content-Disposition": f'attachment; filename="{name}.cast"'}
        return StreamingResponse(_asciicast(store, clip), headers=headers, media_type="application/x-asciicast")

    return router
