"""The command that says which browsers may answer agents."""

from typing import Annotated

import typer
from typer import Option

from agenttrail_shippers.settings import load_settings

app = typer.Typer()


@app.command()
def pair(
    name: Annotated[str | None, Option("--name", metavar="NAME", help="The device's name, in the record.")] = None,
    list_devices: Annotated[bool, Option("--list", help="List the paired devices instead.")] = False,
    as_json: Annotated[bool, Option("--json", help="With --list, print one JSON array.")] = False,
    revoke: Annotated[
        str | None, Option(metavar="NAME", help="Stop trusting the device with this name or id instead.")
    ] = None,
) -> None:
    """Print a link and its QR code. The browser that opens it can answer the agents under `run --control`."""
    if (name is not None) + list_devices + (revoke is not None) > 1:
        raise typer.BadParameter("Give only one of --name, --list and --revoke.")
    if as_json and not list_devices:
        raise typer.BadParameter("--json goes with --list.")
    from agenttrail_cli import pairing

    if list_devices:
        pairing.print_devices(load_settings(), as_json)
    elif revoke is not None:
        pairing.revoke(load_settings(), revoke)
    else:
        pairing.print_link(load_settings(), name)
