"""The commands that start a collector, reach it and examine it."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from agenttrail.settings import Endpoint
from agenttrail_cli.commands.options import GrpcPort, Listen, NoOpen, Port, Retention, settings_for_writing
from agenttrail_shippers.settings import load_settings

app = typer.Typer()


@app.command()
def up(
    port: Port = None,
    grpc_port: GrpcPort = None,
    listen: Listen = None,
    no_open: NoOpen = False,
    retention: Retention = None,
    grafana: Annotated[bool, Option("--grafana", help="Start the Grafana stack in Docker, and forward to it.")] = False,
) -> None:
    """Follow this machine's agents, and serve the live timeline."""
    from agenttrail_cli.wiring.serving import serve
    from agenttrail_cli.wiring.shipping import this_machine
    from agenttrail_shippers.installer.checks import keep_checking_setup

    settings = settings_for_writing(port=port, grpc_port=grpc_port, listen=listen, retention=retention)
    forward = None
    if grafana:
        from agenttrail_cli.stack.lifecycle import start

        stack = start(settings)
        forward = Endpoint(url=stack.collector_url, token=stack.send_token)
        settings.grafana_url = settings.grafana_url or stack.grafana_url
    check = partial(keep_checking_setup, settings.home)
    serve(settings, this_machine, open_browser=not no_open, also=lambda store: [check], stack=forward)


@app.command()
def down() -> None:
    """Stop the Grafana stack. Its data is kept."""
    from agenttrail_cli.stack.lifecycle import stop

    stop(load_settings())


@app.command(hidden=True)
def stack_init(folder: Path) -> None:
    """Generate the Grafana stack's secrets, and write its services' configs under FOLDER."""
    from agenttrail_cli.stack.prepare import prepare

    prepare(load_settings(), folder)


@app.command()
def collect(port: Port = None, grpc_port: GrpcPort = None, listen: Listen = None, retention: Retention = None) -> None:
    """Serve the timeline of what other machines ship here, and read no local logs."""
    from agenttrail_cli.wiring.serving import serve

    settings = settings_for_writing(port=port, grpc_port=grpc_port, listen=listen, retention=retention)
    serve(settings, None, open_browser=False)


@app.command()
def demo(
    port: Annotated[int, Option(help="HTTP port. 0 picks a free one.")] = 0,
    listen: Listen = None,
    no_open: NoOpen = False,
    agents: Annotated[int | None, Option(min=1, max=200, help="Simulate this many, in several repositories.")] = None,
) -> None:
    """Watch a few simulated agents at work, in a store that is thrown away afterwards."""
    from agenttrail_cli.demo import run_demo

    run_demo(load_settings(port=port, grpc_port=0, listen=listen), open_browser=not no_open, agents=agents)


@app.command("open")
def open_link(no_open: NoOpen = False) -> None:
    """Print a link that signs a browser in, and open it."""
    from agenttrail_cli import links

    links.open_viewer(load_settings(), open_browser=not no_open)


@app.command()
def env(
    export: Annotated[bool, Option("--export", help="Print `export` lines for a shell.")] = False,
    scrape: Annotated[bool, Option("--scrape", help="Print only the token that Prometheus needs.")] = False,
    control: Annotated[bool, Option("--control", help="Add the devices' public keys, for `run --control`.")] = False,
) -> None:
    """Print the URL and the send-only token that a container or another machine needs."""
    from agenttrail_cli import links

    if scrape:
        links.print_scrape_token(load_settings())
    else:
        links.print_environment(load_settings(), export, control)


@app.command()
def doctor(
    stack: Annotated[bool, Option("--stack", help="Check a running Grafana stack instead, from end to end.")] = False,
    every_folder: Annotated[bool, Option("--all", help="Also list each folder that is not there.")] = False,
    notify: Annotated[bool, Option("--notify", help="Send a test notice to each target instead.")] = False,
) -> None:
    """Show the folders searched, the logs found, and what was skipped and why."""
    if notify:
        from agenttrail_cli.doctor import send_trial

        raise typer.Exit(0 if send_trial(load_settings()) else 1)
    if stack:
        from agenttrail_cli.stack.doctor import examine_stack
        from agenttrail_cli.stack.lifecycle import find_stack

        raise typer.Exit(0 if examine_stack(find_stack(load_settings())) else 1)
    from agenttrail_cli.doctor import examine

    raise typer.Exit(0 if examine(load_settings(), every_folder) else 1)
