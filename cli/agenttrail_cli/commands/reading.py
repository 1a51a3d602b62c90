"""The commands that read the store."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from agenttrail_cli.commands.options import Choice, Json, Moment, Repository, SessionId
from agenttrail_shippers.settings import load_settings

app = typer.Typer()
Helpers = Annotated[bool, Option("--helpers", help="Also list the harnesses' own helpers, such as warm-ups.")]
Kinds = Annotated[
    list[str] | None,
    Option(metavar="VALUE", help="Only this kind, such as prompt, tool_result or terminal_line. Repeat it for either."),
]


def _places(repository: list[str] | None, branch: list[str] | None, host: list[str] | None) -> dict[str, list[str]]:
    return {"repository": repository or [], "branch": branch or [], "host": host or []}


@app.command()
def sessions(
    as_json: Json = False,
    harness: Choice = None,
    agent: Choice = None,
    ticket: Choice = None,
    repository: Repository = None,
    branch: Choice = None,
    host: Choice = None,
    state: Choice = None,
    model: Choice = None,
    outcome: Choice = None,
    category: Choice = None,
    since: Moment = None,
    until: Moment = None,
    helpers: Helpers = False,
    group: Annotated[
        Literal["repository", "branch", "host"] | None, Option("--group-by", help="List them under this.")
    ] = None,
    limit: Annotated[
        int | None, Option(min=1, help="How many to list beside the active. 30 unless set; all with --json.")
    ] = None,
) -> None:
    """List the active sessions, the unread and the latest, the latest to start first."""
    from agenttrail_cli import listing

    values = {
        "harness": harness,
        "agent": agent,
        "ticket": ticket,
        "repository": repository,
        "branch": branch,
        "host": host,
        "state": state,
        "model": model,
        "outcome": outcome,
        "category": category,
    }
    listing.sessions(load_settings(), listing.session_filter(values, since, until), as_json, helpers, limit, group)


@app.command()
def events(
    session: SessionId = None,
    subagents: Annotated[bool, Option("--subagents", help="With --session, add its subagents' events.")] = False,
    repository: Repository = None,
    branch: Choice = None,
    host: Choice = None,
    as_json: Json = False,
) -> None:
    """List the stored events in time order."""
    from agenttrail_cli import listing

    listing.events(load_settings(), session, subagents, as_json, _places(repository, branch, host))


@app.command(context_settings={"ignore_unknown_options": True})
def search(
    text: Annotated[list[str], Argument(help="Terms that must all occur, in any case and also inside a word.")],
    session: SessionId = None,
    kind: Kinds = None,
    harness: Choice = None,
    repository: Repository = None,
    branch: Choice = None,
    host: Choice = None,
    since: Moment = None,
    until: Moment = None,
    limit: Annotated[int | None, Option(min=1, help="The most hits to print. 50 unless set; all with --json.")] = None,
    as_json: Json = False,
) -> None:
    """Find text in prompts, replies, tool input and output, and terminals, newest first.

    Write a phrase as '"connection refused"'. To find the name of an option below, put -- before it.
    """
    from agenttrail_cli import listing

    wanted = listing.search_filter(kind or [], harness or [], since, until, _places(repository, branch, host))
    listing.search(load_settings(), " ".join(text), session, wanted, limit, as_json)


@app.command()
def tail(
    session: SessionId = None,
    lines: Annotated[int, Option("--lines", "-n", min=0, help="How many earlier events to print first.")] = 20,
    repository: Repository = None,
    branch: Choice = None,
    host: Choice = None,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object a line.")] = False,
) -> None:
    """Print events as `up`, `collect` or `sync` stores them."""
    from agenttrail_cli import listing

    listing.tail(load_settings(), session, lines, as_json, _places(repository, branch, host))


@app.command()
def top() -> None:
    """Show the wall's list of agents, live, in this terminal."""
    from agenttrail_cli.top import top

    top(load_settings())


@app.command()
def report(
    hours: Annotated[float, Option(help="How far back to go. It may be past retention.")] = 24,
    output: Annotated[Path, Option(help="The file to write.")] = Path("timeline.html"),
    repository: Repository = None,
    branch: Choice = None,
    host: Choice = None,
    helpers: Helpers = False,
) -> None:
    """Read the logs, and write one HTML file with no prompts or output in it."""
    from agenttrail_cli.reporting import write_report

    write_report(load_settings(), hours, output, helpers, _places(repository, branch, host))


@app.command()
def export(
    session: Annotated[str, Argument(metavar="ID", help="A session's id or key, or the start of one.")],
    output: Annotated[Path, Option(metavar="FILE", help="The file to write: .md for Markdown, or .html.")],
) -> None:
    """Write one session, masked, with its subagents and changes, as Markdown or as one offline HTML file."""
    from agenttrail_cli import session_file

    session_file.export(load_settings(), session, output)


@app.command()
def mcp() -> None:
    """Serve the store to an MCP client on stdin and stdout, read-only."""
    from agenttrail_cli.listing import store_path
    from agenttrail_viewer.mcp_server import create_server

    create_server(store_path(load_settings())).run()
