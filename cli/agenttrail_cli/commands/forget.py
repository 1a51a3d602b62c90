"""The command that deletes a session for good."""

import sys
from typing import Annotated

import typer
from typer import Argument, Option

from agenttrail.errors import AgenttrailError
from agenttrail_shippers.settings import load_settings

app = typer.Typer()


@app.command()
def forget(
    session: Annotated[str, Argument(metavar="ID", help="A session's id or key, or the start of one.")],
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Delete a session with its subagents, recordings and bookmarks. Only its spending stays."""
    from agenttrail_cli.printing import plural
    from agenttrail_cli.wiring.forgetting import Forgetter
    from agenttrail_cli.wiring.shipping import deliver_spools, hook_shipper, open_store

    settings = load_settings().model_copy(update={"retention": None})  # A lower one would delete other sessions too.
    with open_store(settings) as store:
        deliver_spools(settings, store)  # A spool holds raw text until it is delivered.
        hook_shipper(settings, store).step()
        forgetter = Forgetter(store)
        plan = forgetter.plan(session)
        counts = {"subagent": plan["subagents"], "recording": plan["recordings"], "bookmark": plan["bookmarks"]}
        print(f"Session {plan['session_id']}{': ' + plan['title'] if plan['title'] else ''}")
        if along := [plural(count, noun) for noun, count in counts.items() if count]:
            print(f"With it go: {', '.join(along)}.")
        print(*plan["consequences"], sep="\n")
        if not yes:
            print("Forget it? This cannot be undone. [y/N] ", end="", flush=True)
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise AgenttrailError("Nothing was deleted. To go ahead with no question, add --yes.")
        forgetter.forget(plan["key"])
    print("It is forgotten.")
