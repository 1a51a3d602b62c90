"""The commands that take in what agents do."""

from typing import Annotated

import typer
from typer import Argument, Option

from agenttrail_cli.commands.options import Retention, settings_for_writing
from agenttrail_shippers.harnesses import all_harnesses
from agenttrail_shippers.settings import load_settings

app = typer.Typer()


def _either(names: list[str]) -> str:
    *others, last = (f"`{name}`" for name in names)
    return f"{', '.join(others)} or {last}" if others else last


_WITH_HOOKS = _either([harness.name for harness in all_harnesses() if harness.hooks])
_WITH_SETUP = _either([harness.name for harness in all_harnesses() if harness.setup])


@app.command()
def ship(once: Annotated[bool, Option("--once", help="Send what is new, and exit.")] = False) -> None:
    """Follow this machine's agents, and send their events to the collector at AGENTTRAIL_URL."""
    from agenttrail_cli.wiring import shipping

    shipping.ship(load_settings(), once)


@app.command()
def sync(retention: Retention = None) -> None:
    """Read what is new into the local store, and exit."""
    from agenttrail_cli.wiring import shipping

    shipping.sync(settings_for_writing(retention=retention))


@app.command(context_settings={"allow_interspersed_args": False})
def run(
    command: Annotated[list[str], Argument(metavar="COMMAND", help="The program and its arguments, after `--`.")],
    agent: Annotated[str | None, Option(metavar="NAME", help="The agent's name on the wall.")] = None,
    ticket: Annotated[str | None, Option(metavar="ID", help="What it is working on.")] = None,
    control: Annotated[
        bool | None, Option("--control/--no-control", help="Let paired devices answer it.", show_default=False)
    ] = None,
) -> None:
    """Run a program as usual, and stream and record its terminal."""
    from agenttrail_cli import running

    running.run(command, agent, ticket, control=control)


@app.command()
def hook(
    harness: Annotated[str, Argument(help=f"{_WITH_HOOKS}. By default, the payload tells.")] = "",
) -> None:
    """Take one hook's JSON from standard input. Harnesses call this; `setup` tells them to."""
    from agenttrail_shippers.hooks import spool

    spool.hook(harness)


@app.command()
def setup(
    harnesses: Annotated[
        list[str] | None, Argument(help=f"{_WITH_SETUP}. By default, those that are installed.")
    ] = None,
    undo: Annotated[bool, Option("--undo", help="Take out what `setup` added, and nothing else.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show the change.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first, as it does on a terminal.")] = False,
) -> None:
    """Show the change, then add hooks and telemetry to the harnesses' settings."""
    from agenttrail_cli.setup import setup

    raise typer.Exit(0 if setup(load_settings(), harnesses or (), undo, dry_run, yes) else 1)
