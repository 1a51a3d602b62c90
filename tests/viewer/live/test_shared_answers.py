"""Pages that ask the same thing together get one answer, and never one that was begun before they asked."""

import asyncio
from types import SimpleNamespace

import pytest

from agenttrail_viewer.live.shared_answers import SharedAnswers
from support.world import run_async


class Api:
    """Answers with the number of the call, once `go_on` is set."""

    def __init__(self, pause_s):
        self.calls, self.began, self.go_on = 0, asyncio.Event(), asyncio.Event()
        self._shared = SharedAnswers(self._answer, SimpleNamespace(pause_s=pause_s))

    async def _answer(self, scope, receive, send):
        self.calls = call = self.calls + 1
        self.began.set()
        await self.go_on.wait()
        await send({"call": call})

    async def ask(self, path="/api/sessions", query=b"", method="GET"):
        await self._shared({"method": method, "path": path, "query_string": query}, None, (sent := asyncio.Queue()).put)
        return sent.get_nowait().pop("call")


@pytest.mark.parametrize(
    ("pause_s", "asked", "calls"),
    [
        (0.003, [{}, {}, {"query": b"limit=1"}, {"path": "/api/status"}, {}], 3),
        (0.003, [{"method": "POST"}, {"method": "POST"}, {"path": "/api/search"}, {"path": "/api/search"}], 4),
        (0, [{}, {}], 2),
    ],
)
def test_only_the_same_request_to_a_busy_collector_is_shared(pause_s, asked, calls):
    async def ask_together():
        (api := Api(pause_s)).go_on.set()
        return await asyncio.gather(*(api.ask(**each) for each in asked))

    assert {*run_async(ask_together())} == {*range(1, calls + 1)}


def test_a_request_does_not_get_an_answer_that_was_begun_before_it():
    async def ask_in_turn():
        first = asyncio.create_task((api := Api(0.003)).ask())
        await api.began.wait()
        second = asyncio.create_task(api.ask())
        await asyncio.sleep(0)
        api.go_on.set()
        return await first, await second

    assert run_async(ask_in_turn()) == (1, 2)
