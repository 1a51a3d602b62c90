"""The MCP server, through the SDK's own client, on stdio and over HTTP."""

import os
import re
from contextlib import asynccontextmanager

import httpx2
import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from agenttrail.bookmarks import Bookmark
from agenttrail.events import Session, Tokens
from agenttrail_collector.auth.access import Access
from agenttrail_viewer.mcp_server import REPLY_CHARACTERS
from support.harnesses.logs import START, event, stamp
from support.terminals.programs import Recording
from support.world import COMMAND, PATIENCE_S

PADDING = "padding " * 20
LONG = "".join(f"{number:06} " for number in range(5000))


@asynccontextmanager
async def over_stdio(world):
    environment = {"PATH": os.environ["PATH"], "HOME": str(world.home), "AGENTTRAIL_HOME": str(world.data)}
    command = StdioServerParameters(command=COMMAND[0], args=[*COMMAND[1:], "mcp"], env=environment, cwd=world.home)
    async with Client(command) as client:
        yield client


@asynccontextmanager
async def over_http(world):
    server = world.serve()
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {server.token}"}, timeout=PATIENCE_S) as http,
        Client(streamable_http_client(f"{server.url}/mcp", http_client=http)) as client,
    ):
        yield client


class Tools:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def listed(self):
        return self._portal.call(self._client.list_tools).tools

    def call(self, name, fails=False, **arguments):
        result = self._portal.call(self._client.call_tool, name, arguments)
        (content,) = result.content
        assert result.is_error == fails, content.text
        assert len(content.text) <= REPLY_CHARACTERS
        return content.text

    def numbers(self, name, backwards=False, pattern=r"<(\d+)>", **arguments):
        """Follow the cursors, and return each `<number>` in the replies, in reading order."""
        replies = [self.call(name, **arguments)]
        while more := re.search(r'cursor="(.+?)"', replies[-1]):
            replies.append(self.call(name, **arguments, cursor=more[1]))
        assert len(replies) > 1
        return [int(each) for each in re.findall(pattern, "".join(replies[::-1] if backwards else replies))]


@pytest.fixture(params=[over_stdio, over_http])
def tools(request, world):
    with world.store() as store:
        store.send(
            [event("message", at // 3, "talk", f"m{at}", seq=at, body=f"said <{at}> {PADDING}") for at in range(200)]
        )
        store.send([event("tool_result", 0, "long", "big", body=LONG)])
        store.send([event("tool_result", 0, "failing", "big", status="error", body=f"{LONG}\nError: {PADDING * 2}")])
        store.send([event("prompt", at, Session("many", f"s{at}"), detail=f"<{at}> {PADDING}") for at in range(100)])
        store.send([event("usage", at, model=f"<{at}>", tokens=Tokens(1, at), cost_usd=1.0) for at in range(200)])
        edited = ({"path": "src/a.py", "added": at} for at in range(200))
        store.send([event("diff", data["added"], "editor", data=data) for data in edited])
        talk = Session("test", "talk")
        marks = [
            Bookmark(talk, f"b{at:03}", START + at // 3, f"<{at}> {PADDING}", START, f"m{at}") for at in range(200)
        ]
        store.receive([], {}, bookmarks=marks)
        Recording(store, agent="builder").lines(0, *(f"shown <{at}> {PADDING}" for at in range(200))).end(1)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(request.param(world)) as client:
        yield Tools(portal, client)


def test_the_read_only_tools_page_through_everything_once_in_replies_that_fit(tools):
    assert {tool.name: tool.annotations.read_only_hint for tool in tools.listed()} == dict.fromkeys(
        ("list_sessions", "search_history", "read_events", "read_terminal", "list_bookmarks", "usage", "file_history"),
        True,
    )
    ordered = [*range(200)]
    assert tools.numbers("list_sessions", harness="many") == ordered[99::-1]
    assert tools.numbers("search_history", text="said") == ordered[::-1]
    assert tools.numbers("search_history", text="shown", session="rec") == ordered[::-1]
    assert tools.numbers("search_history", text="padd", kind="terminal_line") == ordered[::-1]
    assert tools.numbers("search_history", text="padd", harness="many") == ordered[99::-1]
    filters = {"kind": ["message", "plan"], "harness": ["test", "many"], "since": stamp(1), "until": stamp(60)}
    assert tools.numbers("search_history", text="padd", **filters) == ordered[182:2:-1]
    assert tools.numbers("read_events", session="talk") == ordered
    assert tools.numbers("read_events", backwards=True, session="talk", from_end=True) == ordered
    assert tools.numbers("read_terminal", backwards=True, session="rec") == ordered
    assert tools.numbers("read_terminal", session="rec", from_start=True) == ordered
    assert tools.numbers("usage", by="model") == ordered[::-1]
    assert tools.call("usage", model="<7>").startswith("Total: input_tokens=1 output_tokens=7 ")
    assert tools.numbers("file_history", pattern=r" \+(\d+) ", path="src/a.py") == ordered[::-1]
    assert tools.numbers("list_bookmarks") == ordered[::-1]
    assert f'{stamp(66)} event="m199": <199>' in tools.call("list_bookmarks", session="talk")
    for scope in ({}, {"event": "big"}):
        assert "[likely reason: Error: padding" in tools.call("read_events", session="failing", **scope)
    for from_end in (False, True):
        assert (
            tools.numbers("read_events", from_end, session="talk", since=stamp(10), from_end=from_end) == ordered[30:]
        )

    key = tools.call("list_sessions", agent="builder", ticket="T-1").split()[0]
    assert "shown <199>" in tools.call("read_terminal", session=key)

    text, arguments = "", {}
    while arguments is not None:
        reply = tools.call("read_events", session="long", **arguments)
        piece, rest = re.fullmatch(r"\S+ tool_result: (.*?)(?:\n\[\d+ more .*offset=(\d+)\])?", reply).groups()
        text, arguments = text + piece, rest and {"event": "big", "offset": int(rest)}
    assert text == LONG


def test_mistakes_and_empty_results_are_explained(tools):
    for name in ("read_events", "read_terminal"):
        assert "No session has the id 'nope'" in tools.call(name, fails=True, session="nope")
    assert "No session has the id 'nope'" in tools.call("search_history", fails=True, text="x", session="nope")
    assert "cursor is not one" in tools.call("list_sessions", fails=True, cursor="nonsense")
    assert "noon" in tools.call("list_sessions", fails=True, since="noon")
    assert "noon" in tools.call("search_history", fails=True, text="x", until="noon")
    assert "'terminal_line'" in tools.call("search_history", fails=True, text="x", kind="line")
    assert tools.call("list_sessions", agent="nobody") == "No session matches."
    assert tools.call("list_bookmarks", session="long") == "There are no bookmarks."
    assert tools.call("search_history", text="zanzibar") == "Nothing matches."
    assert tools.call("read_terminal", session="talk") == "No terminal lines are recorded for this session."


def test_http_needs_the_full_token(world):
    server = world.serve()
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}

    statuses = [
        server.client.post("/mcp", json=request, headers={"Authorization": given}).status_code
        for given in ("", "Bearer wrong", f"Bearer {Access(server.token).send_token}")
    ]

    assert statuses == [401, 401, 403]
