"""The commands that say who changed what."""

from typing import Annotated

import typer
from typer import Argument, Option

from agenttrail_cli.commands.options import Json, SessionId
from agenttrail_shippers.settings import load_settings

app = typer.Typer()


@app.command()
def changes(
    session: Annotated[str, Option(metavar="ID", help="A session's id or key, or the start of one.")],
    diff: Annotated[bool, Option("--diff", help="Also print each edit's diff.")] = False,
    as_json: Json = False,
) -> None:
    """List the files that a session and its subagents edited, with commits, pull requests and the latest tests.

    Edits that shell commands made are not seen.
    """
    from agenttrail_cli import edits

    edits.changes(load_settings(), session, diff, as_json)


@app.command()
def file(
    path: Annotated[str, Argument(help="Absolute, from the current folder, or from a repository's root.")],
    repository: Annotated[str | None, Option(metavar="NAME", help="Take the path from this one's root.")] = None,
    limit: Annotated[int | None, Option(min=1, help="How many to list. 50 unless set; all with --json.")] = None,
    as_json: Json = False,
) -> None:
    """List the writes to a file in all worktrees and clones, newest first."""
    from agenttrail_cli import edits

    edits.file(load_settings(), path, repository, limit, as_json)


@app.command()
def collisions(session: SessionId = None, as_json: Json = False) -> None:
    """List the files that more than one open session has written."""
    from agenttrail_cli import edits

    edits.list_collisions(load_settings(), session, as_json)
