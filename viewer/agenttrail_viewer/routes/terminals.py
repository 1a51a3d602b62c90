"""The API's routes for recorded terminals: lines, replay, and download as asciicast."""

import json
from collections.abc import Iterator
from itertools import chain, islice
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
from agenttrail_viewer.paging import LINE_CURSOR, NUMBER_CURSOR, Page, PageParameters, decode_cursor, page
from agenttrail_viewer.views import view

_FRAMES_PER_READ = 200
_DEFAULT_SIZE = (80, 24)
_RESTORE_TERMINAL = "\x1b[?7h\x1b[?25h"  # Turns line wrapping and the cursor back on, for a replay in a real terminal.


class FrameRow(TypedDict):
    """Writing `body` to a terminal of that size, which shows the previous frame, makes it show this one."""

    ts: float
    size: tuple[int, int]
    body: str


class ClipParameters(PageParameters):
    session: str | None = Field(None, description="A session's id or key.")
    recording: str | None = Field(None, description="A recording's id.")


class LineParameters(ClipParameters):
    newest_first: bool = False
    seq: int | None = Field(None, ge=0, lt=2**62, description="Begin at the line with this `seq`.")


class FrameParameters(PageParameters):
    at: str | None = Field(None, description="Begin with the screen at this time.")


def frame_row(stored: StoredFrame) -> FrameRow:
    return {"ts": stored.ts, "size": stored.frame.size, "body": output(stored.frame)}


def _clips(queries: Queries, parameters: ClipParameters) -> list[Clip]:
    if parameters.session:
        return queries.terminal_of(parameters.session)
    return queries.recordings.named(parameters.recording) if parameters.recording else queries.recordings.clips()


def _replay(store: Store, recording: int) -> Iterator[list[StoredFrame]]:
    """Yield all frames, some at a time. Each list has a view of its own, so a slow download holds none open."""
    with view(store) as queries:
        frames = list(islice(queries.recordings.replay(recording, 0), _FRAMES_PER_READ))
    yield frames
    while len(frames) == _FRAMES_PER_READ:
        with view(store) as queries:
            frames = list(islice(queries.recordings.frames(recording, frames[-1].seq), _FRAMES_PER_READ))
        yield frames


def _json_lines(*values: object) -> str:
    return "".join(json.dumps(value) + "\n" for value in values)


def _asciicast(store: Store, clip: Clip) -> Iterator[str]:
    """Yield the whole recording in asciicast's version 2: a header, and then `[time, code, data]` for each event."""
    reads = _replay(store, clip.number)
    first = next(reads)
    size = first[0].frame.size if first else _DEFAULT_SIZE
    start = first[0].ts if first else clip.since
    width, height = size
    yield _json_lines(
        {"version": 2, "width": width, "height": height, "timestamp": int(start), "command": clip.command}
    )
    for frames in chain([first], reads):
        events = []
        for stored in frames:
            elapsed = round(stored.ts - start, 6)
            if stored.frame.size != size:
                size = stored.frame.size
                events.append([elapsed, "r", "{}x{}".format(*size)])
            events.append([elapsed, "o", output(stored.frame)])
        yield _json_lines(*events)
    if first:
        yield _json_lines([elapsed, "o", _RESTORE_TERMINAL])


def terminal_routes(store: Store) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["terminals"])

    @router.get("/recordings", response_model=Page[RecordingRow])
    def recordings(parameters: Annotated[ClipParameters, Query()]) -> JSONResponse:
        """One row for each clip of a recording that shows one session, oldest first."""
        with view(store) as queries:
            rows = list(enumerate(map(recording_row, _clips(queries, parameters)), 1))
        return JSONResponse(page(rows[decode_cursor(parameters.cursor, NUMBER_CURSOR) or 0 :], parameters.limit))

    @router.get("/terminal", response_model=Page[LineRow])
    def terminal(parameters: Annotated[LineParameters, Query()]) -> JSONResponse:
        """The lines of a session's terminal, or of one recording, in the order in which they appeared."""
        if not parameters.session and not parameters.recording:
            raise AgenttrailError("Name a `session` or a `recording`.")
        with view(store) as queries:
            after = decode_cursor(parameters.cursor, LINE_CURSOR)
            rows = queries.recordings.lines(_clips(queries, parameters), after, parameters.newest_first, parameters.seq)
            return JSONResponse(page(rows, parameters.limit))

    @router.get("/recordings/{recording}/frames", response_model=Page[FrameRow])
    def frames(recording: str, parameters: Annotated[FrameParameters, Query()]) -> JSONResponse:
        """What to write to a terminal to replay a recording. `ts` is in Unix seconds."""
        after = decode_cursor(parameters.cursor, NUMBER_CURSOR)
        with view(store) as queries:
            number = queries.recordings.named(recording)[0].number
            stored_frames = (
                queries.recordings.replay(number, parse_moment(parameters.at, store.clock()) or 0)
                if after is None
                else queries.recordings.frames(number, after)
            )
            return JSONResponse(page(((stored.seq, frame_row(stored)) for stored in stored_frames), parameters.limit))

    @router.get("/recordings/{recording}/cast")
    def cast(recording: str) -> StreamingResponse:
        """The whole recording, masked, as an asciicast file."""
        with view(store) as queries:
            clip = queries.recordings.named(recording)[0]
        name = recording if recording.isascii() and recording.replace("-", "").isalnum() else digest(recording)
        headers = {"Content-Disposition": f'attachment; filename="{name}.cast"'}
        return StreamingResponse(_asciicast(store, clip), headers=headers, media_type="application/x-asciicast")

    return router
