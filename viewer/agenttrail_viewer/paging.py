"""Pages of rows, and the opaque cursors between them. A cursor encodes the position of the last row that was given."""

import base64
import json
from collections.abc import Iterable
from typing import Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, Field, TypeAdapter
from typing_extensions import TypedDict

from agenttrail.errors import AgenttrailError

_MAX_PAGE_CHARACTERS = 8_000_000
T = TypeVar("T")
Int64 = Annotated[int, Field(ge=-(2**63), lt=2**63)]  # SQLite refuses any larger number.
EVENT_CURSOR = TypeAdapter(tuple[Int64, Int64, str, Int64])
LINE_CURSOR = TypeAdapter(tuple[Int64, Int64])
NUMBER_CURSOR: TypeAdapter[int] = TypeAdapter(Annotated[Int64, Field(ge=0)])
TIME_AND_ID_CURSOR = TypeAdapter(tuple[str, str])


class Page(TypedDict, Generic[T]):
    items: list[T]
    next: str | None


class PageParameters(BaseModel):
    limit: int = Field(1000, ge=1, le=10_000)
    cursor: str | None = Field(None, description="The `next` of the page before.")


def encode_cursor(position: object) -> str:
    return base64.urlsafe_b64encode(json.dumps(position).encode()).decode().rstrip("=")


def decode_cursor(cursor: str | None, shape: TypeAdapter[T]) -> T | None:
    try:
        return shape.validate_json(base64.urlsafe_b64decode(cursor + "==")) if cursor else None
    except ValueError:
        raise AgenttrailError("That cursor is not one that this call gave out. Pass `next` back unchanged.") from None


def page(rows: Iterable[tuple[object, Any]], limit: int, body_limit: int | None = None) -> Page[Any]:
    """Take rows, each with its position, until the page is full. `next` resumes after the last one."""
    items: list[Any] = []
    characters = 0
    last_position = None
    for position, row in rows:
        if len(items) == limit or characters > _MAX_PAGE_CHARACTERS:
            return {"items": items, "next": encode_cursor(last_position)}
        if row.get("body"):
            row["body"] = row["body"][:body_limit]
        characters += len(row.get("body") or row.get("text") or "")
        items.append(row)
        last_position = position
    return {"items": items, "next": None}
