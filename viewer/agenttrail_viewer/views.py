"""What every route that reads the store shares."""

from contextlib import AbstractContextManager

import msgspec
from fastapi.responses import JSONResponse

from agenttrail_collector.queries.sessions import Queries, viewing
from agenttrail_collector.store.writer import Store

TIME_LIMIT_S = 10


class FastJsonResponse(JSONResponse):
    """Encodes several times faster than the standard library, which matters for long pages."""

    def render(self, content: object) -> bytes:
        return msgspec.json.encode(content)


def view(store: Store) -> AbstractContextManager[Queries]:
    return viewing(store.readers, store.clock(), TIME_LIMIT_S)
