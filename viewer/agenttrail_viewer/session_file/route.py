"""The API's route that downloads a session."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query
from fastapi.responses import Response

from agenttrail_collector.queries.sessions import viewing
from agenttrail_collector.store.writer import Store
from agenttrail_viewer.session_file.reading import read_document

_TIME_LIMIT_S = 120  # It reads a whole session, where other requests read a page.
_MEDIA_TYPES = {"html": "text/html", "md": "text/markdown"}
Extension = Annotated[Literal["html", "md"], Query(alias="format", description="HTML or Markdown.")]


def session_file_routes(store: Store) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["read"])

    @router.get("/sessions/{session:path}/export", response_class=Response)
    def export(session: str, extension: Extension = "html") -> Response:
        """A session with its subagents and changes, masked, as the file that `agenttrail export` writes."""
        from agenttrail_viewer.session_file.forms import RENDERERS  # Its libraries would slow every start.

        with viewing(store.readers, store.clock(), _TIME_LIMIT_S) as queries:
            document = read_document(queries, session)
        headers = {"Content-Disposition": f'attachment; filename="session-{document.key[:8]}.{extension}"'}
        text = "".join(RENDERERS[f".{extension}"](document))
        return Response(text, headers=headers, media_type=_MEDIA_TYPES[extension])

    return router
