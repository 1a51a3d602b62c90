"""The commands and their options. Each imports its work when it runs, so that the quick ones start quickly."""

from typing import Annotated

import typer
from typer import Option

from agenttrail_cli.commands import acp, agents, edits, forget, pair, reading, servers, usage

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for group in (servers, agents, acp, pair, reading, edits, usage, forget):
    app.add_typer(group.app)


def _print_version(requested: bool) -> None:
    if requested:
        from importlib.metadata import version

        print(f"agenttrail {version('agenttrail')}")
        raise typer.Exit


@app.callback()
def agenttrail(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """One live timeline for all your coding agents. Start with `agenttrail up`."""
