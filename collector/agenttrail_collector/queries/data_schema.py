"""Put the declared keys of an event's `data` into the API's OpenAPI description."""

from functools import cache
from typing import Annotated, Any

import typing_extensions
from pydantic import ConfigDict, Field, GetJsonSchemaHandler, TypeAdapter, with_config
from pydantic.json_schema import JsonSchemaValue

from agenttrail.event_data import EventData, MatchRule, PlanStep, ReportedLimit, declarations

_DESCRIPTION = "Data is stored as it was sent, so it may have other keys, and a faulty sender may give another type."
_typed_dict: Any = typing_extensions.TypedDict  # Before Python 3.12, pydantic refuses the standard library's.


def _list_of(item: Any) -> Any:
    return list[item]


def _described(annotation: Any) -> Any:
    """Return the type in a form that pydantic accepts, with each key's meaning and without None."""
    if annotation == list[PlanStep]:
        return _list_of(_typed_dict("PlanStep", PlanStep.__annotations__))
    if annotation == list[ReportedLimit]:
        return _list_of(_typed_dict("ReportedLimit", ReportedLimit.__annotations__, total=False))
    if annotation not in (EventData, MatchRule):
        return annotation
    fields = {
        name: Annotated[_described(each.annotation), Field(description=each.key.meaning)]
        for name, each in declarations(annotation).items()
    }
    described = _typed_dict(annotation.__name__, fields, total=False)
    described.__doc__ = _DESCRIPTION
    return with_config(ConfigDict(extra="allow"))(described)


@cache
def _list_schema() -> Any:
    return TypeAdapter(_list_of(_described(EventData))).core_schema


class DataSchema:
    """Annotates a row's `data`. It changes only the description, so a row is never checked against it."""

    def __get_pydantic_json_schema__(self, schema: object, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        # As a list's item it gets a named entry, where on its own it would be spelt out in each kind of row.
        reference: JsonSchemaValue = handler(_list_schema())["items"]
        return reference
