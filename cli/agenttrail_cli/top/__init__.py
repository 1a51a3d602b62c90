"""`top`: the wall's list, live, in a terminal. Like the other commands that read, it goes straight to the store."""

import os
import sys
import time

from rich.console import Console

from agenttrail.settings import Settings
from agenttrail_cli.listing import store_path
from agenttrail_cli.printing import note
from agenttrail_cli.top.agents import read_agents
from agenttrail_cli.top.lines import NOBODY, Table, grouped
from agenttrail_cli.top.liveness import Liveness
from agenttrail_collector.queries.sessions import reading

_WIDTH_OF_A_PIPE = 200


def _print_once(settings: Settings) -> None:
    with reading(store_path(settings)) as queries:
        agents = read_agents(queries, now := time.time())
    console = Console(width=None if sys.stdout.isatty() else _WIDTH_OF_A_PIPE)
    table = Table(agents, console.width, now)
    for entry in grouped(agents):
        console.print(table.line(entry), soft_wrap=True)
    once = "The list was printed once. It is live only on a terminal, which `ssh -t` gives."
    for message in filter(None, ("" if agents else NOBODY, Liveness(settings).why_not_live(), once)):
        note(message)


def top(settings: Settings) -> None:
    if not all(map(os.isatty, (0, 1, 2))) or os.environ.get("TERM") == "dumb":
        _print_once(settings)
        return
    from agenttrail_cli.top.app import show

    show(settings, store_path(settings))
