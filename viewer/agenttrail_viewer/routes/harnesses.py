"""What the pages need to know of each harness. The viewer knows none itself: the CLI passes them in."""

from collections.abc import Sequence

from fastapi import APIRouter
from typing_extensions import TypedDict

from agenttrail_viewer.paging import Page


class HarnessRow(TypedDict):
    """A harness that a person can start. Its patterns are regular expressions for a tool's name in lower case."""

    name: str
    title: str
    command: str
    is_example: bool
    resume: str | None
    tool_families: dict[str, str]
    question_tools: str | None


def harness_routes(harnesses: Sequence[HarnessRow]) -> APIRouter:
    router = APIRouter()

    @router.get("/api/harnesses", tags=["read"])
    async def list_harnesses() -> Page[HarnessRow]:
        """The harnesses that this release knows, with the command that resumes a session of each."""
        return {"items": list(harnesses), "next": None}

    return router
