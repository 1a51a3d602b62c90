"""Complete the OpenAPI description, from which `make api-types` generates the front end's types."""

from dataclasses import fields
from typing import Any

from fastapi import FastAPI
from pydantic import TypeAdapter

from agenttrail.sending.sink import FolderReport, ShipperReport, Skipped
from agenttrail_collector.queries.by_model import ModelTotals
from agenttrail_viewer.live.revisions import LiveMessage
from agenttrail_viewer.live.terminals import TerminalsMessage
from agenttrail_viewer.pages import PairReply, SignInReply

# FastAPI describes neither WebSockets nor the pages' application, so these are added by name.
_MESSAGES = {
    "LiveMessage": LiveMessage,
    "TerminalsMessage": TerminalsMessage,
    "SignInReply": SignInReply,
    "PairReply": PairReply,
}
# FastAPI calls a dataclass's field optional if it has a default, although every reply includes it.
_DATACLASSES_WITH_DEFAULTS = (FolderReport, ModelTotals, ShipperReport, Skipped)


def complete_description(api: FastAPI) -> None:
    """Make `api.openapi()`, and so `/openapi.json`, include what FastAPI leaves out."""
    generate = api.openapi

    def openapi() -> dict[str, Any]:
        description = generate()
        schemas = description["components"]["schemas"]
        for name, message in _MESSAGES.items():
            schema = TypeAdapter(message).json_schema(ref_template="#/components/schemas/{model}")
            schemas |= schema.pop("$defs", {}) | {name: schema}
        for each in _DATACLASSES_WITH_DEFAULTS:
            schemas[each.__name__]["required"] = [field.name for field in fields(each)]
        return description

    api.openapi = openapi  # type: ignore[method-assign]  # This is how FastAPI's own guide extends a description.
