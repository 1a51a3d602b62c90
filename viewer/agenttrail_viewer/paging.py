"""Pages of rows, and the opaque cursors between them."""

import base64
import json
from collections.abc import Iterable
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, Field, TypeAdapter
from typing_extensions import TypedDict

from agenttrail.errors import AgenttrailError
from agenttrail_collector.queries.rows import SessionRow

_MAX_PAGE_CHARACTERS = 8_000_000
T = TypeVar("T")
Whole = Annotated[int, Field(ge=-(2**63), lt=2**63)]
EVENT_CURSOR = TypeAdapter(tuple[Whole, Whole, str, Whole])
LINE_CURSOR = TypeAdapter(tuple[Whole, Whole])
NUMBER_CURSOR: TypeAdapter[int] = TypeAdapter(Annotated[Whole, Field(ge=0)])
SESSION_CURSOR = TypeAdapter(tuple[str, str])


class Page(TypedDict, Generic[T]):
    items: list[T]
    next: str | None


class Paged(BaseModel):
    limit: int = Field(1000, ge=1, le=10_000)
    cursor: str | None = Field(None, description="The `next` of the page before.")


def cursor_of(place: object) -> str:
    return base64.urlsafe_b64encode(json.dumps(place).encode()).decode().rstrip("=")


def page(rows: Iterable[tuple[object, Any]], limit: int, body_limit: int | None = None) -> dict[str, Any]:
    """Take rows, each with its position, until the page is full. `next` resumes after the last one."""
    items: list[Any] = []
    size, last = 0, None
    for position, row in rows:
        if len(items) == limit or size > _MAX_PAGE_CHARACTERS:
            return {"items": items, "next": cursor_of(last)}
        if row.get("body"):
            row["body"] = row["body"][:body_limit]
        size += len(row.get("body") or row.get("text") or "")
        items.append(row)
        last = position
    return {"items": items, "next": None}


def position(cursor: str | None, shape: TypeAdapter[T]) -> T | None:
    try:
        return shape.validate_json(base64.urlsafe_b64decode(cursor + "==")) if cursor else None
    except ValueError:
        raise AgenttrailError("That cursor is not one that this call gave out. Pass `next` back unchanged.") from None


def sessions_after(cursor: str | None, rows: Iterable[SessionRow]) -> list[tuple[tuple[str, str], SessionRow]]:
    """Return the rows past the cursor, each with its position. They come with the latest to start first."""
    before = position(cursor, SESSION_CURSOR)
    placed = (((row["started_at"], row["key"]), row) for row in rows)
    return [pair for pair in placed if not before or pair[0] < before]
