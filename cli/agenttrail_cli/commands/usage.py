"""The command that says what was spent."""

import time
from typing import Annotated

import typer
from typer import Option

from agenttrail.errors import AgenttrailError
from agenttrail_cli.commands.options import Choice, Json, Repository, SessionId
from agenttrail_shippers.settings import load_settings

app = typer.Typer()
By = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="day, week, month, repository, branch, model, harness, host, agent, ticket or session. "
        "day unless set. Repeat it to split each row.",
    ),
]
Since = Annotated[str | None, Option(metavar="TIME", help="A date, as in 2026-12-31, a time, or an age, as in 30d.")]
Until = Annotated[str | None, Option(metavar="TIME", help="Like --since. A date includes that day.")]


@app.command()
def usage(
    by: By = None,
    since: Since = None,
    until: Until = None,
    repository: Repository = None,
    branch: Choice = None,
    host: Choice = None,
    harness: Choice = None,
    agent: Choice = None,
    ticket: Choice = None,
    model: Annotated[list[str] | None, Option(metavar="VALUE", help="Only this model. Repeat it for either.")] = None,
    state: Choice = None,
    outcome: Choice = None,
    category: Choice = None,
    session: SessionId = None,
    limit: Annotated[
        int | None, Option(min=1, help="The most rows. All unless set; 30 in a table of sessions.")
    ] = None,
    as_json: Json = False,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Sum tokens and cost, also of sessions that have expired. Days are those of this machine's zone, or of TZ."""
    from agenttrail_cli.listing import check_states
    from agenttrail_cli.usage import Form, dimensions, print_usage
    from agenttrail_collector.queries.usage.choice import UsageFilter

    if as_json and as_csv:
        raise AgenttrailError("Give --json or --csv, and not both.")
    check_states(state or [])
    values = {
        "repository": repository,
        "branch": branch,
        "host": host,
        "harness": harness,
        "agent": agent,
        "ticket": ticket,
        "model": model,
        "state": state,
        "outcome": outcome,
        "category": category,
    }
    wanted = UsageFilter.parse(values, time.time(), since, until, session=session)
    form: Form = "json" if as_json else "csv" if as_csv else "table"
    print_usage(load_settings(), dimensions(by or ["day"]), wanted, form, limit)
